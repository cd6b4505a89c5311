//go:build portals4 && cgo

package portals4

// #include "calls.h"
import "C"

import (
	"errors"
	"slices"
	"time"

	"github.com/muster-mpi/muster/internal/p2p/offload"
)

// A link is the way to one rank. It has one put under way at a time, which is repeated until the rank takes it.
// A second could overtake a refused one, unless the receiver stopped all senders before it enabled its portal again.
// This way recovery involves two ranks only, and a third that is slow or dead cannot hold it up.
type link struct {
	address address
	put     *operation
	gets    int

	pause time.Duration // after the last refusal
	due   time.Time
}

const shortestPause, longestPause = 20 * time.Microsecond, 5 * time.Millisecond

func (*endpoint) Inject(int, uint64, []byte) error { return errors.ErrUnsupported }

func (e *endpoint) Send(op offload.Op, to int, bits uint64, data []byte) error {
	l := &e.links[to]
	if e.failure != nil {
		return e.failure
	} else if l.put != nil {
		return offload.ErrBusy
	}
	o := e.begin(op, putting, data)
	o.link, l.put, o.bits, o.header = l, o, bits, 0
	if e.overUDP {
		o.pad()
	}
	pin(&o.pinner, o.wire)
	return o.unlessFailed(e.put(o))
}

func (e *endpoint) put(o *operation) error {
	e.startClock(o)
	return checkStart("PtlPut", C.muster_ptl_put(e.c, o.token(), o.link.address, C.uint64_t(o.bits), C.uint64_t(o.header),
		addressOf(o.wire), C.size_t(len(o.wire))))
}

func (e *endpoint) backOff(l *link) {
	l.pause = min(max(2*l.pause, shortestPause), longestPause)
	l.due = time.Now().Add(l.pause)
	l.put.started = time.Time{}
	e.refused = append(e.refused, l)
}

func (e *endpoint) putAgain(now time.Time) {
	e.refused = slices.DeleteFunc(e.refused, func(l *link) bool {
		if l.put == nil { // The endpoint has failed.
			return true
		} else if now.Before(l.due) {
			return false
		}
		err := e.put(l.put)
		if errors.Is(err, offload.ErrBusy) {
			return false
		} else if err != nil {
			e.finish(l.put, 0, err)
		}
		return true
	})
}

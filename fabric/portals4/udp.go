//go:build portals4 && cgo

package portals4

import (
	"bytes"
	"cmp"
	"fmt"
	"runtime"
	"time"

	"github.com/muster-mpi/muster/internal/p2p/offload"
)

// Without a network card, Portals 4 is the reference implementation over UDP. That reports success for transfers
// that it has garbled, so an endpoint tries one when it opens, and if need be keeps clear of these faults:
//
//   - Data is left behind if it is too long to ride in the library's header, yet shorter than that header.
//   - The last datagram of a long transfer is taken from the wrong place.
//   - A get ignores its offset.
//   - What does not fit the socket's buffer is lost, and nobody is told. Nor is a peer's exit noticed.
const (
	longestInline, shortestAttached = 768, 2048 // with a margin on either side of the sizes that are garbled
	garbledSize                     = 1000      // At more, the library reads past its header.
	largestDatagram                 = 20 << 10  // so that a few from each peer fit the socket's buffer
)

// garblesMessages sends a message to this rank. It also shows that the interface works at all.
func (e *endpoint) garblesMessages() (bool, error) {
	sent, received := bytes.Repeat([]byte{0xa5}, garbledSize), make([]byte, garbledSize)
	e.operations, e.links = make([]operation, 2), []link{{address: e.c.self}}
	err := cmp.Or(e.Recv(0, offload.Pattern{}, received), e.Send(1, 0, 0, sent))
	for start := time.Now(); err == nil && len(e.finished) < len(e.operations); runtime.Gosched() {
		e.drain()
		if time.Since(start) > e.timeout {
			err = fmt.Errorf("a message from this rank to itself did not arrive in %v", e.timeout)
		}
	}
	for _, c := range e.finished {
		err = cmp.Or(err, c.err)
	}
	e.finished = nil
	return !bytes.Equal(sent, received), err
}

func paddedSize(size int) int {
	if size > longestInline {
		return max(size, shortestAttached)
	}
	return size
}

// gettableOverUDP reports whether one get reads any start of so much data, padding included.
func gettableOverUDP(size int) bool { return paddedSize(size) == size && size <= largestDatagram }

// pad puts the true size in the header data.
func (o *operation) pad() {
	if size := paddedSize(len(o.buf)); size > len(o.buf) {
		o.wire = make([]byte, size)
		o.header = uint64(copy(o.wire, o.buf))
	}
}

func sizeOf(ev *event) int { return cmp.Or(int(ev.header), int(ev.size)) }

func (e *endpoint) startClock(o *operation) {
	if e.overUDP {
		o.started = time.Now()
	}
}

// expire fails the puts and gets that have had no answer.
func (e *endpoint) expire(now time.Time) {
	if !e.overUDP {
		return
	}
	for i := range e.operations {
		o := &e.operations[i]
		if (o.state == putting || o.state == getting) && !o.started.IsZero() && now.Sub(o.started) > e.timeout {
			e.expired = append(e.expired, o.wire)
			e.finish(o, 0, fmt.Errorf("no answer in %v: the rank has gone, or the library lost a UDP datagram", e.timeout))
		}
	}
}

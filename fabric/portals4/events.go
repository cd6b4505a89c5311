//go:build portals4 && cgo

package portals4

// #include "calls.h"
import "C"

import (
	"errors"
	"runtime"
	"time"

	"github.com/muster-mpi/muster/internal/p2p/offload"
)

type event = C.struct_muster_ptl_event

type state uint8

const (
	idle   state = iota
	posted       // a receive that Cancel may unlink
	matched
	putting
	getting
)

type operation struct {
	op     offload.Op
	state  state
	round  uint32 // tells its events from those of the Op's earlier uses
	buf    []byte
	pinner runtime.Pinner
	entry  C.ptl_handle_me_t // of a receive

	// These serve a put or get.
	link         *link
	wire         []byte // what the library is given: buf, or a copy
	bits, header uint64
	started      time.Time
}

// A token is an event's user pointer: a round above an Op, or one of these.
const (
	searchToken = 1<<32 - 1
	blockTokens = searchToken - blocks
)

func (o *operation) token() C.uint64_t { return C.uint64_t(o.round)<<32 | C.uint64_t(o.op) }

type completion struct {
	op   offload.Op
	size int
	err  error
}

func (e *endpoint) begin(op offload.Op, s state, buf []byte) *operation {
	o := &e.operations[op]
	o.op, o.state, o.buf, o.wire = op, s, buf, buf
	o.round++
	return o
}

// unlessFailed takes the outcome of the call that starts an operation.
func (o *operation) unlessFailed(err error) error {
	if err != nil {
		o.end()
	}
	return err
}

func (o *operation) end() {
	switch o.state {
	case putting:
		o.link.put, o.link.pause = nil, 0
	case getting:
		o.link.gets--
	}
	o.pinner.Unpin()
	o.state, o.buf, o.wire = idle, nil, nil
}

func (e *endpoint) finish(o *operation, size int, err error) {
	o.end()
	e.finished = append(e.finished, completion{o.op, size, err})
}

// fail ends everything. The layer hears of it when it posts its standing receives again.
func (e *endpoint) fail(err error) {
	if err == nil || e.failure != nil {
		return
	}
	e.failure = err
	for i := range e.operations {
		o := &e.operations[i]
		if o.state == posted {
			C.muster_ptl_unlink(o.entry)
		}
		if o.state != idle {
			e.finish(o, 0, err)
		}
	}
}

// checkEvery is the time between two looks for a failure that no event reports.
const checkEvery = time.Millisecond

func (e *endpoint) Poll(done func(offload.Op, int, error)) bool {
	e.drain()
	if e.failure == nil {
		now := time.Now()
		if now.Sub(e.checked) > checkEvery {
			e.checked = now
			e.noticeDrops()
			e.expire(now)
			e.concealLingering()
		}
		e.makeRoom()
		e.putAgain(now)
	}
	e.delivering, e.finished = e.finished, e.delivering[:0]
	for _, c := range e.delivering {
		done(c.op, c.size, c.err)
	}
	return len(e.delivering) > 0
}

// drain empties the event queue. That ends, since nothing here starts an operation or links a block.
func (e *endpoint) drain() {
	for e.failure == nil {
		result := C.muster_ptl_read(e.c)
		for i := range e.c.events {
			e.take(&e.c.batch[i])
		}
		if result == C.PTL_EQ_EMPTY {
			return
		}
		e.fail(check("PtlEQGet", result))
	}
}

var errUnlinked = errors.New("the Portals 4 library gave a message to a receive that it had unlinked")

func (e *endpoint) take(ev *event) {
	switch {
	case ev.kind == C.PTL_EVENT_PT_DISABLED:
		e.disabled = true
	case ev.token == searchToken:
		e.answer, e.answered = *ev, true
	case ev.token >= blockTokens && ev.token < searchToken:
		e.blockChanged(ev)
	case int(uint32(ev.token)) < len(e.operations):
		if o := &e.operations[uint32(ev.token)]; o.state != idle && o.token() == ev.token {
			e.advance(o, ev)
		} else if ev.kind == C.PTL_EVENT_PUT {
			e.fail(errUnlinked)
		}
	}
}

func (e *endpoint) advance(o *operation, ev *event) {
	switch {
	case o.state == putting && ev.failure == C.PTL_NI_PT_DISABLED:
		e.backOff(o.link)
	case ev.failure != C.PTL_NI_OK:
		e.finish(o, 0, failureOf(ev))
	case ev.kind == C.PTL_EVENT_ACK:
		e.finish(o, len(o.buf), nil)
	case ev.kind == C.PTL_EVENT_REPLY:
		e.got(o, int(ev.size))
	case ev.kind == C.PTL_EVENT_PUT:
		e.finish(o, sizeOf(ev), nil)
	case ev.kind == C.PTL_EVENT_PUT_OVERFLOW:
		e.finish(o, copy(o.buf, e.kept(ev)), nil)
	}
}

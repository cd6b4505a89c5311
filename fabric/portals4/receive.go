//go:build portals4 && cgo

package portals4

// #include "calls.h"
import "C"

import (
	"runtime"

	"github.com/muster-mpi/muster/internal/p2p/offload"
)

func (e *endpoint) Recv(op offload.Op, pattern offload.Pattern, buf []byte) error {
	if e.failure != nil {
		return e.failure
	}
	o := e.begin(op, posted, buf)
	result := C.muster_ptl_receive(e.c, o.token(), C.uint64_t(pattern.Bits), C.uint64_t(pattern.Ignore),
		pin(&o.pinner, buf), C.size_t(len(buf)))
	o.entry = e.c.entry
	return o.unlessFailed(checkStart("PtlMEAppend", result))
}

func (e *endpoint) Cancel(op offload.Op) {
	o := &e.operations[op]
	// Once an entry's event is in the queue, its handle may have passed to a later entry.
	e.drain()
	if o.state != posted {
		return
	}
	o.state = matched
	if C.muster_ptl_unlink(o.entry) != C.PTL_OK {
		return
	}
	// The reference implementation also reports success for an entry that a message has just used up.
	e.drain()
	if o.state == matched {
		e.finish(o, 0, offload.ErrCancelled)
	}
}

func (e *endpoint) Peek(pattern offload.Pattern) bool {
	if e.failure != nil {
		return false
	}
	e.answered = false
	result := C.muster_ptl_search(e.c, searchToken, C.uint64_t(pattern.Bits), C.uint64_t(pattern.Ignore))
	if result == C.PTL_NO_SPACE { // An entry that has been used up is not free yet.
		return false
	}
	e.fail(check("PtlMESearch", result))
	for e.drain(); !e.answered && e.failure == nil; e.drain() {
		runtime.Gosched()
	}
	return e.answered && e.answer.failure == C.PTL_NI_OK
}

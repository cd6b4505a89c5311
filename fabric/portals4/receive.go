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

func (e *endpoint) Peek(pattern offload.Pattern) (bits, word uint64, found bool) {
	if e.failure != nil {
		return 0, 0, false
	}
	e.answered = false
	result := C.muster_ptl_search(e.c, searchToken, C.uint64_t(pattern.Bits), C.uint64_t(pattern.Ignore), C.PTL_SEARCH_ONLY)
	if result == C.PTL_NO_SPACE { // An entry that has been used up is not free yet.
		return 0, 0, false
	}
	e.fail(check("PtlMESearch", result))
	for e.drain(); !e.answered && e.failure == nil; e.drain() {
		runtime.Gosched()
	}
	return uint64(e.answer.bits), wordOf(&e.answer), e.answered && e.answer.failure == C.PTL_NI_OK
}

// Claim takes the message off the unexpected list. Its event is the one that a receive would get.
func (e *endpoint) Claim(op offload.Op, bits uint64, buf []byte) error {
	if e.failure != nil {
		return e.failure
	}
	o := e.begin(op, matched, buf)
	return o.unlessFailed(checkStart("PtlMESearch", C.muster_ptl_search(e.c, o.token(), C.uint64_t(bits), 0, C.PTL_SEARCH_DELETE)))
}

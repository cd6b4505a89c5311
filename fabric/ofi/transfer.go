//go:build ofi

package ofi

// #include "calls.h"
import "C"

import (
	"unsafe"

	"github.com/muster-mpi/muster/internal/p2p/offload"
)

type completion struct {
	op   offload.Op
	size int
	code C.int // zero, or one of FI_E*
}

func (e *endpoint) Inject(to int, bits uint64, packet []byte) error {
	return check("fi_tinject",
		C.muster_ofi_inject(e.self, e.peers[to], C.uint64_t(bits), addressOf(packet), C.size_t(len(packet))))
}

func (e *endpoint) Send(op offload.Op, to int, bits uint64, data []byte) error {
	desc, err := e.pin(op, data, C.FI_SEND)
	if err == nil {
		err = check("fi_tsend", C.muster_ofi_send(e.self, C.uint32_t(op), e.peers[to],
			C.uint64_t(bits), addressOf(data), C.size_t(len(data)), desc))
	}
	return e.began(op, err)
}

func (e *endpoint) Recv(op offload.Op, pattern offload.Pattern, buf []byte) error {
	desc, err := e.pin(op, buf, C.FI_RECV)
	if err == nil {
		err = e.post(op, pattern, buf, desc, 0)
	}
	return e.began(op, err)
}

// A scatterer is an endpoint whose provider receives into several buffers that are not registered.
type scatterer struct{ peeker }

func (s scatterer) RecvScattered(op offload.Op, pattern offload.Pattern, first, middle, last []byte) error {
	_, err := s.pin(op, middle, C.FI_RECV)
	if err == nil {
		err = check("fi_trecvv", C.muster_ofi_recv_scattered(s.self, C.uint32_t(op), C.uint64_t(pattern.Bits), C.uint64_t(pattern.Ignore),
			addressOf(first), C.size_t(len(first)), addressOf(middle), C.size_t(len(middle)), addressOf(last), C.size_t(len(last))))
	}
	return s.began(op, err)
}

func (e *endpoint) post(op offload.Op, pattern offload.Pattern, buf []byte, desc C.uintptr_t, flags C.uint64_t) error {
	return check("fi_trecv", C.muster_ofi_recv(e.self, C.uint32_t(op),
		C.uint64_t(pattern.Bits), C.uint64_t(pattern.Ignore), addressOf(buf), C.size_t(len(buf)), desc, flags))
}

func (e *endpoint) began(op offload.Op, err error) error {
	e.active[op] = err == nil
	if err != nil {
		e.pinned[op].end()
	}
	return err
}

func (e *endpoint) Cancel(op offload.Op) {
	// A provider may complain that the receive has matched. Its completion tells.
	C.fi_cancel(&e.c.ep.fid, unsafe.Add(unsafe.Pointer(e.c.contexts), uintptr(op)*C.sizeof_struct_fi_context2))
}

// Poll is also what moves data and makes connections, where the provider's progress is manual.
func (e *endpoint) Poll(done func(op offload.Op, size int, err error)) bool {
	e.read()
	if len(e.deferred) == 0 {
		return false
	}
	for i := range e.deferred {
		c := &e.deferred[i]
		if !e.active[c.op] {
			continue
		}
		e.active[c.op] = false
		e.pinned[c.op].end()
		if c.code == 0 {
			done(c.op, c.size, nil)
		} else {
			done(c.op, 0, failureOf(c.code))
		}
	}
	e.deferred = e.deferred[:0]
	return true
}

func failureOf(code C.int) error {
	if code == C.FI_ECANCELED {
		return offload.ErrCancelled
	}
	return errorOf("libfabric", code)
}

// read adds the provider's completions to deferred. If the queue itself fails, so does every operation.
func (e *endpoint) read() {
	switch count := C.muster_ofi_read(e.self); {
	case count >= 0:
		for i := range count {
			entry := &e.c.batch[i]
			e.note(entry.op_context, completion{size: int(entry.len)})
		}
	case count == -C.FI_EAVAIL:
		code := e.c.failure.err
		e.note(e.c.failure.op_context, completion{code: max(code, -code)}) // Providers differ in the sign.
	default:
		for op, active := range e.active {
			if active {
				e.deferred = append(e.deferred, completion{op: offload.Op(op), code: C.int(-count)})
			}
		}
	}
}

// note leaves out the failure of an injected packet, which names neither an operation nor the peer.
func (e *endpoint) note(context unsafe.Pointer, c completion) {
	if op := (uintptr(context) - uintptr(unsafe.Pointer(e.c.contexts))) / C.sizeof_struct_fi_context2; op < uintptr(len(e.active)) {
		c.op = offload.Op(op)
		e.deferred = append(e.deferred, c)
	}
}

//go:build cgo && linux

package main

// #include "local.h"
// extern struct muster_front muster_engine_front;
import "C"

import (
	"sync/atomic"
	"unsafe"

	"github.com/muster-mpi/muster/internal/coll"
	"github.com/muster-mpi/muster/internal/comm"
)

// front is the state of the fast calls. This file tells it of the rank, its communicators and its windows.
var front = &C.muster_engine_front

// shareRankLocked opens the fast calls, unless the messages go over a fabric.
func shareRankLocked(r *rank) {
	if r.Matcher() != nil {
		r.Engine.PostDeferred, front.self = postDeferredLocked, C.int32_t(r.Table.Self.Index)
		storeAddress(unsafe.Pointer(&front.rank), &r.Engine.FastPath().Rank)
	}
}

// storeAddress gives C the address of Go memory, which its owner keeps alive. Such a field must never be assigned as a
// pointer: the write barrier would show the collector its old value, whose memory may have been freed.
func storeAddress[T any](to unsafe.Pointer, p *T) {
	(*atomic.Uintptr)(to).Store(uintptr(unsafe.Pointer(p)))
}

// allowFastCalls lets the front make the later messages of the call's communicator.
func (c *Call) allowFastCalls(on *comm.Comm) {
	if !c.target.fast.Load() {
		shareFastPath(c.target, on)
	}
}

// allowFastCollectives spares a large communicator, which has none, the table of its ranks.
func (c *Call) allowFastCollectives(on *comm.Comm) {
	if !c.target.fast.Load() && on.Size() <= coll.MostDense {
		shareFastPath(c.target, on)
	}
}

func shareFastPath(o *object, on *comm.Comm) {
	if fast, err := on.FastPath(); err == nil { // The call itself reports an error.
		storeAddress(unsafe.Pointer(&sharedComm(o.handle).fast), fast)
		o.fast.Store(true)
	}
}

// withdrawFastCalls comes before a communicator's handle is freed, which its deferred receives still need and its
// persistent requests must not use again.
func withdrawFastCalls(o *object) {
	if !o.fast.Swap(false) {
		return
	}
	engine := thisRank.Load().Engine
	engine.Lock()
	defer engine.Unlock()
	for i := C.MUSTER_FRONT_REQUESTS; i < chunkSize; i++ {
		if s := &front.requests[i]; s.persistent != 0 && Handle(s.comm) == o.handle {
			s.comm = 0
		}
	}
}

func (w *Win) frontPlace() (*atomic.Int64, unsafe.Pointer) {
	place := &front.windows[w.handle%C.MUSTER_FAST_WINDOWS]
	return (*atomic.Int64)(unsafe.Pointer(&place.handle)), unsafe.Pointer(&place.shared)
}

// shareWithFront does nothing if another window has the place. No thread has the handle yet.
func (w *Win) shareWithFront() {
	handle, shared := w.frontPlace()
	if w.front = w.Front(); w.front == nil {
		return
	}
	claimed := handle.CompareAndSwap(0, int64(w.handle))
	if claimed {
		storeAddress(shared, &w.front.SharedWindow)
	}
}

func (w *Win) withdrawFromFront() {
	handle, _ := w.frontPlace()
	handle.CompareAndSwap(int64(w.handle), 0)
}

//go:build cgo && linux

package main

// #include "local.h"
import "C"

import (
	"sync/atomic"
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/fastpath"
	"github.com/muster-mpi/muster/internal/raw"
	"github.com/muster-mpi/muster/internal/request"
)

// The second chunk of request handles has a sharedRequest for each. The front starts requests in the first part of it,
// and the engine takes one over, under the same handle, when it must. The rest serves the engine's own requests, without
// a mutex, and the persistent ones that the front may start.

type sharedRequest C.struct_muster_request

func (s *sharedRequest) stateWord() *atomic.Int32 { return (*atomic.Int32)(unsafe.Pointer(&s.state)) }

// sharedRequestOf returns nil for a handle of another chunk.
func sharedRequestOf(h Handle) *sharedRequest {
	if index := uint(h.index() - chunkSize); index < chunkSize {
		return (*sharedRequest)(&front.requests[index])
	}
	return nil
}

// A requestTable keeps the shared requests in step with the table.
type requestTable struct{ *table[Request] }

func newRequestTable(t *table[Request]) requestTable {
	t.addChunk()
	t.used += chunkSize
	return requestTable{t}
}

// nextSharedRequest is only a hint, so threads may overwrite each other's.
var nextSharedRequest uint32

func (t requestTable) add(r Request) Handle {
	for range C.MUSTER_TRIES {
		nextSharedRequest++
		index := C.MUSTER_FRONT_REQUESTS + nextSharedRequest%(chunkSize-C.MUSTER_FRONT_REQUESTS)
		s := (*sharedRequest)(&front.requests[index])
		claimed := s.stateWord().CompareAndSwap(C.MUSTER_UNUSED, C.MUSTER_IN_ENGINE)
		if claimed {
			h := (Handle(s.handle)>>indexBits%lastGeneration+1)<<indexBits | Handle(chunkSize+index)
			s.handle, s.persistent = C.int32_t(h), 0
			t.define(h, r)
			return h
		}
	}
	return t.table.add(r)
}

func (t requestTable) remove(h Handle) {
	s := sharedRequestOf(h)
	if s == nil {
		t.table.remove(h)
	} else if entry := t.slot(h); entry.handle == h {
		*entry = slot[Request]{}
		s.stateWord().Store(C.MUSTER_UNUSED)
	}
}

func (t requestTable) find(h Handle) *Request {
	if s := sharedRequestOf(h); s != nil && s.startedByFront(h) {
		adoptRequests([]Handle{h})
	}
	return t.table.find(h)
}

func (s *sharedRequest) startedByFront(h Handle) bool {
	return s.stateWord().Load() >= C.MUSTER_DEFERRED && Handle(s.handle) == h
}

// adoptRequests takes over those of the requests that the front has started.
func adoptRequests(handles []Handle) {
	r := thisRank.Load()
	r.Engine.Lock() // This posts the deferred ones.
	for _, h := range handles {
		s := sharedRequestOf(h)
		if s == nil || !s.startedByFront(h) {
			continue
		}
		var adopted *request.Request
		if s.state == C.MUSTER_SENT {
			adopted = r.Matcher().Sent((*fastpath.Link)(unsafe.Pointer(s.link)), uint64(s.serial))
		} else {
			adopted = r.Instants.New(request.Empty())
		}
		adopted.Status.Set(int(s.status_source), int(s.status_tag), int(s.status_bytes))
		site := &adopted.Site
		site.Op, site.Direction, site.Peer, site.Tag = s.callName(), errclass.To, int(s.peer), int(s.tag)
		if s.receives != 0 {
			site.Direction = errclass.From
		}
		s.handOver(adopted)
	}
	r.Engine.Unlock()
}

// callName needs no copy: the names are constants.
func (s *sharedRequest) callName() string {
	return unsafe.String(at[byte](int(s.name)), s.name_length)
}

func (s *sharedRequest) handOver(adopted *request.Request) {
	entry := requests.slot(Handle(s.handle))
	entry.handle, entry.value.active = Handle(s.handle), adopted.Handle()
	if owner := comms.find(Handle(s.comm)); owner != nil {
		entry.value.owner = &(*owner).object
	}
	s.stateWord().Store(C.MUSTER_IN_ENGINE)
}

// postDeferredLocked is the first thing that happens when the engine takes the lock after the front.
func postDeferredLocked() {
	for front.deferred != nil {
		s := (*sharedRequest)(front.deferred)
		front.deferred = s.next
		buf := datatype.FromBytes(nil)
		if s.size > 0 {
			buf = datatype.FromBytes(unsafe.Slice(at[byte](int(s.buffer)), s.size))
		}
		s.handOver((*comms.find(Handle(s.comm))).IrecvLocked(s.callName(), buf, int(s.peer), int(s.tag)))
	}
	if link := (*fastpath.Link)(unsafe.Pointer(front.probed)); link != nil {
		front.probed = nil
		thisRank.Load().Matcher().DeliverNext(link)
	}
}

// sharePersistent lets the front start a standard send or a receive, if its buffer is plain memory.
func (c *Call) sharePersistent(h Handle, receives bool, buf datatype.Buffer, peer, tag int, on *comm.Comm) {
	c.allowFastCalls(on)
	s := sharedRequestOf(h)
	memory, contiguous := buf.Bytes()
	if s == nil || !contiguous || len(memory) != int(int32(len(memory))) {
		return
	}
	s.name, s.name_length = word(addressOf(unsafe.StringData(c.name))), C.int16_t(len(c.name))
	s.persistent, s.receives = 1, C.int8_t(raw.Bit[int](receives))
	s.buffer, s.size = word(startOf(memory)), C.int32_t(len(memory))
	s.comm, s.peer, s.tag = word(c.target.handle), C.int32_t(peer), C.int32_t(tag)
	s.stateWord().Store(C.MUSTER_INACTIVE)
}

// shareActive says whether the engine has a round of a persistent request under way.
func shareActive(h Handle, active bool) {
	s := sharedRequestOf(h)
	switch {
	case s == nil || s.persistent == 0:
	case active:
		s.stateWord().Store(C.MUSTER_IN_ENGINE)
	default:
		s.stateWord().Store(C.MUSTER_INACTIVE)
	}
}

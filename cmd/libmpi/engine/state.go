//go:build cgo && linux

package main

// #include "local.h"
// extern struct muster_state muster_engine_state;
import "C"

import (
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/fastpath"
	"github.com/muster-mpi/muster/internal/raw"
)

// state is what the front answers from, without entering Go.
var state = &C.muster_engine_state

// The values of phase.
const (
	unstarted   = C.MUSTER_UNSTARTED
	initialized = C.MUSTER_INITIALIZED
	finalized   = C.MUSTER_FINALIZED
)

var (
	phase = (*atomic.Int32)(unsafe.Pointer(&state.phase))
	// openSessions counts the world model as one.
	openSessions = (*atomic.Int32)(unsafe.Pointer(&state.sessions))
)

func shareRank(rank int) { state.rank, state.has_rank = C.int32_t(rank), 1 }

func shareWorldErrhandler(e *Errhandler) {
	state.errors_return = C.int32_t(raw.Bit[int](e == errorsReturn || e.function != 0))
}

func shareLayout(h Handle, size, extent int) {
	state.layouts[h] = C.struct_muster_layout{C.int32_t(size), C.int32_t(extent)}
}

// A commTable keeps the front's copy of each communicator's rank and size.
type commTable struct{ *table[*Comm] }

var sharedCommChunks sync.Mutex

func sharedComm(h Handle) *C.struct_muster_comm {
	sharedCommChunks.Lock()
	defer sharedCommChunks.Unlock()
	chunk := &state.comms[h.index()>>C.MUSTER_CHUNK_BITS]
	if *chunk == nil {
		if *chunk = at[C.struct_muster_comm](int(allocate(C.MUSTER_CHUNK * C.sizeof_struct_muster_comm))); *chunk == nil {
			die(MPI_ERR_NO_MEM, errclass.Site{Op: "a new communicator", Rank: rankInJob()}.String()+": malloc failed")
		}
	}
	return &unsafe.Slice(*chunk, C.MUSTER_CHUNK)[h%C.MUSTER_CHUNK]
}

func shareComm(h Handle, m *Comm) {
	shared := sharedComm(h)
	storeAddress[fastpath.Comm](unsafe.Pointer(&shared.fast), nil)
	shared.handle, shared.rank, shared.size = C.int32_t(h), C.int32_t(m.Rank()), C.int32_t(m.Size())
}

func (t commTable) define(h Handle, m *Comm) {
	t.table.define(h, m)
	shareComm(h, m)
}

func (t commTable) add(m *Comm) Handle {
	h := t.table.add(m)
	shareComm(h, m)
	return h
}

func (t commTable) remove(h Handle) {
	if found := t.find(h); found != nil {
		withdrawFastCalls(&(*found).object)
	}
	if shared := sharedComm(h); Handle(shared.handle) == h {
		shared.handle = 0
	}
	t.table.remove(h)
}

func (t commTable) free(h *Handle) {
	t.remove(*h)
	*h = t.null
}

//go:build cgo && linux

package main

// #include <stdlib.h>
// #include "memory_fork.h"
import "C"

import (
	"os"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/host"
	"github.com/muster-mpi/muster/internal/info"
	"github.com/muster-mpi/muster/internal/memory"
)

// Each block of the shared heap takes a mapping, of which a process has few. Smaller blocks than this would gain
// little from it, and come from malloc.
const smallestShared = 16 << 10

var (
	// memoryBlocks maps each address from AllocMem to its *C.struct_muster_shared_block, which is nil for one from malloc.
	memoryBlocks sync.Map
	sharedBytes  atomic.Int64
)

func AllocMem(size int, hints info.Info) (Address, error) {
	alignment, err := memory.Alignment(hints)
	switch {
	case size < 0:
		return 0, errclass.New(errclass.Arg, "the size %d is negative", size)
	case size == 0 || err != nil:
		return 0, err
	}
	if err := memory.CheckFree(size); err != nil {
		return 0, err
	}
	var base Address
	var shared *C.struct_muster_shared_block
	if size >= smallestShared && alignment <= os.Getpagesize() && leavesRoomToFork(size) {
		base, shared = allocShared(size)
	}
	if shared == nil {
		base = allocPrivate(size, alignment)
	}
	if base == 0 {
		return 0, errclass.New(errclass.NoMem, "cannot allocate %d bytes", size)
	}
	memoryBlocks.Store(base, shared)
	return base, nil
}

func allocPrivate(size, alignment int) Address {
	const mallocAlignment = 16
	if alignment <= mallocAlignment {
		return allocate(size)
	}
	padded := (size + alignment - 1) / alignment * alignment
	return Address(uintptr(C.aligned_alloc(C.size_t(alignment), C.size_t(padded))))
}

// leavesRoomToFork reports whether a forked child could still copy all the shared blocks, with memory to spare for the
// other ranks of the host. Memory from malloc needs no such copy.
func leavesRoomToFork(size int) bool {
	const step = 16 << 20 // asking the system is slow, so it is done once for this many bytes
	before := int(sharedBytes.Load())
	return before/step == (before+size)/step || before+size <= host.FreeMemory()/4
}

func allocShared(size int) (Address, *C.struct_muster_shared_block) {
	c := anyComm()
	if c.Lock() != nil {
		return 0, nil
	}
	memory := c.Owner().Memory.Shared(size)
	c.Owner().Engine.Unlock()
	if memory == nil {
		return 0, nil
	}
	base := unsafe.Pointer(&memory[0])
	shared := C.muster_copy_at_fork(base, C.size_t(size))
	if shared == nil {
		_ = c.Release(base) // It is a block of the heap.
		return 0, nil
	}
	sharedBytes.Add(int64(size))
	return Address(uintptr(base)), shared
}

func FreeMem(base Address) error {
	if base == 0 {
		return nil
	}
	block, found := memoryBlocks.LoadAndDelete(base)
	if !found {
		return errclass.New(errclass.Base, "the memory is not the start of a block from MPI_Alloc_mem, or was freed before")
	}
	shared := block.(*C.struct_muster_shared_block)
	if shared == nil {
		deallocate(base)
		return nil
	}
	sharedBytes.Add(-int64(shared.size))
	C.muster_forget_block(shared)
	return anyComm().Release(base.pointer())
}

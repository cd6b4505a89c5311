// Package memory is what MPI allocates for the program: the blocks of Alloc, and windows that no peer maps.
package memory

import (
	"runtime"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/host"
	"github.com/muster-mpi/muster/internal/info"
)

// CheckFree refuses a request that the kernel would let through, only to kill the process later.
func CheckFree(size int) error {
	const worthChecking = 1 << 20
	if size >= worthChecking {
		if free := host.FreeMemory(); size > free {
			return errclass.New(errclass.NoMem, "%d bytes were asked for and %d are free", size, free)
		}
	}
	return nil
}

// AlignmentKey is the info key with which a program asks for aligned memory.
const AlignmentKey = "mpi_minimum_memory_alignment"

// Alignment returns the alignment in bytes that the hints ask for: 1 if they ask for none.
func Alignment(hints info.Info) (int, error) {
	const largest = 1 << 30
	word := hints.Word(AlignmentKey)
	if word == "" {
		return 1, nil
	}
	n, err := strconv.Atoi(word)
	if err != nil || n < 0 || n > largest || n&(n-1) != 0 {
		return 1, errclass.New(errclass.InfoValue, "info key %q must be a power of two up to %d, not %q", AlignmentKey, largest, hints[AlignmentKey])
	}
	return max(n, 1), nil
}

// Private returns zeroed memory that no other process maps, and the function that frees it.
func Private(size, alignment int) (memory []byte, free func(), err error) {
	const (
		leastAlignment = 16 // as from malloc
		// Go's heap ends the process when it cannot grow, so it serves only small sizes.
		smallestMapped = 256 << 10
	)
	if err := CheckFree(size); err != nil || size == 0 {
		return nil, func() {}, err
	}
	alignment = max(alignment, leastAlignment)
	var room []byte
	if padded := size + alignment; padded < smallestMapped {
		room = make([]byte, padded)
		free = func() { runtime.KeepAlive(room) }
	} else {
		if room, err = unix.Mmap(-1, 0, padded, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON); err != nil {
			return nil, func() {}, errclass.New(errclass.NoMem, "cannot allocate %d bytes: %w", size, err)
		}
		free = func() { _ = unix.Munmap(room) } // It fails only for what is not a mapping.
	}
	start := -uintptr(unsafe.Pointer(&room[0])) % uintptr(alignment)
	return room[start:][:size:size], free, nil
}

// A Heap hands out blocks that the peers on this host copy to and from directly. Each starts on a page.
type Heap interface {
	Alloc(size int) ([]byte, error)
	// Release reports false if no block starts at base.
	Release(base unsafe.Pointer) bool
}

// An Allocator hands out the blocks of one rank. The engine's lock guards it.
type Allocator struct {
	Heap    Heap                      // nil if the rank shares no memory
	private map[unsafe.Pointer]func() // the blocks that the heap had no room for, and what frees each
}

// Shared returns a zeroed block of the heap, or nil if it cannot have one.
func (a *Allocator) Shared(size int) []byte {
	if a.Heap == nil {
		return nil
	}
	block, _ := a.Heap.Alloc(size) // The caller has other memory to turn to.
	return block
}

// Alloc is Shared, but falls back to private memory. The size must be positive.
func (a *Allocator) Alloc(size int) ([]byte, error) {
	if block := a.Shared(size); block != nil {
		return block, nil
	}
	block, free, err := Private(size, 1)
	if err != nil {
		return nil, err
	}
	if a.private == nil {
		a.private = map[unsafe.Pointer]func(){}
	}
	a.private[unsafe.Pointer(&block[0])] = free
	return block, nil
}

// Release frees a block, and does nothing for nil.
func (a *Allocator) Release(base unsafe.Pointer) error {
	if free := a.private[base]; free != nil {
		delete(a.private, base)
		free()
	} else if base != nil && (a.Heap == nil || !a.Heap.Release(base)) {
		return errclass.New(errclass.Base, "the memory is not the start of a block from Alloc, or was released before")
	}
	return nil
}

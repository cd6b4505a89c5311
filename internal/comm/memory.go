package comm

import (
	"runtime"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/host"
	"github.com/muster-mpi/muster/internal/info"
)

// CheckFreeMemory refuses a request that the kernel would let through, only to kill the process later.
func CheckFreeMemory(size int) error {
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

// PrivateMemory returns zeroed memory that no other process maps, and the function that frees it.
func PrivateMemory(size, alignment int) (memory []byte, free func(), err error) {
	const (
		leastAlignment = 16 // as from malloc
		// Go's heap ends the process when it cannot grow, so it serves only small sizes.
		smallestMapped = 256 << 10
	)
	if err := CheckFreeMemory(size); err != nil || size == 0 {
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

// Alloc returns zeroed memory that the peers on this host can copy to and from directly, or private memory if there
// can be no more of that.
func (c *Comm) Alloc(size int) ([]byte, error) {
	const op = "Alloc"
	if err := CheckFreeMemory(size); err != nil {
		return nil, c.Wrap(op, err)
	}
	if err := c.enter(); err != nil {
		return nil, c.Wrap(op, err)
	}
	defer c.engine.Unlock()
	if size == 0 {
		return nil, nil
	}
	p := c.process
	if memory, err := p.Heap.Alloc(size); err == nil {
		return memory, nil
	}
	memory, free, err := PrivateMemory(size, 1)
	if err != nil {
		return nil, c.Wrap(op, err)
	}
	if p.privateBlocks == nil {
		p.privateBlocks = map[unsafe.Pointer]func(){}
	}
	p.privateBlocks[unsafe.Pointer(&memory[0])] = free
	return memory, nil
}

// AllocShared returns a block that starts on a page and is a shared mapping, or nil if it cannot have one.
func (c *Comm) AllocShared(size int) []byte {
	if c.enter() != nil {
		return nil
	}
	defer c.engine.Unlock()
	if !c.process.Heap.Shared() {
		return nil
	}
	memory, _ := c.process.Heap.Alloc(size) // The caller has other memory to turn to.
	return memory
}

// Release frees what Alloc or AllocShared returned. It still works after the communicator is freed or shut down.
func (c *Comm) Release(base unsafe.Pointer) error {
	const op = "Release"
	if c.null() {
		return c.Wrap(op, errNull)
	}
	c.engine.Lock()
	defer c.engine.Unlock()
	if free := c.process.privateBlocks[base]; free != nil {
		delete(c.process.privateBlocks, base)
		free()
		return nil
	}
	if base != nil && !c.process.Heap.Release(base) {
		return c.Wrap(op, errclass.New(errclass.Base, "the memory is not the start of a block from Alloc, or was released before"))
	}
	return nil
}

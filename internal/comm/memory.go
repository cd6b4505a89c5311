package comm

import (
	"unsafe"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/host"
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

// Alloc returns zeroed memory that the peers on this host can copy to and from directly.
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
	memory, err := c.process.Heap.Alloc(size)
	return memory, c.Wrap(op, err)
}

// Release frees what Alloc returned. It still works after the communicator is freed or shut down.
func (c *Comm) Release(base unsafe.Pointer) error {
	const op = "Release"
	if c.null() {
		return c.Wrap(op, errNull)
	}
	c.engine.Lock()
	defer c.engine.Unlock()
	if base != nil && !c.process.Heap.Release(base) {
		return c.Wrap(op, errclass.New(errclass.Base, "the memory is not the start of a block from Alloc, or was released before"))
	}
	return nil
}

package comm

import (
	"unsafe"

	"github.com/muster-mpi/muster/internal/memory"
)

// Alloc returns zeroed memory that the peers on this host can copy to and from directly, or private memory if there
// can be no more of that.
func (c *Comm) Alloc(size int) ([]byte, error) {
	const op = "Alloc"
	if err := memory.CheckFree(size); err != nil {
		return nil, c.Wrap(op, err)
	}
	if err := c.Lock(); err != nil {
		return nil, c.Wrap(op, err)
	}
	defer c.engine.Unlock()
	if size == 0 {
		return nil, nil
	}
	block, err := c.owner.Memory.Alloc(size)
	return block, c.Wrap(op, err)
}

// AllocShared returns a block that starts on a page and is a shared mapping, or nil if it cannot have one.
func (c *Comm) AllocShared(size int) []byte {
	if c.Lock() != nil {
		return nil
	}
	defer c.engine.Unlock()
	return c.owner.Memory.Shared(size)
}

// Release frees what Alloc or AllocShared returned. It still works after the communicator is freed or shut down.
func (c *Comm) Release(base unsafe.Pointer) error {
	if c.null() {
		return c.Wrap("Release", errNull)
	}
	c.engine.Lock()
	defer c.engine.Unlock()
	return c.Wrap("Release", c.owner.Memory.Release(base))
}

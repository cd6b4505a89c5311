package mpi

import (
	"math"
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/memory"
)

// Alloc returns n zeroed elements in memory that the ranks of this host copy to and from without the kernel, which
// makes large messages faster. It involves no other rank, and the memory serves any communicator.
//
// The memory is taken in whole pages and is not garbage collected: give it back with [Release].
// Past ulimit -f, or with about 32,000 blocks and windows in use, it is ordinary memory, which the kernel copies.
// If there is not enough memory, the error is ErrNoMem.
func Alloc[T any](c *Comm, n int) ([]T, error) {
	const op = "Alloc"
	var element T
	size := int(unsafe.Sizeof(element))
	switch err := datatype.Of[T]().Err(); {
	case err != nil:
		return nil, c.inner().Wrap(op, err)
	case n < 0:
		return nil, c.inner().Wrap(op, errclass.New(errclass.Count, "the length %d is negative", n))
	case size > 0 && n > math.MaxInt/2/size:
		return nil, c.inner().Wrap(op, errclass.New(errclass.NoMem, "%d elements of %d bytes exceed the address space", n, size))
	}
	block, err := allocBytes(c.inner(), n*size)
	switch {
	case err != nil:
		return nil, c.inner().Wrap(op, err)
	case len(block) == 0:
		return make([]T, n), nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&block[0])), n), nil
}

func allocBytes(c *comm.Comm, size int) ([]byte, error) {
	if err := memory.CheckFree(size); err != nil {
		return nil, err
	}
	if err := c.Lock(); err != nil {
		return nil, err
	}
	defer c.Owner().Engine.Unlock()
	if size == 0 {
		return nil, nil
	}
	return c.Owner().Memory.Alloc(size)
}

// Release frees a slice that [Alloc] returned. No operation may still be using it, and touching it afterwards
// can crash the program.
func Release[T any](c *Comm, buf []T) error {
	if cap(buf) == 0 || unsafe.Sizeof(buf[:1][0]) == 0 {
		return c.inner().Release(nil)
	}
	return c.inner().Release(unsafe.Pointer(unsafe.SliceData(buf)))
}

package rma

import (
	"context"
	"math"
	"sync/atomic"
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/raw"
	"github.com/muster-mpi/muster/internal/reduce"
	"github.com/muster-mpi/muster/internal/trace"
	"github.com/muster-mpi/muster/internal/window"
	"github.com/muster-mpi/muster/mpi"
)

// A Win is a window: elements of type T that each rank of a communicator has opened to the others. T is any type
// without pointers.
type Win[T any] struct {
	handle window.Handle // first, for Flush
	elem   *datatype.Type
	// plain says that a put or get can be a copy of elements, and counter that a sum can be an atomic add.
	plain, counter bool
	attached       *atomic.Int64                                    // the offsets that Attach has given out
	spare          atomic.Pointer[[3]T]                             // for the operands of a call on single values
	updates        [reduce.NumIndices]atomic.Pointer[window.Update] // by operation, from its first use on
}

func (w *Win[T]) inner() *window.Window {
	if w == nil {
		return nil
	}
	return w.handle.Window
}

func (w *Win[T]) hasContext() bool { return w != nil && w.handle.Ctx != nil }

// WithContext returns the same window, whose blocking calls and requests end with ctx's error. Their buffers are then
// free. Nothing in a window can be withdrawn, so such a call revokes the window, as does one that starts after ctx has
// ended: every epoch is closed, the other ranks' calls fail with mpi.ErrRevoked, and Free succeeds without waiting.
//
// An access to memory that this rank has mapped never waits, and does not look at ctx. A constructor takes the context
// of its communicator, and does not pass it on to the window.
func (w *Win[T]) WithContext(ctx context.Context) *Win[T] {
	if w == nil {
		return nil
	}
	if ctx != nil && ctx.Done() == nil {
		ctx = nil
	}
	handle := window.Handle{Window: w.handle.Window, Ctx: ctx}
	return &Win[T]{handle: handle, elem: w.elem, plain: w.plain, counter: w.counter, attached: w.attached}
}

func sizeOf[T any]() int {
	var element T
	return int(unsafe.Sizeof(element))
}

func elementsOf[T any](memory []byte) []T {
	var element T
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(memory))), uintptr(len(memory))/max(unsafe.Sizeof(element), 1))
}

// Allocate makes a window in which this rank has n zeroed elements; see [Win.Local]. Every rank of c calls it, as
// with the other constructors, and n may differ between them. If one rank's arguments are bad, all fail.
func Allocate[T any](c *mpi.Comm, n int, opts ...Option) (*Win[T], error) {
	return newWin[T]("Allocate", c, window.Allocated, nil, n, opts)
}

// AllocateShared is [Allocate] for ranks that are all on one host, and may also load and store each other's memory;
// see [Win.SharedQuery]. The parts follow each other in order of rank, unless every rank gives the hint
// alloc_shared_noncontig.
func AllocateShared[T any](c *mpi.Comm, n int, opts ...Option) (*Win[T], error) {
	return newWin[T]("AllocateShared", c, window.Shared, nil, n, opts)
}

// Create makes a window over memory that the program already has.
func Create[T any](c *mpi.Comm, memory []T, opts ...Option) (*Win[T], error) {
	return newWin[T]("Create", c, window.Created, unsafe.Pointer(unsafe.SliceData(memory)), len(memory), opts)
}

// CreateDynamic makes a window that has no memory until ranks call [Win.Attach].
func CreateDynamic[T any](c *mpi.Comm, opts ...Option) (*Win[T], error) {
	return newWin[T]("CreateDynamic", c, window.Dynamic, nil, 0, opts)
}

func newWin[T any](op string, c *mpi.Comm, flavor window.Flavor, base unsafe.Pointer, n int, opts []Option) (_ *Win[T], err error) {
	if trace.On() {
		defer trace.Begin("rma."+op, c).End()
	}
	defer (*comm.Comm)(c).Watch().Stop(&err)
	elem, unit := datatype.Of[T](), sizeOf[T]()
	hints, problem := hintsOf(opts)
	switch {
	case elem.Err() != nil:
		problem = elem.Err()
	case elem.Size() == 0:
		problem = errclass.New(errclass.Type, "the element type %v holds no data", elem)
	case n < 0:
		problem = errclass.New(errclass.Size, "the length %d is negative", n)
	case n > math.MaxInt/unit:
		problem = errclass.New(errclass.NoMem, "%d elements of %d bytes exceed the address space", n, unit)
	}
	spec := window.Spec{Flavor: flavor, Base: base, Size: n * unit, Unit: unit, Hints: hints, Revocable: true}
	made, err := window.New((*comm.Comm)(c), op, spec, problem)
	if err != nil {
		return nil, err
	}
	integer := elem == datatype.Of[int64]() || elem == datatype.Of[uint64]()
	plain := elem.Dense() && made.Uniform() && !made.Checked() && !made.UsesFabricAtomics()
	return &Win[T]{handle: window.Handle{Window: made}, elem: elem, plain: plain, counter: integer, attached: new(atomic.Int64)}, nil
}

// Free deletes the attributes and ends the window. Every rank calls it. While this rank has an epoch open, the error
// is mpi.ErrRMASync and the window stays. Memory that the window allocated goes with it: touching that afterwards can
// crash the program.
func (w *Win[T]) Free() (err error) {
	if trace.On() {
		defer trace.Begin("rma.Free", w).End()
	}
	if w.hasContext() {
		defer w.handle.Watch().Stop(&err)
	}
	return w.inner().Free("Free")
}

// Local returns this rank's elements. It is empty for a dynamic window, and after Free.
func (w *Win[T]) Local() []T { return elementsOf[T](w.inner().Local()) }

// SharedQuery returns a rank's elements, or none if loads and stores cannot reach them. They reach every rank of a
// window from [AllocateShared]. mpi.ProcNull stands for the first rank that has any. Order such loads and stores with
// [Win.Sync] or an epoch.
func (w *Win[T]) SharedQuery(rank int) ([]T, error) {
	memory, _, err := w.inner().SharedQuery("SharedQuery", rank)
	return elementsOf[T](memory), err
}

// Attach adds memory to this rank's part of a dynamic window, and returns the offset of its first element, for the
// program to pass to other ranks. It involves no other rank. An offset is never 0, and never given out again.
func (w *Win[T]) Attach(memory []T) (offset int, err error) {
	const op = "Attach"
	if err := w.inner().Check(op); err != nil {
		return 0, err
	}
	// The unused offset before each block makes running off the end of the previous one an error.
	offset = int(w.attached.Add(int64(len(memory))+1)) - len(memory)
	if err := w.handle.Window.Attach(op, raw.SliceBytes(memory), offset*sizeOf[T]()); err != nil {
		return 0, err
	}
	return offset, nil
}

// Detach takes away the memory that [Win.Attach] returned the offset for.
func (w *Win[T]) Detach(offset int) error {
	const op = "Detach"
	address := offset * sizeOf[T]()
	if address/max(sizeOf[T](), 1) != offset { // It has wrapped round, perhaps to that of other memory.
		return w.inner().Wrap(op, errclass.New(errclass.Base, "no attached memory starts at offset %d", offset))
	}
	return w.inner().Detach(op, address)
}

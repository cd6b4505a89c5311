package rma

import (
	"unsafe"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/reduce"
	"github.com/muster-mpi/muster/internal/trace"
	"github.com/muster-mpi/muster/internal/window"
	"github.com/muster-mpi/muster/mpi"
)

// FetchAndOp is [Win.GetAccumulate] for one element. It waits for the earlier value and returns it, so the access
// needs no flush. For mpi.ProcNull that is the zero T.
func (w *Win[T]) FetchAndOp(value T, rank, offset int, op mpi.Op[T]) (T, error) {
	inner := opOf(op)
	if w != nil && w.counter && inner == reduce.Sum {
		if there := w.mapped(rank, offset, 1, nil); len(there) > 0 {
			old := w.handle.Window.FetchAndAdd(rank, (*uint64)(unsafe.Pointer(&there[0])), *(*uint64)(unsafe.Pointer(&value)))
			return *(*T)(unsafe.Pointer(&old)), nil
		}
	}
	return w.update("FetchAndOp", &window.Access{Kind: window.GetAccumulate, Rank: rank, Disp: offset, Op: inner}, value, value)
}

// CompareAndSwap atomically replaces an element with value if it equals compare. Like [Win.FetchAndOp] it returns
// the earlier value, which equals compare if the swap was made. T must be an integer type or bool.
func (w *Win[T]) CompareAndSwap(value, compare T, rank, offset int) (T, error) {
	return w.update("CompareAndSwap", &window.Access{Kind: window.CompareAndSwap, Rank: rank, Disp: offset}, value, compare)
}

// update copies the values to memory that is used again, since a buffer must be on the heap.
func (w *Win[T]) update(name string, a *window.Access, value, compare T) (old T, err error) {
	if trace.On() {
		defer trace.Begin("rma."+name, w).End()
	}
	if w.inner() == nil {
		return old, w.inner().Check(name)
	}
	if w.hasContext() {
		defer w.handle.Watch().Stop(&err)
	}
	values := w.spare.Swap(nil)
	if values == nil {
		values = new([3]T)
	}
	*values = [3]T{value, compare, old}
	one := func(v *T) datatype.Buffer { return datatype.Buffer{Base: unsafe.Pointer(v), Count: 1, Type: w.elem} }
	a.Count, a.Type, a.Origin, a.Compare, a.Result = 1, w.elem, one(&values[0]), one(&values[1]), one(&values[2])
	if err := w.handle.Window.Await(name, a); err != nil {
		return old, err
	}
	old = values[2]
	w.spare.Store(values)
	return old, nil
}

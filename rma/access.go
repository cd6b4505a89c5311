package rma

import (
	"cmp"

	"github.com/muster-mpi/muster/internal/raw"
	"github.com/muster-mpi/muster/internal/reduce"
	"github.com/muster-mpi/muster/internal/request"
	"github.com/muster-mpi/muster/internal/trace"
	"github.com/muster-mpi/muster/internal/vector"
	"github.com/muster-mpi/muster/internal/window"
	"github.com/muster-mpi/muster/mpi"
)

// Replace is the operation that stores the origin's value: an atomic put or swap. Write it bare, as rma.Replace.
func Replace[T any]() mpi.Reducer[T] { return mpi.Reducer[T](reduce.Replace) }

// NoOp is the operation that leaves the target alone, which makes GetAccumulate and FetchAndOp atomic reads.
func NoOp[T any]() mpi.Reducer[T] { return mpi.Reducer[T](reduce.NoOp) }

// Put writes src to a rank's elements from offset on. src must not change until the access is complete.
func (w *Win[T]) Put(src []T, rank, offset int, opts ...Option) error {
	switch there := w.mapped(rank, offset, len(src), opts); len(there) {
	case 0:
		return w.do("Put", &call[T]{window.Put, src, nil, rank, offset, nil}, opts)
	case 1:
		there[0] = src[0] // One element is not worth a call.
	default:
		vector.Copy(raw.SliceBytes(there), raw.SliceBytes(src))
	}
	return nil
}

// Get reads a rank's elements from offset on into dst, which is valid once the access is complete.
func (w *Win[T]) Get(dst []T, rank, offset int, opts ...Option) error {
	if there := w.mapped(rank, offset, len(dst), opts); len(there) > 0 {
		vector.Copy(raw.SliceBytes(dst), raw.SliceBytes(there))
		return nil
	}
	return w.do("Get", &call[T]{window.Get, dst, nil, rank, offset, nil}, opts)
}

// mapped returns n of a rank's elements if they can be loaded and stored now. Otherwise, and while calls are being
// recorded, it leaves the access to the general path.
func (w *Win[T]) mapped(rank, offset, n int, opts []Option) []T {
	if w == nil || !w.plain || len(opts) > 0 || trace.On() {
		return nil
	}
	all := elementsOf[T](w.handle.Window.Mapped(rank))
	if uint(offset) >= uint(len(all)) || n > len(all)-offset || !w.handle.Window.BeginAccess(rank) {
		return nil
	}
	return all[offset:][:n]
}

// updateFor returns nil for an operation that the general path refuses.
func (w *Win[T]) updateFor(op reduce.Op) *window.Update {
	known := &w.updates[op.Index()]
	u := known.Load()
	if u == nil {
		u = window.NewUpdate(op, w.elem)
		known.Store(u)
	}
	return u
}

// Accumulate combines src into a rank's elements with a predefined operation or [Replace]. Each element is updated
// atomically with respect to the other accumulating calls, and one rank's updates take effect in their order.
func (w *Win[T]) Accumulate(src []T, rank, offset int, op mpi.Op[T], opts ...Option) error {
	if inner := opOf(op); w.inner() != nil && inner != reduce.NoOp {
		if u := w.updateFor(inner); u != nil {
			if there := w.mapped(rank, offset, len(src), opts); len(there) > 0 {
				w.handle.Window.Apply(u, rank, raw.SliceBytes(there), raw.SliceBytes(src), nil, nil)
				return nil
			}
		}
	}
	return w.do("Accumulate", &call[T]{window.Accumulate, src, nil, rank, offset, op}, opts)
}

// GetAccumulate is Accumulate, and also reads each element's earlier value into result. With [NoOp], src is ignored.
func (w *Win[T]) GetAccumulate(src, result []T, rank, offset int, op mpi.Op[T], opts ...Option) error {
	return w.do("GetAccumulate", &call[T]{window.GetAccumulate, src, result, rank, offset, op}, opts)
}

// Rput is Put with a request, which completes when src may be reused. The data is at the target only after a flush
// or the end of the epoch. None of these requests can be cancelled.
func (w *Win[T]) Rput(src []T, rank, offset int, opts ...Option) mpi.Request {
	return w.start("Rput", &call[T]{window.Put, src, nil, rank, offset, nil}, opts)
}

// Rget is Get with a request, which completes when dst is valid.
func (w *Win[T]) Rget(dst []T, rank, offset int, opts ...Option) mpi.Request {
	return w.start("Rget", &call[T]{window.Get, dst, nil, rank, offset, nil}, opts)
}

// Raccumulate is Accumulate with a request, which completes when src may be reused.
func (w *Win[T]) Raccumulate(src []T, rank, offset int, op mpi.Op[T], opts ...Option) mpi.Request {
	return w.start("Raccumulate", &call[T]{window.Accumulate, src, nil, rank, offset, op}, opts)
}

// RgetAccumulate is GetAccumulate with a request, which completes when result is valid.
func (w *Win[T]) RgetAccumulate(src, result []T, rank, offset int, op mpi.Op[T], opts ...Option) mpi.Request {
	return w.start("RgetAccumulate", &call[T]{window.GetAccumulate, src, result, rank, offset, op}, opts)
}

// A call is the arguments of an access.
type call[T any] struct {
	kind           window.Kind
	origin, result []T
	rank, offset   int
	op             mpi.Op[T]
}

// opOf returns the null operation for nil, which the engine refuses.
func opOf[T any](op mpi.Op[T]) reduce.Op {
	if op == nil {
		return reduce.Op{}
	}
	return reduce.Op(op())
}

func (w *Win[T]) do(name string, c *call[T], opts []Option) (err error) {
	if trace.On() {
		defer trace.Begin("rma."+name, w).End()
	}
	if w.hasContext() {
		defer w.handle.Watch().Stop(&err)
	}
	var a window.Access
	if err := w.describe(name, &a, c, opts); err != nil {
		return err
	}
	return w.handle.Window.Do(name, &a)
}

func (w *Win[T]) start(name string, c *call[T], opts []Option) mpi.Request {
	if trace.On() {
		defer trace.Begin("rma."+name, w).End()
	}
	var a window.Access
	if err := w.describe(name, &a, c, opts); err != nil {
		return mpi.Request(request.Refused(err))
	}
	if w.hasContext() {
		return mpi.Request(w.handle.Request(name, &a))
	}
	return mpi.Request(w.handle.Window.Request(name, &a))
}

func (w *Win[T]) describe(name string, a *window.Access, c *call[T], opts []Option) error {
	if w.inner() == nil {
		return w.inner().Check(name)
	}
	a.Kind, a.Rank, a.Disp, a.Op = c.kind, c.rank, c.offset, opOf(c.op)
	own, err := bufferOf(c.origin, ofOrigin, opts)
	usable, size := ofOrigin|ofTarget, own.Size()
	var resultErr, targetErr error
	a.Origin = own
	switch c.kind {
	case window.Get:
		a.Result = own
	case window.GetAccumulate:
		usable |= ofResult
		a.Result, resultErr = bufferOf(c.result, ofResult, opts)
		if a.Op == reduce.NoOp {
			size = a.Result.Size()
		}
	}
	a.Type, a.Count, targetErr = targetOf(w.elem, size, opts)
	return w.handle.Window.Wrap(name, cmp.Or(checkOptions(opts, usable), err, resultErr, targetErr))
}

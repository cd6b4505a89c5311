package mpi

import (
	"math"
	"slices"
	"unsafe"

	"github.com/muster-mpi/muster/internal/coll"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/reduce"
)

// Parts are a block for each peer, of any sizes: that of peer i is the Counts[i] elements from Data[Displs[i]] on.
// With nil Displs the blocks follow each other from the start of Data.
//
// With the option As(t, n), counts and displacements are in units of n instances of t instead of elements.
// Counts and Displs may be changed as soon as the call that was given them returns.
type Parts[T any] struct {
	Data   []T   // holds all the blocks
	Counts []int // the length of each peer's block
	Displs []int // where in Data each starts
}

// TypedParts are [Parts] with a datatype for each peer: the block of peer i is Counts[i] instances of Types[i], with
// displacement zero at Data[Displs[i]]. The type of an empty block may be nil.
type TypedParts[T any] struct {
	Data   []T         // holds all the blocks
	Counts []int       // how many instances of its type each peer's block has
	Displs []int       // in elements of Data, where the standard counts bytes
	Types  []*Datatype // one for each peer
}

// uneven makes a call of a v form. A buffer that the call has without counts is passed in Data alone.
func uneven[T any](f form, kind coll.Kind, c *Comm, send, recv Parts[T], op reduce.Op, root int, opts []Option) (o outcome) {
	if t := denseType[T](f, opts); t != nil {
		var call coll.Dense
		call.Kind, call.Root, call.Op = kind, root, op
		send.setDense(&call.Send, t)
		recv.setDense(&call.Recv, t)
		if c.issueDense(f, &call, &o) {
			return o
		}
	}
	call := coll.Call{Kind: kind, Root: root, Op: op}
	shape, err := c.inner().Shape(&call)
	sendVaries, recvVaries := kind.Varying()
	if kind == coll.Alltoallv && send.isInPlace(recv) {
		from, to := layoutOf(sendSide, opts), layoutOf(recvSide, opts)
		call.InPlace = from.Origin == to.Origin && (send.Counts == nil || coll.Offset(from.Type) == coll.Offset(to.Type))
	}
	if err == nil && !call.InPlace {
		err = send.describe(&call.Send, sendVaries, sendSide, shape.Send, opts)
	}
	if err == nil {
		err = recv.describe(&call.Recv, recvVaries, recvSide, shape.Recv, opts)
	}
	if err == nil && kind == coll.ReduceScatter && len(opts) == 0 {
		if _, total := send.hull(); total != len(send.Data) {
			err = errclass.New(errclass.Count, "send has %d elements, and the counts add up to %d", len(send.Data), total)
		}
	}
	if err == nil && len(send.Data) > 0 && len(recv.Data) > 0 {
		c.findInPlace(&call, shape, len(send.Data) == len(recv.Data), opts)
	}
	return c.issue(f, &call, err)
}

func (p *Parts[T]) setDense(b *coll.DenseBuffer, t *datatype.Type) {
	b.Base, b.Len, b.Type, b.Counts, b.Displs = unsafe.Pointer(unsafe.SliceData(p.Data)), len(p.Data), t, p.Counts, p.Displs
}

// isInPlace reports whether the send parts of an all-to-all are the recv parts, or only name their data. Other parts
// of the same data are ordinary blocks, which must not overlap those of recv.
func (p Parts[T]) isInPlace(recv Parts[T]) bool {
	if unsafe.SliceData(p.Data) != unsafe.SliceData(recv.Data) {
		return false
	}
	return p.Counts == nil || len(p.Data) > 0 && slices.Equal(p.Counts, recv.Counts) && slices.Equal(p.Displs, recv.Displs)
}

func (p Parts[T]) describe(b *coll.Blocks, varies bool, which side, n int, opts []Option) error {
	if !varies || n == coll.Absent {
		return evenBlocks(b, p.Data, which, n, opts)
	}
	b.Counts, b.Displs = p.Counts, p.Displs
	if err := b.CheckCounts(which.argument(), n); err != nil {
		return err
	}
	l, unit := layoutOf(which, opts), datatype.Of[T]()
	if l.Typed {
		unit = l.Type
		if l.Count != 1 && unit != nil {
			unit = unit.Contiguous(l.Count)
		}
	}
	first, end := p.hull()
	if !l.Typed && (first < -l.Origin || end > len(p.Data)-l.Origin) {
		return errclass.New(errclass.Buffer, "the blocks of %s reach from element %d to %d, and its data has %d",
			which.argument(), first+l.Origin, end+l.Origin, len(p.Data))
	}
	// If all that lies between the blocks fits too, there is no need to look at them one by one.
	buf, err := datatype.View(p.Data, l.Origin, unit, end)
	if (err != nil || first < 0) && p.Displs != nil && unit.Err() == nil {
		buf, err = datatype.View(p.Data, l.Origin, unit.Indexed(p.Counts, p.Displs), 1)
	}
	b.Buffer = datatype.Buffer{Base: buf.Base, Type: unit}
	return coll.Argument(which.argument(), err)
}

// hull returns a range of units that holds zero and all the blocks.
func (p Parts[T]) hull() (first, end int) {
	for i, count := range p.Counts {
		switch {
		case p.Displs == nil:
			end += count
		case count > 0:
			first, end = min(first, p.Displs[i]), max(end, min(p.Displs[i], math.MaxInt-count)+count)
		}
	}
	return first, end
}

// unevenTyped makes a call of a w form.
func unevenTyped[T any](f form, kind coll.Kind, c *Comm, send, recv TypedParts[T]) outcome {
	call := coll.Call{Kind: kind}
	shape, err := c.inner().Shape(&call)
	call.InPlace = kind == coll.Alltoallw && (send.Counts == nil || slices.EqualFunc(send.Types, recv.Types, startTogether)) &&
		send.untyped().isInPlace(recv.untyped())
	if err == nil && !call.InPlace {
		err = send.describe(&call.Send, sendSide, shape.Send)
	}
	if err == nil {
		err = recv.describe(&call.Recv, recvSide, shape.Recv)
	}
	return c.issue(f, &call, err)
}

func startTogether(a, b *Datatype) bool { return coll.Offset(a.inner()) == coll.Offset(b.inner()) }

func (p TypedParts[T]) untyped() Parts[T] { return Parts[T]{p.Data, p.Counts, p.Displs} }

func (p TypedParts[T]) describe(b *coll.Blocks, which side, n int) error {
	name := which.argument()
	b.Base, b.DisplUnit = unsafe.Pointer(unsafe.SliceData(p.Data)), int(unsafe.Sizeof(p.Data[0]))
	b.Counts, b.Displs = p.Counts, p.Displs
	b.Types = unsafe.Slice((**datatype.Type)(unsafe.Pointer(unsafe.SliceData(p.Types))), len(p.Types))
	if err := b.CheckCounts(name, n); err != nil || b.Types == nil || b.Displs == nil {
		return err
	}
	for i, count := range p.Counts {
		if count == 0 {
			continue
		}
		if _, err := datatype.View(p.Data, p.Displs[i], b.Types[i], count); err != nil {
			return errclass.New(errclass.Of(err), "%s, for peer %d: %w", name, i, err)
		}
	}
	return nil
}

package mpi

import "github.com/muster-mpi/muster/internal/datatype"

// A Datatype describes which elements of a slice make up a message: start from [TypeOf], and give the result to a call
// with [As]. It never changes and is garbage collected, so there is nothing to commit or free.
type Datatype datatype.Type

// TypeOf returns the datatype of one T, from which others are built. It leaves out padding and blank (_) fields,
// and its extent is T's size. A named number is its underlying type, and an int is an int64. If T holds pointers
// (strings, slices, maps and interfaces do), the datatype carries an [ErrType] that names the field.
func TypeOf[T any]() *Datatype { return (*Datatype)(datatype.Of[T]()) }

func (t *Datatype) inner() *datatype.Type { return (*datatype.Type)(t) }

// Err returns the error that t carries. A constructor with a bad argument returns a datatype that carries the error,
// and so does every datatype built from that one. A call that is given such a datatype fails with the error, so
// there is no need to ask. Its size and bounds are zero.
func (t *Datatype) Err() error { return t.inner().Err() }

// Contiguous returns count instances of t in a row.
func (t *Datatype) Contiguous(count int) *Datatype { return (*Datatype)(t.inner().Contiguous(count)) }

// Vector returns count blocks of blockLen instances of t, whose starts are stride instances apart.
// A negative stride needs an [Origin].
func (t *Datatype) Vector(count, blockLen, stride int) *Datatype {
	return (*Datatype)(t.inner().Vector(count, blockLen, stride))
}

// Hvector is Vector with the stride in bytes.
func (t *Datatype) Hvector(count, blockLen, stride int) *Datatype {
	return (*Datatype)(t.inner().Hvector(count, blockLen, stride))
}

// Indexed returns blocks of blockLens[i] instances of t, which start displs[i] instances from the origin.
func (t *Datatype) Indexed(blockLens, displs []int) *Datatype {
	return (*Datatype)(t.inner().Indexed(blockLens, displs))
}

// Hindexed is Indexed with the displacements in bytes.
func (t *Datatype) Hindexed(blockLens, displs []int) *Datatype {
	return (*Datatype)(t.inner().Hindexed(blockLens, displs))
}

// IndexedBlock is Indexed with one length for all blocks.
func (t *Datatype) IndexedBlock(blockLen int, displs []int) *Datatype {
	return (*Datatype)(t.inner().IndexedBlock(blockLen, displs))
}

// HindexedBlock is IndexedBlock with the displacements in bytes.
func (t *Datatype) HindexedBlock(blockLen int, displs []int) *Datatype {
	return (*Datatype)(t.inner().HindexedBlock(blockLen, displs))
}

// Struct returns blocks of blockLens[i] instances of types[i], which start displs[i] bytes from the origin.
// Unless one of the types was resized, the extent is padded to the strictest alignment among the elements.
// A whole Go struct needs only [TypeOf]; Struct picks fields out of one, or describes a slice of bytes.
func Struct(blockLens, displs []int, types []*Datatype) *Datatype {
	inner := make([]*datatype.Type, len(types))
	for i, t := range types {
		inner[i] = t.inner()
	}
	return (*Datatype)(datatype.Struct(blockLens, displs, inner))
}

// Resized returns t with another lower bound and extent, both in bytes. The data stays where it is: the extent only
// sets how far apart instances are.
func (t *Datatype) Resized(lb, extent int) *Datatype {
	return (*Datatype)(t.inner().Resized(lb, extent))
}

// Dup returns a distinct datatype that means the same as t.
func (t *Datatype) Dup() *Datatype { return (*Datatype)(t.inner().Dup()) }

// An Order says which index of a multidimensional array varies fastest in memory.
type Order int

// The orders. The values are those of the standard ABI.
const (
	OrderC       = Order(datatype.OrderC)       // the last, as in Go's arrays
	OrderFortran = Order(datatype.OrderFortran) // the first
)

// Subarray returns the box of subsizes whose corner is at starts, within an array of t with the given sizes.
// Its extent is that of the whole array.
func (t *Datatype) Subarray(sizes, subsizes, starts []int, order Order) *Datatype {
	return (*Datatype)(t.inner().Subarray(sizes, subsizes, starts, datatype.Order(order)))
}

// A Distribution says how [Datatype.Darray] shares one dimension out among processes.
type Distribution int

// The distributions. The values are those of the standard ABI.
const (
	DistributeNone   = Distribution(datatype.DistributeNone)   // not at all; the grid has one process in this dimension
	DistributeBlock  = Distribution(datatype.DistributeBlock)  // one block each, by default the shortest that cover the array
	DistributeCyclic = Distribution(datatype.DistributeCyclic) // blocks dealt round, by default of one element
)

// Darray returns the share of one rank among size in an array of t with the given sizes. The ranks form a grid in
// row-major order, and dimension i is distributed over grid[i] of them as distribs[i] says, in blocks of
// blockLens[i], where 0 means the default. Its extent is that of the whole array.
func (t *Datatype) Darray(size, rank int, sizes []int, distribs []Distribution, blockLens, grid []int, order Order) *Datatype {
	inner := make([]datatype.Distribution, len(distribs))
	for i, d := range distribs {
		inner[i] = datatype.Distribution(d)
	}
	return (*Datatype)(t.inner().Darray(size, rank, sizes, inner, blockLens, grid, datatype.Order(order)))
}

// Package coll is the collective operations.
//
// Each algorithm is written once, as code that appends steps to a schedule: sends, receives and copies, cut into
// rounds. The same schedule then serves a blocking, a nonblocking or a persistent call.
//
// Everything here needs the engine's lock. A user's reduction runs with the lock released.
package coll

import (
	"unsafe"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/reduce"
)

// Root is what the root itself passes as the root on an intercommunicator.
const Root = -4

// A Call is one rank's arguments to a collective. What the standard calls insignificant at a rank is not looked at.
//
// Bcast has its buffer in both Send and Recv. ReduceScatter has the counts of all ranks in Send.Counts, and
// ReduceScatterBlock the count of one in Send.Count; the Recv of both is this rank's block.
type Call struct {
	Kind Kind
	// Name is what the program calls it, for the checker.
	Name string
	// InPlace is MPI_IN_PLACE. It makes the call ignore Recv in a scatter, Send.Base in a reduce-scatter, and Send
	// in the rest.
	InPlace bool
	// Aliased lets Send and Recv start at the same place, or one at this rank's block of the other. Unlike InPlace, it
	// leaves each its own layout.
	Aliased bool
	// RecvMayOverlap lets the blocks of Recv overlap each other. The standard forbids it, but C programs do it with
	// data that they do not read.
	RecvMayOverlap bool
	// Final says that a rank whose own block has two sizes will not call again, so the call fails at the others too.
	Final      bool
	Root       int
	Op         reduce.Op
	Send, Recv Blocks
	Neighbours Neighbours
}

// Neighbours are the edges of a topology, in the standard's order and with entries for the null process.
type Neighbours struct {
	Sources, Destinations []int
	Cartesian             bool
}

// Blocks are one block of data, or one for each peer.
type Blocks struct {
	// Buffer is the first block. The others follow it, unless the call is a v or w form.
	datatype.Buffer
	// Counts and Displs replace Count in the v forms, in instances of Type. Nil Displs packs the blocks.
	Counts, Displs []int
	// Types replaces Type in the w forms, and then Displs is in units of DisplUnit bytes, or bytes if that is zero.
	Types     []*datatype.Type
	DisplUnit int
}

// One returns the Blocks whose first is buf.
func One(buf datatype.Buffer) Blocks { return Blocks{Buffer: buf} }

// Block returns the block of peer i. The Blocks must have been checked, and have Displs if they have Counts.
func (b *Blocks) Block(i int) datatype.Buffer {
	switch {
	case b.Counts == nil:
		return b.run(i, 1)
	case b.Counts[i] == 0:
		return datatype.Buffer{}
	case b.Types != nil:
		return displaced(b.Base, b.Displs[i]*max(b.DisplUnit, 1), b.Counts[i], b.Types[i])
	}
	return displaced(b.Base, b.Displs[i]*b.Type.Extent(), b.Counts[i], b.Type)
}

// run returns n equal blocks, from the ith on.
func (b *Blocks) run(i, n int) datatype.Buffer {
	if n*b.Count == 0 {
		return datatype.Buffer{}
	}
	return displaced(b.Base, i*b.Count*b.Type.Extent(), n*b.Count, b.Type)
}

// size returns the packed size of the block of peer i.
func (b *Blocks) size(i int) int {
	switch {
	case b.Counts == nil:
		return b.Size()
	case b.Counts[i] == 0:
		return 0
	case b.Types != nil:
		return b.Counts[i] * b.Types[i].Size()
	}
	return b.Counts[i] * b.Type.Size()
}

// largest returns the size of the largest of n blocks.
func (b *Blocks) largest(n int) int {
	size := b.size(0)
	for i := 1; i < n && b.Counts != nil; i++ {
		size = max(size, b.size(i))
	}
	return size
}

// displaced returns count instances of t at disp bytes from base. A type whose data lies away from its displacement
// zero takes the displacement itself, because the collector cannot be shown a pointer outside the memory.
func displaced(base unsafe.Pointer, disp, count int, t *datatype.Type) datatype.Buffer {
	lb, extent := t.TrueBounds()
	switch {
	case t.Size() == 0:
		return datatype.Buffer{}
	case disp != 0 && (lb > 0 || lb+extent <= 0):
		return datatype.Buffer{Base: base, Count: 1, Type: datatype.Struct([]int{count}, []int{disp}, []*datatype.Type{t})}
	}
	return datatype.Buffer{Base: unsafe.Add(base, disp), Count: count, Type: t}
}

// Start returns the address of the first byte that buf touches.
func Start(buf datatype.Buffer) uintptr { return uintptr(buf.Base) + uintptr(Offset(buf.Type)) }

// Offset returns how far the data of t starts from its displacement zero.
func Offset(t *datatype.Type) int {
	if t == nil {
		return 0
	}
	lb, _ := t.TrueBounds()
	return lb
}

// Holds reports whether buf starts where block i does, and has its size. Blocks with Counts must have passed
// CheckCounts.
func (b *Blocks) Holds(i int, buf datatype.Buffer) bool {
	if buf.Size() == 0 || buf.Size() != b.size(i) {
		return false
	}
	disp := i * b.Count
	if b.Displs != nil {
		disp = b.Displs[i]
	} else if b.Counts != nil {
		disp = 0
		for _, count := range b.Counts[:i] {
			disp += count
		}
	}
	return Start(buf)-Start(b.Buffer) == uintptr(disp*b.Type.Extent())
}

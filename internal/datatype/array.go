package datatype

import (
	"slices"

	"github.com/muster-mpi/muster/internal/errclass"
)

// An Order says which index of an array varies fastest. The values are those of the standard ABI.
type Order int

// The orders.
const (
	OrderC       Order = 12 // the last
	OrderFortran Order = 15 // the first
)

// A Distribution says how one dimension of an array is shared out among processes.
// The values are those of the standard ABI.
type Distribution int

// The distributions.
const (
	DistributeNone Distribution = 16 + iota
	DistributeBlock
	DistributeCyclic
)

// DefaultBlock asks Darray for a distribution's own block length.
const DefaultBlock = 0

// A selection is the indices taken from one dimension: count blocks of blockLen, the first at
// start and stride apart, and then a shorter block of tail.
type selection struct{ size, start, count, blockLen, stride, tail int }

// Subarray returns the box of subsizes at starts within an array of sizes. Its extent is the array's.
func (t *Type) Subarray(sizes, subsizes, starts []int, order Order) *Type {
	n := len(sizes)
	b := t.derive(CombinerSubarray, slices.Concat([]int{n}, sizes, subsizes, starts, []int{int(order)}), nil)
	b.require(len(subsizes) == n && len(starts) == n, errclass.Arg,
		"%d sizes, %d subsizes and %d starts", n, len(subsizes), len(starts))
	b.requireArray(sizes, order)
	var dims []selection
	for i := 0; b.ok() && i < n; i++ {
		b.require(subsizes[i] >= 0 && starts[i] >= 0 && starts[i] <= sizes[i]-subsizes[i], errclass.Arg,
			"dimension %d: %d elements from index %d do not lie within its %d", i, subsizes[i], starts[i], sizes[i])
		dims = append(dims, selection{size: sizes[i], start: starts[i], count: 1, blockLen: subsizes[i]})
	}
	return b.finishArray(t, dims, order)
}

// Darray returns the share of one rank among size in an array of sizes that is distributed over a
// row-major grid of processes. Its extent is the whole array's.
func (t *Type) Darray(size, rank int, sizes []int, distribs []Distribution, blocks, grid []int, order Order) *Type {
	n := len(sizes)
	ints := slices.Concat([]int{size, rank, n}, sizes)
	for _, d := range distribs {
		ints = append(ints, int(d))
	}
	b := t.derive(CombinerDarray, slices.Concat(ints, blocks, grid, []int{int(order)}), nil)
	b.require(len(distribs) == n && len(blocks) == n && len(grid) == n, errclass.Arg,
		"%d sizes, %d distributions, %d block lengths and %d grid dimensions", n, len(distribs), len(blocks), len(grid))
	b.requireArray(sizes, order)
	b.requireGrid(size, rank, grid)
	var dims []selection
	for i := 0; b.ok() && i < n; i++ {
		size /= grid[i]
		blockLen := b.distributionBlock(i, distribs[i], blocks[i], sizes[i], grid[i])
		if b.ok() {
			dims = append(dims, cyclicShare(sizes[i], blockLen, grid[i], rank/size%grid[i]))
		}
	}
	return b.finishArray(t, dims, order)
}

func (b *builder) requireArray(sizes []int, order Order) {
	b.require(order == OrderC || order == OrderFortran, errclass.Arg, "order %d is neither C nor Fortran", order)
	b.require(len(sizes) > 0, errclass.Dims, "the array has no dimensions")
	b.t.depth += int32(min(len(sizes)-1, MaxDepth))
	b.requireDepth()
	for i, size := range sizes {
		b.require(size > 0, errclass.Arg, "dimension %d has size %d", i, size)
	}
}

func (b *builder) requireGrid(size, rank int, grid []int) {
	b.require(rank >= 0 && rank < size, errclass.Rank, "rank %d is not among %d processes", rank, size)
	processes := 1
	for i, n := range grid {
		b.require(n > 0, errclass.Arg, "dimension %d of the grid has %d processes", i, n)
		processes = b.mul(processes, n)
	}
	b.require(processes == size, errclass.Arg, "the grid %v does not hold %d processes", grid, size)
}

// distributionBlock returns the block length that makes a distribution a cyclic one.
func (b *builder) distributionBlock(dim int, d Distribution, blockLen, size, processes int) int {
	if d == DistributeNone {
		b.require(processes == 1, errclass.Arg, "dimension %d is not distributed, but has %d processes", dim, processes)
		return size
	}
	b.require(d == DistributeBlock || d == DistributeCyclic, errclass.Arg, "dimension %d has unknown distribution %d", dim, d)
	b.require(blockLen >= 0, errclass.Arg, "dimension %d has block length %d", dim, blockLen)
	least := 1
	if d == DistributeBlock {
		least = (size-1)/processes + 1
	}
	if blockLen == DefaultBlock {
		return least
	}
	b.require(blockLen >= least, errclass.Arg,
		"dimension %d: %d blocks of %d do not cover its %d elements", dim, processes, blockLen, size)
	return blockLen
}

// cyclicShare returns what one process gets when blocks are dealt round to all of them.
func cyclicShare(size, blockLen, processes, me int) selection {
	whole := size / blockLen
	s := selection{size: size, blockLen: blockLen, count: whole / processes}
	if me < whole%processes {
		s.count++
	} else if me == whole%processes {
		s.tail = size % blockLen
	}
	// A start or stride that is not needed may lie beyond the array, and overflow.
	if me <= whole {
		s.start = me * blockLen
	}
	if processes <= whole {
		s.stride = processes * blockLen
	}
	return s
}

// finishArray selects from each dimension in turn, the fastest first.
func (b *builder) finishArray(row *Type, dims []selection, order Order) *Type {
	if order == OrderC {
		slices.Reverse(dims)
	}
	for i := 0; b.ok() && i < len(dims)-1; i++ {
		var inner builder
		inner.startShort(b.t.combiner(), row, 0)
		inner.selectFrom(row, dims[i])
		row = inner.finish()
		b.t.err = row.err
	}
	if b.ok() {
		b.selectFrom(row, dims[len(dims)-1])
	}
	return b.finish()
}

func (b *builder) selectFrom(row *Type, s selection) {
	b.blocks(row, b.scale(s.start, row), s.count, s.blockLen, b.scale(s.stride, row))
	if s.tail > 0 {
		b.block(row, b.scale(s.size-s.tail, row), s.tail)
	}
	b.resize(0, b.scale(s.size, row))
}

package typetest

import (
	"fmt"
	"math/rand/v2"

	"github.com/muster-mpi/muster/internal/datatype"
)

// maxElements keeps a model small enough to check byte by byte.
const maxElements = 2000

// A Generator makes random types. The same Rand gives the same types.
type Generator struct {
	Rand *rand.Rand
	// Basics are the types to build from; by default, Go's numbers of 1, 2, 4 and 8 bytes.
	Basics []*datatype.Type
}

// New returns a generator with a fixed seed.
func New(seed uint64) *Generator {
	return &Generator{rand.New(rand.NewPCG(seed, 0)), []*datatype.Type{
		datatype.Of[int8](), datatype.Of[uint16](), datatype.Of[int32](), datatype.Of[float32](), datatype.Of[float64](),
	}}
}

// Any returns a type nested up to depth constructors deep. It may be empty, overlap itself and
// have negative displacements, strides and extents.
func (g *Generator) Any(depth int) Model {
	if depth == 0 || g.Rand.IntN(12) == 0 {
		return Basic(g.Basics[g.Rand.IntN(len(g.Basics))])
	}
	constructors := []func(Model, int) Model{
		g.dup, g.resized, g.contiguous, g.vector, g.vector, g.indexed, g.indexed, g.record, g.record, g.subarray, g.darray,
	}
	for {
		m := constructors[g.Rand.IntN(len(constructors))](g.Any(depth-1), depth)
		if len(m.Elements) <= maxElements && max(m.LB, -m.LB, m.UB, -m.UB) <= 32*maxElements {
			return m
		}
	}
}

// Receivable returns a type that is not empty, and of which no number of instances overlap.
func (g *Generator) Receivable(depth int) Model {
	for {
		m := g.Any(depth)
		if len(m.Elements) == 0 || m.Overlaps(1) {
			continue
		}
		if lb, span := m.Type.TrueBounds(); max(m.Extent(), -m.Extent()) < span {
			return m.Resized(lb, span)
		}
		return m
	}
}

// Resized is the constructor of that name.
func (m Model) Resized(lb, extent int) Model {
	m.Type, m.Source = m.Type.Resized(lb, extent), fmt.Sprintf("%v.Resized(%d, %d)", m, lb, extent)
	return m.resized(lb, extent)
}

func (g *Generator) between(lo, hi int) int { return lo + g.Rand.IntN(hi-lo+1) }

func (g *Generator) flip() bool { return g.Rand.IntN(2) == 0 }

// count is seldom zero, lest most nested types be empty.
func (g *Generator) count(most int) int {
	if g.Rand.IntN(20) == 0 {
		return 0
	}
	return g.between(1, most)
}

func (g *Generator) dup(old Model, _ int) Model {
	old.Type, old.Source = old.Type.Dup(), old.Source+".Dup()"
	return old
}

func (g *Generator) resized(old Model, _ int) Model {
	if g.flip() {
		return old.Resized(old.LB, old.Extent()*g.between(-1, 3))
	}
	return old.Resized(g.between(-16, 16), g.between(-16, 48))
}

func (g *Generator) contiguous(old Model, _ int) Model {
	n := g.count(6)
	return compose(old.Type.Contiguous(n), fmt.Sprintf("%v.Contiguous(%d)", old, n), old.row(0, n))
}

func (g *Generator) vector(old Model, _ int) Model {
	count, blockLen, stride := g.count(9), g.count(3), g.between(-4, 6)
	t, name, unit := old.Type.Vector(count, blockLen, stride), "Vector", old.Extent()
	if g.flip() {
		stride = stride*unit + g.between(-2, 2)
		t, name, unit = old.Type.Hvector(count, blockLen, stride), "Hvector", 1
	}
	var parts []placed
	for i := range count {
		parts = append(parts, old.row(i*stride*unit, blockLen)...)
	}
	return compose(t, fmt.Sprintf("%v.%s(%d, %d, %d)", old, name, count, blockLen, stride), parts)
}

// indexed makes all four forms. Lengths and gaps often repeat, so that blocks merge and fold.
func (g *Generator) indexed(old Model, _ int) Model {
	inBytes, oneLength := g.flip(), g.flip()
	unit, step := old.Extent(), 1
	if inBytes {
		unit, step = 1, old.Extent()
	}
	var blockLens, displs []int
	var parts []placed
	blockLen, gap, disp := g.count(3), g.between(0, 2), g.between(-8, 8)
	for range g.count(20) {
		if g.Rand.IntN(4) == 0 {
			gap = g.between(-5, 4)
			if !oneLength {
				blockLen = g.between(0, 3)
			}
		}
		blockLens, displs = append(blockLens, blockLen), append(displs, disp)
		parts = append(parts, old.row(disp*unit, blockLen)...)
		disp += (blockLen + gap) * step
	}
	var t *datatype.Type
	switch {
	case inBytes && oneLength:
		t = old.Type.HindexedBlock(blockLen, displs)
	case inBytes:
		t = old.Type.Hindexed(blockLens, displs)
	case oneLength:
		t = old.Type.IndexedBlock(blockLen, displs)
	default:
		t = old.Type.Indexed(blockLens, displs)
	}
	return compose(t, fmt.Sprintf("%v.%v(%v, %v)", old, t.Contents().Combiner, blockLens, displs), parts)
}

func (g *Generator) record(part Model, depth int) Model {
	var blockLens, displs []int
	var types []*datatype.Type
	var models []Model
	var parts []placed
	disp := g.between(-2, 2) * 4
	for range g.count(5) {
		blockLen := g.count(3)
		blockLens, displs = append(blockLens, blockLen), append(displs, disp)
		types, models = append(types, part.Type), append(models, part)
		parts = append(parts, part.row(disp, blockLen)...)
		disp += blockLen * part.Extent()
		if g.flip() {
			disp += g.between(-3, 9)
		}
		part = g.Any(g.Rand.IntN(depth))
	}
	source := fmt.Sprintf("Struct(%v, %v, %v)", blockLens, displs, models)
	return compose(datatype.Struct(blockLens, displs, types), source, parts).padded()
}

func (g *Generator) array() (sizes []int, order datatype.Order) {
	for range g.between(1, 3) {
		sizes = append(sizes, g.between(1, 7))
	}
	if g.flip() {
		return sizes, datatype.OrderFortran
	}
	return sizes, datatype.OrderC
}

func (g *Generator) subarray(old Model, _ int) Model {
	sizes, order := g.array()
	subsizes, starts := make([]int, len(sizes)), make([]int, len(sizes))
	for i, size := range sizes {
		subsizes[i] = g.count(size)
		starts[i] = g.between(0, size-subsizes[i])
	}
	source := fmt.Sprintf("%v.Subarray(%v, %v, %v, %v)", old, sizes, subsizes, starts, order)
	return old.selected(old.Type.Subarray(sizes, subsizes, starts, order), source, sizes, order,
		func(dim, index int) bool { return index >= starts[dim] && index < starts[dim]+subsizes[dim] })
}

func (g *Generator) darray(old Model, _ int) Model {
	sizes, order := g.array()
	n := len(sizes)
	distribs := make([]datatype.Distribution, n)
	blocks, dealt, grid, coords := make([]int, n), make([]int, n), make([]int, n), make([]int, n)
	size, rank := 1, 0
	for i := range sizes {
		distribs[i], grid[i], dealt[i] = datatype.DistributeCyclic, g.between(1, 3), 1
		switch g.Rand.IntN(4) {
		case 0:
			distribs[i], grid[i] = datatype.DistributeNone, 1
		case 1:
			distribs[i], dealt[i] = datatype.DistributeBlock, (sizes[i]+grid[i]-1)/grid[i]
		}
		if g.flip() {
			dealt[i] += g.between(0, 2)
			blocks[i] = dealt[i]
		}
		coords[i] = g.Rand.IntN(grid[i])
		size, rank = size*grid[i], rank*grid[i]+coords[i]
	}
	source := fmt.Sprintf("%v.Darray(%d, %d, %v, %v, %v, %v, %v)", old, size, rank, sizes, distribs, blocks, grid, order)
	return old.selected(old.Type.Darray(size, rank, sizes, distribs, blocks, grid, order), source, sizes, order,
		func(dim, index int) bool { return index/dealt[dim]%grid[dim] == coords[dim] })
}

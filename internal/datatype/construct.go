package datatype

import (
	"slices"

	"github.com/muster-mpi/muster/internal/errclass"
)

func (t *Type) derive(combiner Combiner, ints, addresses []int) (b builder) {
	b.start(Contents{combiner, ints, addresses, []*Type{t}})
	return b
}

// Dup returns a distinct type with the same type map.
func (t *Type) Dup() *Type {
	var b builder
	b.startShort(CombinerDup, t, 0)
	b.block(t, 0, 1)
	return b.finish()
}

// Resized returns t with another lower bound and extent, which types built from it inherit.
func (t *Type) Resized(lb, extent int) *Type {
	var b builder
	b.startShort(CombinerResized, t, 0, lb, extent)
	b.block(t, 0, 1)
	b.resize(lb, extent)
	return b.finish()
}

// Contiguous returns count instances of t in a row.
func (t *Type) Contiguous(count int) *Type {
	var b builder
	b.startShort(CombinerContiguous, t, 1, count)
	b.requireCount("count", count)
	b.block(t, 0, count)
	return b.finish()
}

// Vector returns count blocks of blockLen instances, whose starts are stride extents apart.
func (t *Type) Vector(count, blockLen, stride int) *Type {
	const limit = 1 << 20 // A product of three such numbers cannot overflow.
	if t.Err() == nil && t.isElement() && 1 < count && count < limit && 0 < blockLen && blockLen < stride && max(stride, t.size) < limit {
		return t.vectorOfElements(count, blockLen, stride)
	}
	return t.anyVector(count, blockLen, stride)
}

// isElement reports whether t is a predefined or Go type of one kind, without padding.
func (t *Type) isElement() bool {
	return t.unit == t && t.dense && t.size > 0 && t.kind != NoKind && !t.marked && t.lb == 0 && t.trueLB == 0 && t.depth < MaxDepth
}

// vectorOfElements is what the builder makes of the commonest type, in a third of the time. The blocks have gaps.
func (t *Type) vectorOfElements(count, blockLen, stride int) *Type {
	v, n := new(Type), count*blockLen
	v.size, v.elements, v.external = n*t.size, n*t.elements, n*t.external
	v.kind, v.depth, v.unit, v.align = t.kind, t.depth+1, t, t.align
	v.ub = ((count-1)*stride + blockLen) * t.size
	v.trueUB, v.bytes.extent, v.typed, v.grain = v.ub, v.ub, &v.bytes, t.size
	if blockLen == 1 {
		v.grain *= stride
	}
	l := &v.bytes.one
	l.count, l.stride, l.size, l.kind = count, stride*t.size, blockLen*t.size, t.bytes.one.kind
	c := &v.call
	c.combiner, c.part[0], c.ints = uint8(CombinerVector), t, 3
	c.numbers[0], c.numbers[1], c.numbers[2] = count, blockLen, stride
	return v
}

func (t *Type) anyVector(count, blockLen, stride int) *Type {
	var b builder
	b.startShort(CombinerVector, t, 3, count, blockLen, stride)
	b.blocks(t, 0, count, blockLen, b.scale(stride, t))
	return b.finish()
}

// Hvector is Vector with the stride in bytes.
func (t *Type) Hvector(count, blockLen, stride int) *Type {
	var b builder
	b.startShort(CombinerHvector, t, 2, count, blockLen, stride)
	b.blocks(t, 0, count, blockLen, stride)
	return b.finish()
}

// Indexed returns blocks of the given lengths at displacements counted in extents.
func (t *Type) Indexed(blockLens, displs []int) *Type {
	integers := append(make([]int, 0, 1+len(blockLens)+len(displs)), len(displs)) // Concat allocates twice under -race.
	b := t.derive(CombinerIndexed, append(append(integers, blockLens...), displs...), nil)
	b.requireSameLength(blockLens, displs)
	b.expect(len(displs))
	for i := 0; b.ok() && i < len(displs); i++ {
		b.block(t, b.scale(displs[i], t), blockLens[i])
	}
	return b.finish()
}

// Hindexed is Indexed with the displacements in bytes.
func (t *Type) Hindexed(blockLens, displs []int) *Type {
	b := t.derive(CombinerHindexed, slices.Concat([]int{len(displs)}, blockLens), slices.Clone(displs))
	b.requireSameLength(blockLens, displs)
	b.expect(len(displs))
	for i := 0; b.ok() && i < len(displs); i++ {
		b.block(t, displs[i], blockLens[i])
	}
	return b.finish()
}

// IndexedBlock is Indexed with one length for all blocks.
func (t *Type) IndexedBlock(blockLen int, displs []int) *Type {
	b := t.derive(CombinerIndexedBlock, slices.Concat([]int{len(displs), blockLen}, displs), nil)
	b.requireCount("block length", blockLen)
	b.expect(len(displs))
	for _, disp := range displs {
		b.block(t, b.scale(disp, t), blockLen)
	}
	return b.finish()
}

// HindexedBlock is IndexedBlock with the displacements in bytes.
func (t *Type) HindexedBlock(blockLen int, displs []int) *Type {
	b := t.derive(CombinerHindexedBlock, []int{len(displs), blockLen}, slices.Clone(displs))
	b.requireCount("block length", blockLen)
	b.expect(len(displs))
	for _, disp := range displs {
		b.block(t, disp, blockLen)
	}
	return b.finish()
}

// Struct returns blocks of different types at displacements in bytes. Unless a part was resized,
// the extent is padded to the strictest alignment among the elements.
func Struct(blockLens, displs []int, types []*Type) *Type {
	ints := slices.Concat([]int{len(displs)}, blockLens)
	var b builder
	b.start(Contents{CombinerStruct, ints, slices.Clone(displs), slices.Clone(types)})
	b.requireSameLength(blockLens, displs)
	b.require(len(types) == len(displs), errclass.Arg, "%d types for %d displacements", len(types), len(displs))
	b.expect(len(displs))
	for i := 0; b.ok() && i < len(displs); i++ {
		b.block(types[i], displs[i], blockLens[i])
	}
	b.pad()
	return b.finish()
}

func (b *builder) requireSameLength(blockLens, displs []int) {
	b.require(len(blockLens) == len(displs), errclass.Arg,
		"%d block lengths for %d displacements", len(blockLens), len(displs))
}

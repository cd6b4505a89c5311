//go:build cgo && linux

package main

import (
	"github.com/muster-mpi/muster/internal/datatype"
)

// FortranSpan returns the displacements between which count instances of a type lie, and whether they leave no gap.
// It gives zeros for bad arguments, which the Fortran call then reports itself.
func FortranSpan(count int, h Handle) (low, high, extent int, dense bool) {
	found := datatypes.find(h)
	if found == nil {
		return 0, 0, 0, false
	}
	t := *found
	low, high, _ = t.Span(count)
	return low, high, t.Extent(), t.Dense()
}

// A section is the memory of a Fortran array section: runs of bytes, repeated along each dimension. A datatype
// describes it as if the runs lay one after another.
type section struct {
	run              int
	extents, strides []int
}

// FortranSectionType returns a type of the given extent that has count instances of t where they lie in a section.
// The caller has checked that they fit.
func FortranSectionType(count int, t *Datatype, run int, extents, strides []int, extent int) (Handle, error) {
	s := section{run, extents, strides}
	layout := s.pieces
	if start, _ := t.TrueBounds(); t.Dense() && start == 0 && t.Extent() == t.Size() && run%t.Size() == 0 {
		layout = s.vectors
	}
	h, err := made(layout(t.Type, count).Resized(0, extent), recipe{combiner: MPI_COMBINER_RESIZED, addresses: []int{0, extent}}, t)
	if err == nil {
		(*datatypes.find(h)).committed = t.committed
	}
	return h, err
}

// blockList collects the arguments of a struct type.
type blockList struct {
	lengths, displs []int
	types           []*datatype.Type
}

func (b *blockList) add(length, displ int, t *datatype.Type) {
	b.lengths, b.displs, b.types = append(b.lengths, length), append(b.displs, displ), append(b.types, t)
}

func (b *blockList) join() *datatype.Type { return datatype.Struct(b.lengths, b.displs, b.types) }

// vectors serves a type that fills the runs. Its time depends only on the number of dimensions.
func (s section) vectors(t *datatype.Type, count int) *datatype.Type {
	slices := []*datatype.Type{t.Contiguous(s.run / t.Size())} // one step along each dimension
	for d := range len(s.extents) - 1 {
		slices = append(slices, slices[d].Hvector(s.extents[d], 1, s.strides[d]))
	}
	var blocks blockList
	left, displ := count*t.Size(), 0
	for d := len(s.extents) - 1; d >= 0; d-- {
		if steps := left / slices[d].Size(); steps > 0 {
			blocks.add(1, displ, slices[d].Hvector(steps, 1, s.strides[d]))
			left, displ = left%slices[d].Size(), displ+steps*s.strides[d]
		}
	}
	if left > 0 {
		blocks.add(left/t.Size(), displ, t)
	}
	return blocks.join()
}

// pieces serves any type. An element that lies across two runs becomes bytes.
func (s section) pieces(t *datatype.Type, count int) *datatype.Type {
	var blocks blockList
	named := map[datatype.Kind]*datatype.Type{}
	t.KindRuns(count, 0, func(offset, length int, kind datatype.Kind) bool {
		for length > 0 {
			piece, as := min(length, s.run-offset%s.run), kind
			if piece%kind.Size() != 0 || length%kind.Size() != 0 {
				as = datatype.RawByte
			}
			if named[as] == nil {
				named[as] = datatype.Named(as.String(), as)
			}
			blocks.add(piece/as.Size(), s.displacement(offset), named[as])
			offset, length = offset+piece, length-piece
		}
		return true
	})
	return blocks.join()
}

func (s section) displacement(offset int) int {
	displ, index := offset%s.run, offset/s.run
	for d, extent := range s.extents {
		displ, index = displ+index%extent*s.strides[d], index/extent
	}
	return displ
}

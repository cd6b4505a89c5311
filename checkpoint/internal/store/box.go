package store

import (
	"cmp"
	"slices"
)

// maxCount bounds the elements of an array, and its bytes. Twice as much still fits an int.
const maxCount = 1<<62 - 1

// A Box is a rectangular part of an array.
type Box struct {
	Start []int `json:"start"`
	Size  []int `json:"size"`
}

// Line returns a box of one dimension.
func Line(start, size int) Box { return Box{[]int{start}, []int{size}} }

// Volume returns the product of the sizes, or -1 if one is negative or there is too much.
func Volume(sizes ...int) int {
	if slices.ContainsFunc(sizes, func(size int) bool { return size < 0 || size > maxCount }) {
		return -1
	}
	if slices.Contains(sizes, 0) {
		return 0
	}
	volume := 1
	for _, size := range sizes {
		if volume > maxCount/size {
			return -1
		}
		volume *= size
	}
	return volume
}

// Within reports whether the box lies in an array of a shape that has a Volume.
func (b Box) Within(shape []int) bool {
	if len(b.Start) != len(shape) || len(b.Size) != len(shape) {
		return false
	}
	for dim, size := range b.Size {
		if size < 0 || b.Start[dim] < 0 || b.Start[dim] > shape[dim]-size {
			return false
		}
	}
	return true
}

func (b Box) end(dim int) int { return b.Start[dim] + b.Size[dim] }

// shared returns the indices from lo to before hi that two boxes have in common along a dimension.
func (b Box) shared(other Box, dim int) (lo, hi int) {
	return max(b.Start[dim], other.Start[dim]), min(b.end(dim), other.end(dim))
}

func (b Box) overlaps(other Box) bool {
	for dim := range b.Size {
		if lo, hi := b.shared(other, dim); lo >= hi {
			return false
		}
	}
	return true
}

// sharedRuns visits the runs of elements that two boxes which meet have in common, with their places in each box's
// own row-major order.
func (b Box) sharedRuns(other Box, visit func(here, there, length int) error) error {
	last, run := len(b.Size)-1, 1
	for ; last > 0 && b.Start[last] == other.Start[last] && b.Size[last] == other.Size[last]; last-- {
		run *= b.Size[last]
	}
	var walk func(dim, here, there int) error
	walk = func(dim, here, there int) error {
		lo, hi := b.shared(other, dim)
		here, there = here*b.Size[dim]+lo-b.Start[dim], there*other.Size[dim]+lo-other.Start[dim]
		if dim == last {
			return visit(here*run, there*run, (hi-lo)*run)
		}
		for i := range hi - lo {
			if err := walk(dim+1, here+i, there+i); err != nil {
				return err
			}
		}
		return nil
	}
	return walk(0, 0, 0)
}

// findOverlap sweeps along the dimension that is cut most often, which spares a grid most of its pairs.
func findOverlap(blocks []Block, dims int) (first, second int, found bool) {
	var order []int
	for i, b := range blocks {
		if Volume(b.Size...) > 0 {
			order = append(order, i)
		}
	}
	along, mostOffsets := 0, 0
	for dim := range dims {
		offsets := map[int]bool{}
		for _, i := range order {
			offsets[blocks[i].Start[dim]] = true
		}
		if len(offsets) > mostOffsets {
			along, mostOffsets = dim, len(offsets)
		}
	}
	slices.SortStableFunc(order, func(i, j int) int { return cmp.Compare(blocks[i].Start[along], blocks[j].Start[along]) })
	for n, i := range order {
		for _, j := range order[n+1:] {
			if blocks[j].Start[along] >= blocks[i].end(along) {
				break
			}
			if blocks[i].overlaps(blocks[j].Box) {
				return i, j, true
			}
		}
	}
	return 0, 0, false
}

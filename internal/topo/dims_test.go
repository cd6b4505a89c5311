package topo

import (
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/muster-mpi/muster/internal/errclass"
)

// leastSpread tries every way to write size as count factors.
func leastSpread(size, count, low, high int) int {
	if count == 1 {
		return max(high, size) - min(low, size)
	}
	least := math.MaxInt
	for d := 1; d <= size; d++ {
		if size%d == 0 {
			least = min(least, leastSpread(size/d, count-1, min(low, d), max(high, d)))
		}
	}
	return least
}

func TestFilledDimsDescendAndAreAsCloseAsPossible(t *testing.T) {
	for size := 1; size <= 1000; size++ {
		for count := 1; count <= 4; count++ {
			dims := make([]int, count)
			err := FillDims(size, dims)
			descend := slices.IsSortedFunc(dims, func(a, b int) int { return b - a })
			if err != nil || product(dims) != size || !descend || dims[0]-dims[count-1] != leastSpread(size, count, size, 0) {
				t.Fatalf("%d ranks: got %v, %v", size, dims, err)
			}
		}
	}
}

func TestGivenDimsStayAndMustFit(t *testing.T) {
	for _, c := range []struct {
		size       int
		dims, want []int
		err        error
	}{
		{24, []int{0, 2, 0}, []int{4, 2, 3}, nil},
		{16, []int{0, 0, 0, 0, 0, 0}, []int{2, 2, 2, 2, 1, 1}, nil},
		{1e9, []int{0, 0, 0}, []int{1000, 1000, 1000}, nil},
		{math.MaxInt32, []int{0, 0}, []int{math.MaxInt32, 1}, nil},
		{5040, []int{0, 0, 0}, []int{21, 16, 15}, nil},
		{1, nil, nil, nil},
		{7, []int{0, 3, 0}, []int{0, 3, 0}, errclass.Dims},
		{6, []int{3, 1}, []int{3, 1}, errclass.Dims},
		{6, []int{-1, 0}, []int{-1, 0}, errclass.Dims},
		{0, []int{0}, []int{0}, errclass.Arg},
	} {
		if err := FillDims(c.size, c.dims); !errors.Is(err, c.err) || !slices.Equal(c.dims, c.want) {
			t.Errorf("%d ranks: got %v, %v; want %v, %v", c.size, c.dims, err, c.want, c.err)
		}
	}
}

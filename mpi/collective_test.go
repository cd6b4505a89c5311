package mpi_test

import (
	"slices"
	"testing"

	"github.com/muster-mpi/muster/mpi"
)

func wantSlice[T comparable](t *testing.T, what string, got, want []T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func TestValueFormsReturnTheResult(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, c *mpi.Comm) {
		type padded struct {
			A byte
			B float64
		}
		if got := succeeded(mpi.BcastValue(c, padded{byte(c.Rank()), 1.5}, 2))(t); got != (padded{2, 1.5}) {
			t.Errorf("BcastValue gave %v", got)
		}
		if got := succeeded(mpi.AllreduceValue(c, c.Rank()+1, mpi.Sum))(t); got != 6 {
			t.Errorf("AllreduceValue gave %d", got)
		}
		mine := mpi.Loc[float32]{Value: float32(c.Rank() % 2), Index: c.Rank()}
		if got := succeeded(mpi.AllreduceValue(c, mine, mpi.MaxLoc))(t); got != (mpi.Loc[float32]{Value: 1, Index: 1}) {
			t.Errorf("MaxLoc gave %v", got)
		}
	})
}

func TestAppendFormsExchangeTheCounts(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, c *mpi.Comm) {
		rank := c.Rank()
		mine := slices.Repeat([]int{rank}, rank)

		got, counts, err := mpi.AllgathervAppend(c, mine, []int{9})
		must(t, err)
		wantSlice(t, "AllgathervAppend", append(got, counts...), []int{9, 1, 2, 2, 0, 1, 2})

		got, counts, err = mpi.GathervAppend(c, mine, []int{9}, 1)
		must(t, err)
		wantSlice(t, "GathervAppend", append(got, counts...), [][]int{{9}, {9, 1, 2, 2, 0, 1, 2}, {9}}[rank])

		parts := mpi.Parts[int]{Data: []int{10 * rank, 10*rank + 1, 10*rank + 2}, Counts: []int{2, 0, 1}}
		got = succeeded(mpi.ScattervAppend(c, parts, []int{9}, 2))(t)
		wantSlice(t, "ScattervAppend", got, [][]int{{9, 20, 21}, {9}, {9, 22}}[rank])

		got, counts, err = mpi.AlltoallvAppend(c, parts, nil)
		must(t, err)
		wantSlice(t, "AlltoallvAppend", append(got, counts...),
			[][]int{{0, 1, 10, 11, 20, 21, 2, 2, 2}, {0, 0, 0}, {2, 12, 22, 1, 1, 1}}[rank])
	})
}

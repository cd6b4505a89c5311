package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

func largestError(t *testing.T, world *mpi.Comm, size int) (worst float64) {
	var out strings.Builder
	err := run(world, size, &out)
	if err == nil && world.Rank() == 0 {
		_, err = fmt.Sscanf(out.String(), "converged in %d steps; largest error %g", new(int), &worst)
	}
	if err != nil {
		t.Fatal(err)
	}
	return worst
}

func TestErrorFallsWithTheSquareOfTheSpacingOnAnyNumberOfRanks(t *testing.T) {
	body := func(t *testing.T, world *mpi.Comm) {
		coarse, fine := largestError(t, world, 15), largestError(t, world, 31)
		if ratio := coarse / fine; world.Rank() == 0 && !(fine < 1e-3 && ratio > 3.9 && ratio < 4.1) {
			t.Errorf("the errors are %g and %g", coarse, fine)
		}
	}
	mpitest.Run(t, 3, body, mpitest.Over(mpitest.Transports()...))
	for _, ranks := range []int{1, 2, 15} {
		mpitest.Run(t, ranks, body)
	}
}

func TestSolutionHasTheSameBitsOnAnyNumberOfRanks(t *testing.T) {
	const size = 40
	var first []float64
	for _, ranks := range []int{1, 2, 3, 7} {
		whole := make([]float64, size*size)
		mpitest.Run(t, ranks, func(t *testing.T, world *mpi.Comm) {
			b, err := newBand(world, size)
			if err != nil {
				t.Fatal(err)
			}
			x, _, err := solve(b, b.sample(source))
			if err != nil {
				t.Fatal(err)
			}
			copy(whole[b.first*size:], x)
		})
		if first == nil {
			first = whole
		} else if !slices.Equal(whole, first) {
			t.Errorf("the solution on %d ranks differs from that on one", ranks)
		}
	}
}

func TestGridWithFewerRowsThanRanksIsRefused(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		if err := run(world, 2, io.Discard); err == nil || !strings.Contains(err.Error(), "size 2") {
			t.Errorf("got error %v", err)
		}
	})
}

package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

func TestSharesJoinToTheSortedKeys(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, lengths := range [][]int{{100}, {0, 0}, {0, 1, 0}, {9000, 0, 17, 5000, 3}} {
		before, after := make([][]float64, len(lengths)), make([][]float64, len(lengths))
		for rank, n := range lengths {
			for range n {
				before[rank] = append(before[rank], float64(random.IntN(500)))
			}
		}
		want := slices.Concat(before...)
		slices.Sort(want)
		mpitest.Run(t, len(lengths), func(t *testing.T, world *mpi.Comm) {
			var err error
			if after[world.Rank()], err = sampleSort(world, before[world.Rank()]); err != nil {
				t.Fatal(err)
			}
		})
		if !slices.Equal(slices.Concat(after...), want) {
			t.Errorf("%v keys were not sorted", lengths)
		}
	}
}

func TestReportShowsEvenSharesInOrder(t *testing.T) {
	const ranks, n = 4, 20_000
	mpitest.Run(t, ranks, func(t *testing.T, world *mpi.Comm) {
		var out strings.Builder
		if err := run(world, n, &out); err != nil {
			t.Fatal(err)
		}
		last := share{Highest: -10}
		for line := range strings.Lines(out.String()) {
			var s share
			_, err := fmt.Sscanf(line, "rank %d: %d keys from place %d, %f to %f", new(int), &s.Count, &s.Start, &s.Lowest, &s.Highest)
			if err != nil || s.Start != last.Start+last.Count || s.Lowest < last.Highest || s.Count > n*11/10 {
				t.Errorf("line %q after %+v: %v", line, last, err)
			}
			last = s
		}
		if world.Rank() == 0 && last.Start+last.Count != ranks*n {
			t.Errorf("keys are missing:\n%s", &out)
		}
	}, mpitest.Over(mpitest.Transports()...))
}

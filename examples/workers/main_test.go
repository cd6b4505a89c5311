package main

import (
	"strings"
	"testing"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

func TestWorkersFindEveryPrimeHoweverManyAreIdle(t *testing.T) {
	mpitest.Run(t, 4, func(t *testing.T, world *mpi.Comm) {
		var out strings.Builder
		for _, below := range []int{100_000, 12, 0} {
			if err := run(world, below, &out); err != nil {
				t.Fatal(err)
			}
			// A worker that is still stopping must not be sent the next round's task.
			if err := world.Barrier(); err != nil {
				t.Fatal(err)
			}
		}
		const want = "9592 primes below 100000, ending in [99971 99989 99991]\n" +
			"5 primes below 12, ending in [5 7 11]\n" +
			"0 primes below 0, ending in []\n"
		if world.Rank() == manager && out.String() != want {
			t.Errorf("got:\n%swant:\n%s", &out, want)
		}
	}, mpitest.Over(mpitest.Transports()...))
}

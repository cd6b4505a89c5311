package main

import (
	"strings"
	"testing"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

func TestNoStripIsLostOrCountedTwiceWhenRanksDie(t *testing.T) {
	mpitest.Run(t, 4, func(t *testing.T, world *mpi.Comm) {
		var out strings.Builder
		if err := run(world, &out, func(round int) {
			if world.Rank() < 2 && round == 3*world.Rank() {
				mpitest.Die(t, world)
			}
		}); err != nil {
			t.Fatal(err)
		}
		if want := "pi is 3.141592654, say the 2 ranks that are left\n"; world.Rank() == 2 && out.String() != want {
			t.Errorf("got %q, want %q", &out, want)
		}
	}, mpitest.Over(mpitest.Transports()...), mpitest.FaultTolerant())
}

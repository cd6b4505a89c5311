package main

import (
	"strings"
	"testing"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

func TestEveryWordIsCountedOnce(t *testing.T) {
	mpitest.Run(t, 4, func(t *testing.T, world *mpi.Comm) {
		var out strings.Builder
		for _, text := range []string{strings.Repeat("To be, or not to be:\r\nthat is the question. To ", 40), ""} {
			if err := run(world, text, &out); err != nil {
				t.Fatal(err)
			}
		}
		const want = "   120 to\n    80 be\n    40 is\n    40 not\n    40 or\n"
		if world.Rank() == 0 && out.String() != want {
			t.Errorf("got:\n%swant:\n%s", &out, want)
		}
	}, mpitest.Over(mpitest.Transports()...), mpitest.Hosts(2))
}

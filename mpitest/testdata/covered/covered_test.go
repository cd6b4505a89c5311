package covered

import (
	"testing"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

func TestRoles(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		if got := role(world.Rank()); got != []string{"root", "leaf"}[world.Rank()] {
			t.Errorf("got %s", got)
		}
	}, mpitest.Over(mpitest.TCP))
}

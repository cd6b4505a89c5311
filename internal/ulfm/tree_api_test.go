package ulfm_test

import (
	"errors"
	"testing"

	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

func TestJobOfSeveralTreeLevelsOutlivesItsFirstRanks(t *testing.T) {
	const size, deaths = 20, 2
	mpitest.Run(t, size, func(t *testing.T, world *mpi.Comm) {
		if world.Rank() < deaths {
			mpitest.Die(t, world)
		}
		shrunk := must.Get(world.Shrink())(t)
		if shrunk.Size() != size-deaths {
			t.Fatalf("%d ranks are left", shrunk.Size())
		}
		dup, last := must.Get(shrunk.Dup())(t), shrunk.Size()-1
		if shrunk.Rank() < 2 { // The news must pass through these.
			must.Do(t, dup.Free())
		}
		must.Do(t, shrunk.Barrier())
		if shrunk.Rank() == last {
			must.Do(t, dup.Revoke())
		} else if shrunk.Rank() >= 2 {
			if _, err := mpi.Recv(dup, []int{0}, last, 0); !errors.Is(err, mpi.ErrRevoked) {
				t.Errorf("the receive ends with %v", err)
			}
		}
		if flag := must.Get(shrunk.Agree(uint32(1 + shrunk.Rank()/last*2)))(t); flag != 1 {
			t.Errorf("the ranks agree on %d", flag)
		}
	}, mpitest.FaultTolerant())
}

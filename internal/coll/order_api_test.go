package coll_test

import (
	"strings"
	"testing"

	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

var separateOrder = mpitest.Setting("MUSTER_NONBLOCKING_ORDER", "separate")

// There are enough rounds for both orders to get their shared flags.
func TestBlockingCollectiveOvertakesANonblockingOneInSeparateOrders(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, c *mpi.Comm) {
		for round := range 200 {
			sum, early := []int{round}, c.Rank() == round%c.Size()
			var r mpi.Request
			if early {
				r = mpi.Iallreduce(c, sum, sum, mpi.Sum)
			}
			greatest := must.Get(mpi.AllreduceValue(c, c.Rank(), mpi.Max))(t)
			if !early {
				r = mpi.Iallreduce(c, sum, sum, mpi.Sum)
			}
			must.Get(r.Wait())(t)
			if sum[0] != 3*round || greatest != 2 {
				t.Fatalf("round %d: the sum is %d, and the greatest %d", round, sum[0], greatest)
			}
		}
	}, separateOrder, mpitest.Over(mpitest.Transports()...))
}

func TestNonblockingCollectivesThatDifferAreFoundInSeparateOrders(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		values := make([]int, 1+c.Rank())
		if _, err := mpi.Iallreduce(c, values, values, mpi.Sum).Wait(); err == nil || !strings.Contains(err.Error(), "mismatch") {
			t.Errorf("got %v", err)
		}
	}, separateOrder)
}

package rma_test

import (
	"testing"

	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
	"github.com/muster-mpi/muster/rma"
)

func TestWindowFailsAtEverySurvivorOfARankThatDiesWithALock(t *testing.T) {
	for name, create := range map[string]func(*mpi.Comm) (*rma.Win[int64], error){
		"allocated": func(c *mpi.Comm) (*rma.Win[int64], error) { return rma.Allocate[int64](c, 1) },
		"created":   func(c *mpi.Comm) (*rma.Win[int64], error) { return rma.Create(c, []int64{0}) },
	} {
		t.Run(name, func(t *testing.T) {
			mpitest.Run(t, 5, func(t *testing.T, world *mpi.Comm) {
				const victim = 4
				w := must.Get(create(world))(t)
				switch world.Rank() {
				case victim:
					must.Do(t, w.Lock(rma.LockExclusive, 0, 0))
				case 3:
					must.Do(t, w.Lock(rma.LockShared, 1, 0))
				}
				must.Get(world.Agree(0))(t)
				var err error
				switch world.Rank() {
				case victim:
					mpitest.Die(t, world)
				case 0:
					err = w.Fence(0)
				case 1:
					err = w.Lock(rma.LockShared, 0, 0)
				case 2:
					err = w.Start(groupOf(t, world, 1), 0) // Rank 1 is alive, and never posts.
				case 3:
					for err == nil {
						err = w.Flush(1)
					}
				}
				must.Fail(t, err, mpi.ErrProcFailed, "rank 4")
				must.Fail(t, w.Put([]int64{1}, 1, 0), mpi.ErrProcFailed, "rank 4")
				must.Fail(t, w.LockAll(0), mpi.ErrProcFailed, "rank 4")
				if world.Rank() != 3 { // An epoch that is left open does not stop Close either.
					must.Do(t, w.Free())
				}
				must.Do(t, must.Get(create(must.Get(world.Shrink())(t)))(t).Free())
			}, mpitest.Over(mpitest.Transports()...), mpitest.FaultTolerant())
		})
	}
}

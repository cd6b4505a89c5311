package coll_test

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/coll"
	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

// use makes calls in which the ranks do not take turns, so that it is quick on a busy machine.
func use(t *testing.T, c *mpi.Comm, calls int) {
	for range calls {
		must.Do(t, mpi.Bcast(c, []byte{0}, 0))
	}
}

func TestThousandsOfCommunicatorsTakeFewSegmentsAndDescriptors(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		descriptors := func() int { return len(must.Get(os.ReadDir("/proc/self/fd"))(t)) }
		must.Do(t, warm(world, 1))
		before := descriptors()
		comms := make([]*mpi.Comm, 2000)
		for i := range comms {
			comms[i] = must.Get(world.Dup())(t)
			use(t, comms[i], 70)
		}
		// Only the first two have been used enough to pay for one.
		if mapped, opened := ask(world, (*coll.Runner).Mapped), descriptors()-before; mapped > 3 || opened > 8 {
			t.Errorf("%d segments, and %d more descriptors", mapped, opened)
		}
		for _, c := range comms[:40] {
			use(t, c, 4200)
		}
		if mapped, opened := ask(world, (*coll.Runner).Mapped), descriptors()-before; mapped > 32 || opened > 8 {
			t.Errorf("after long use, %d segments, and %d more descriptors", mapped, opened)
		}
		for _, c := range comms {
			must.Do(t, c.Free())
		}
		must.Do(t, world.Barrier())
		last := must.Get(world.Dup())(t)
		must.Do(t, warm(last, 2))
		if mapped := ask(world, (*coll.Runner).Mapped); mapped != 2 {
			t.Errorf("%d segments for two communicators", mapped)
		}
	}, mpitest.Over(mpitest.SharedMemory))
}

func TestLimitOnFileSizeStopsNoCollective(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		must.Do(t, world.Barrier()) // A rank chooses its transport by the limit that it started under.
		var before unix.Rlimit
		must.Do(t, unix.Getrlimit(unix.RLIMIT_FSIZE, &before), unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Max: before.Max}))
		mixedCalls(t, world, 300)
		must.Do(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &before))
	}, mpitest.Over(mpitest.SharedMemory))
}

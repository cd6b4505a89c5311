package trace_test

import (
	"testing"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/internal/trace"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
	"github.com/muster-mpi/muster/rma"
)

// MPI_T starts the recording when a tool first asks for a variable, which may be at any time.
func TestRecordingCountsTheTrafficOfAWindowThatWasMadeBefore(t *testing.T) {
	const puts = 20
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		win := must.Get(rma.Allocate[int](world, 1))(t)
		must.Do(t, win.LockAll(0))
		(*comm.Comm)(world).Owner().Record()
		other := 1 - world.Rank()
		for range puts {
			must.Do(t, win.Put([]int{1}, other, 0), win.Flush(other))
		}
		if sent := trace.Process().Counters().Sent.Messages; sent < puts {
			t.Errorf("%d puts were counted as %d messages", puts, sent)
		}
		must.Do(t, win.UnlockAll(), win.Free())
	}, mpitest.Over(mpitest.TCP), mpitest.Hosts(2))
}

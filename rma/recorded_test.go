package rma_test

import (
	"testing"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/internal/trace"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
	"github.com/muster-mpi/muster/rma"
)

// Recording stays on for the rest of a process, so the ranks are processes of their own.
func TestWindowsMadeBeforeRecordingStartsAreCounted(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		const puts = 100
		byMessages := must.Get(rma.Create(world, []int64{0}))(t)
		mapped := must.Get(rma.Allocate[int64](world, 1))(t)
		owner, other := (*comm.Comm)(world).Owner(), 1-world.Rank()
		must.Do(t, byMessages.LockAll(0), mapped.LockAll(0), world.Barrier())
		owner.Record()
		for range puts {
			must.Do(t, byMessages.Put([]int64{1}, other, 0), byMessages.Flush(other), mapped.Put([]int64{1}, other, 0))
		}
		if sent := trace.Process().SentTo(owner.Table.World[other]); sent.Messages < puts {
			t.Errorf("%d puts were counted as %d messages", puts, sent.Messages)
		}
		if calls := trace.Process().Counters().Calls; calls != 3*puts {
			t.Errorf("%d calls were counted as %d", 3*puts, calls)
		}
		must.Do(t, byMessages.UnlockAll(), mapped.UnlockAll(), byMessages.Free(), mapped.Free())
	}, mpitest.Over(mpitest.Transports()[1:]...))
}

package checkpoint_test

import (
	"testing"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/checkpoint"
	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

func TestFailedWriteAtOneRankFailsEverywhereAndKeepsTheCheckpointBefore(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		folder, err := mpi.BcastEncoded(world, t.TempDir(), 0)
		must.Do(t, err)
		data := []byte{1}
		item := checkpoint.PerRank("data", &data)
		must.Do(t, checkpoint.Save(world, folder, item))
		if world.Rank() == 1 {
			must.Do(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 3 << 19, Max: 3 << 19}))
		}
		data = make([]byte, 1<<20)
		refused(t, checkpoint.Save(world, folder, item), mpi.ErrIO, folder, "file too large")
		mustRestore(t, world, folder, item)
		if len(data) != 1 || data[0] != 1 {
			t.Errorf("restored %d bytes", len(data))
		}
		if world.Rank() == 0 {
			wantFiles(t, folder, firstName)
		}
	}, mpitest.Over(mpitest.TCP))
}

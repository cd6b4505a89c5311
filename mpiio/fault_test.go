package mpiio_test

import (
	"path/filepath"
	"testing"

	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpiio"
	"github.com/muster-mpi/muster/mpitest"
)

func TestOnlyIndependentAccessOutlivesARankOfTheFile(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		var folder string
		if world.Rank() == 0 {
			folder = t.TempDir()
		}
		folder = fromRankZero(t, world, folder)
		plain, atomic := create(t, world, filepath.Join(folder, "plain")), create(t, world, filepath.Join(folder, "atomic"))
		must.Do(t, atomic.SetAtomicity(true))
		must.Get(world.Agree(0))(t)
		if world.Rank() == 2 {
			mpitest.Die(t, world)
		}
		own, at := series(world.Rank(), 4), mpiio.At(16*world.Rank())
		must.Fail(t, must.Err(mpiio.WriteAll(plain, own, at)), mpi.ErrProcFailed, "rank 2")
		must.Fail(t, must.Err(mpiio.IreadAll(plain, make([]int32, 4), at).Wait()), mpi.ErrProcFailed)
		must.Fail(t, must.Err(mpiio.Write(atomic, own, at)), mpi.ErrProcFailed)
		must.Fail(t, plain.Sync(), mpi.ErrProcFailed)

		got := make([]int32, 4)
		must.Get(mpiio.Write(plain, own, at))(t)
		must.Get(mpiio.Read(plain, got, at))(t)
		must.Same(t, "an independent write", got, own)
		must.Fail(t, plain.Close(), mpi.ErrProcFailed)
		must.Fail(t, plain.Close(), mpi.ErrFile, "closed")
		must.Do(t, create(t, must.Get(world.Shrink())(t), filepath.Join(folder, "plain")).Close())
	}, mpitest.Over(mpitest.Transports()...), mpitest.FaultTolerant())
}

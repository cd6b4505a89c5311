package mpiio_test

import (
	"path/filepath"
	"testing"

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
		must(t, atomic.SetAtomicity(true))
		if succeeded(world.Agree(0))(t); world.Rank() == 2 {
			mpitest.Die(t, world)
		}
		own, at := series(world.Rank(), 4), mpiio.At(16*world.Rank())
		wantError(t, failure(mpiio.WriteAll(plain, own, at)), mpi.ErrProcFailed, "rank 2")
		wantError(t, failure(mpiio.IreadAll(plain, make([]int32, 4), at).Wait()), mpi.ErrProcFailed)
		wantError(t, failure(mpiio.Write(atomic, own, at)), mpi.ErrProcFailed)
		wantError(t, plain.Sync(), mpi.ErrProcFailed)

		got := make([]int32, 4)
		succeeded(mpiio.Write(plain, own, at))(t)
		succeeded(mpiio.Read(plain, got, at))(t)
		same(t, "an independent write", got, own)
		wantError(t, plain.Close(), mpi.ErrProcFailed)
		wantError(t, plain.Close(), mpi.ErrFile, "closed")
		must(t, create(t, succeeded(world.Shrink())(t), filepath.Join(folder, "plain")).Close())
	}, mpitest.Over(mpitest.Transports()...), mpitest.FaultTolerant())
}

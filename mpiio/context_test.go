package mpiio_test

import (
	"context"
	"errors"
	"path/filepath"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpiio"
	"github.com/muster-mpi/muster/mpitest"
)

func TestContextEndsACollectiveAndRevokesTheFile(t *testing.T) {
	name, data := filepath.Join(t.TempDir(), "data"), []int{1, 2}
	calls := []func(f *mpiio.File) error{
		func(f *mpiio.File) error { return must.Err(mpiio.WriteAll(f, data, mpiio.Shared())) },
		func(f *mpiio.File) error { return must.Err(mpiio.IwriteAll(f, data, mpiio.At(0)).Wait()) },
		func(f *mpiio.File) error { return f.SetSize(0) },
		func(f *mpiio.File) error {
			return f.SetView(0, mpi.TypeOf[int](), mpi.TypeOf[int](), mpiio.Representation{})
		},
		func(f *mpiio.File) error { return f.SeekShared(0, 0) },
		(*mpiio.File).Sync,
		(*mpiio.File).Close,
	}
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		for i, call := range calls {
			f := must.Get(mpiio.Open(world, name, mpiio.Create|mpiio.ReadWrite))(t)
			must.Do(t, world.Barrier())
			ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i%2)*2*time.Millisecond)
			switch world.Rank() { // Rank 2 never comes.
			case 0:
				if err := call(f.WithContext(ctx)); !errors.Is(err, context.DeadlineExceeded) {
					t.Errorf("call %d ended with %v", i, err)
				}
			case 1:
				must.Fail(t, call(f), mpi.ErrRevoked)
			}
			cancel()
			must.Do(t, world.Barrier())
			if i < len(calls)-1 || world.Rank() == 2 {
				must.Fail(t, f.Close(), mpi.ErrRevoked)
			}
			must.Fail(t, must.Err(f.Size()), mpi.ErrFile, "closed")
		}
	})
}

func TestIndependentAccessDoesNotStartOnceTheContextHasEnded(t *testing.T) {
	name := filepath.Join(t.TempDir(), "data")
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		ctx, cancel := context.WithCancel(t.Context())
		f := must.Get(mpiio.Open(world.WithContext(ctx), name, mpiio.Create|mpiio.ReadWrite))(t)
		must.Get(mpiio.WriteAll(f.WithContext(ctx), []byte{1}, mpiio.Own()))(t)
		must.Do(t, world.Barrier())
		cancel()
		if _, err := mpiio.Write(f.WithContext(ctx), []byte{2}, mpiio.Own()); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		must.Same(t, "size and position", []int{must.Get(f.Size())(t), must.Get(f.Position())(t)}, []int{1, 1})
		must.Do(t, f.Close())
		if _, err := mpiio.Open(world.WithContext(ctx), name, mpiio.ReadOnly); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	})
}

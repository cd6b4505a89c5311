package mpitest_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

func TestWaitWithADeadlineIsNoDeadlock(t *testing.T) {
	for name, wait := range map[string]func(context.Context, *mpi.Comm) error{
		"RecvContext": func(ctx context.Context, world *mpi.Comm) error {
			_, err := mpi.RecvContext(ctx, world, []int{0}, 1, 0)
			return err
		},
		"WaitContext": func(ctx context.Context, world *mpi.Comm) error {
			r := mpi.Irecv(world, []int{0}, 1, 0)
			_, late := r.WaitContext(ctx)
			if err := r.Cancel(); err != nil {
				return err
			}
			if _, err := r.Wait(); err != nil {
				return err
			}
			return late
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
				if world.Rank() != 0 {
					return // It waits in Close.
				}
				ctx, stop := context.WithTimeout(t.Context(), 600*time.Millisecond)
				defer stop()
				if err := wait(ctx, world); !errors.Is(err, context.DeadlineExceeded) {
					t.Errorf("the wait ended with %v", err)
				}
			}, mpitest.Over(mpitest.Transports()...), mpitest.Check(), mpitest.DeadlockAfter(50*time.Millisecond))
		})
	}
}

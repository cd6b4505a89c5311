package mpitest_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

func TestRanksRunOnTheClockOfABubble(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		mpitest.Run(t, 4, func(t *testing.T, world *mpi.Comm) {
			ctx, stop := context.WithTimeout(t.Context(), 15*time.Minute)
			defer stop()
			if _, err := mpi.RecvContext(ctx, world, []int{0}, mpi.AnySource, 1); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("the receive has ended with %v", err)
			}
			time.Sleep(time.Duration(world.Rank()) * time.Minute)
			large, sums := make([]int, 1<<17), make([]int, 1<<17)
			large[0] = 1
			mpi.Irecv(world, []int{0}, 0, 9) // A forgotten request must leave no goroutine in the bubble.
			receive := mpi.Irecv(world, sums, (world.Rank()+3)%4, 0)
			err := errors.Join(mpi.Send(world, large, (world.Rank()+1)%4, 0), mpi.WaitAll(receive), mpi.Allreduce(world, large, sums, mpi.Sum))
			if err != nil || sums[0] != 4 {
				t.Errorf("got %d, %v", sums[0], err)
			}
		})
		if elapsed := time.Since(start); elapsed != 18*time.Minute {
			t.Errorf("the ranks have taken %v", elapsed)
		}
	})
}

func TestInnerBubble(t *testing.T) {
	needInner(t)
	for name, act := range map[string]func(*testing.T, *mpi.Comm){
		"fatal":    func(t *testing.T, _ *mpi.Comm) { t.Fatal("wrong sum") },
		"deadlock": func(*testing.T, *mpi.Comm) {},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
					if world.Rank() == 1 {
						act(t, world)
					} else {
						_, _ = mpi.Recv(world, []int{0}, 1, 7)
					}
				})
			})
		})
	}
}

func TestFailureInABubbleFailsTheTest(t *testing.T) {
	output, _ := runSelf(t, "-test.run=InnerBubble")
	wantLines(t, output, 2, `FAIL: TestInnerBubble/`)
	wantLines(t, output, 1, `wrong sum`)
	wantLines(t, output, 1, `rank 0: Recv from rank 1, tag 7`)
	synctest.Test(t, func(t *testing.T) {
		wantText(t, mpitest.RunMain(1, nil, mpitest.Over(mpitest.TCP)), "cannot share the clock")
	})
}

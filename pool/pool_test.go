package pool_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
	"github.com/muster-mpi/muster/pool"
)

func upTo(n int) (tasks []int) {
	for i := range n {
		tasks = append(tasks, i)
	}
	return tasks
}

func naturals(yield func(int) bool) {
	for i := 0; yield(i); i++ {
		continue
	}
}

func same(_ context.Context, n int) (int, error) { return n, nil }

func untilCancelled(ctx context.Context, _ int) (int, error) {
	<-ctx.Done()
	return 0, ctx.Err()
}

// wantAtRoot checks the results of a call that has succeeded.
func wantAtRoot[T comparable](t *testing.T, c *mpi.Comm, got, want []T) {
	t.Helper()
	if c.Rank() != 0 {
		want = nil
	}
	must.Same(t, "results", got, want)
}

func TestResultsComeInTheTasksOrderAndNothingIsLeftRunning(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	text := func(n int) string { return strings.Repeat(fmt.Sprint(n), n%3*n*100) }
	body := func(t *testing.T, world *mpi.Comm) {
		for _, n := range []int{0, 1, 100} {
			var want []string
			for i := range n {
				want = append(want, text(i))
			}
			got, err := pool.Map(t.Context(), world, upTo(n), func(_ context.Context, i int) (string, error) { return text(i), nil })
			must.Do(t, err)
			wantAtRoot(t, world, got, want)
		}
	}
	mpitest.Run(t, 1, body)
	mpitest.Run(t, 2, body, mpitest.Check())
	mpitest.Run(t, 4, body)
}

func TestEveryRankWorksUnlessRankZeroIsDedicated(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		together := func(context.Context, int) (int, error) { return world.Rank(), world.Barrier() }
		wantAtRoot(t, world, must.Get(pool.Map(t.Context(), world, upTo(3), together))(t), []int{1, 2, 0})
		must.Get(pool.Map(t.Context(), world, upTo(50), func(context.Context, int) (int, error) {
			if world.Rank() == 0 {
				t.Error("rank 0 ran a task")
			}
			return 0, nil
		}, pool.Dedicated()))(t)
	}, mpitest.Over(mpitest.Transports()...))
}

func TestFirstErrorCancelsTheRestAndFailsEveryRank(t *testing.T) {
	errOwn := errors.New("no good")
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		for culprit := range 3 {
			_, err := pool.Map(t.Context(), world, upTo(100), func(ctx context.Context, n int) (int, error) {
				if world.Rank() != culprit {
					return untilCancelled(ctx, n)
				}
				return 0, errors.Join(errOwn, must.Err(os.Open("missing")))
			})
			e, _ := errors.AsType[*pool.Error](err)
			if e == nil || e.Rank != culprit || e.Task != (culprit+2)%3 || !errors.Is(err, fs.ErrNotExist) ||
				errors.Is(err, errOwn) != (world.Rank() == culprit) || !strings.Contains(err.Error(), "no good") {
				t.Errorf("got %v", err)
			}
			must.Do(t, world.Barrier())
		}
	}, mpitest.Over(mpitest.Transports()...), mpitest.Check())
}

func TestPanicsAndBadArgumentsFailEveryRank(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		ctx := t.Context()
		must.Fail(t, must.Err(pool.Map(ctx, world, upTo(1), func(context.Context, int) (int, error) { panic("out of luck") })),
			mpi.ErrOther, "pool.Map: task 0 at rank 1: panic: out of luck")
		must.Fail(t, must.Err(pool.Map(ctx, world, []func(){func() {}}, func(context.Context, func()) (int, error) { return 0, nil })),
			mpi.ErrType, "task 0 at rank 0")
		must.Fail(t, must.Err(pool.Map(ctx, world, upTo(1), func(context.Context, int) (func(), error) { return func() {}, nil })),
			mpi.ErrType, "task 0 at rank 1")
		must.Fail(t, must.Err(pool.Map[int, int](ctx, world, upTo(1), nil)), mpi.ErrArg, "do is nil")
		must.Fail(t, must.Err(pool.Map(ctx, world, upTo(1), same, pool.Attempts(0))), mpi.ErrArg, "Attempts")
		must.Fail(t, must.Err(pool.Map(ctx, nil, upTo(1), same)), mpi.ErrComm, "nil")
	})
}

func TestAnyRanksContextEndsTheCall(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		for round := range 12 {
			ctx, cancel := context.WithCancel(t.Context())
			own := world.Rank() == round%3
			if own {
				time.AfterFunc(time.Duration(round/3)*time.Millisecond, cancel)
			}
			_, err := pool.Map(ctx, world, upTo(100), untilCancelled)
			if !errors.Is(err, context.Canceled) && (own || !errors.Is(err, mpi.ErrRevoked)) {
				t.Errorf("round %d ended with %v", round, err)
			}
			cancel()
			must.Do(t, world.Barrier())
		}
	}, mpitest.Over(mpitest.Transports()...))
}

func TestStreamStaysCloseBehindAnEndlessSource(t *testing.T) {
	var started atomic.Int64
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		var got []int
		for n, err := range pool.Stream(t.Context(), world, naturals, func(_ context.Context, n int) (int, error) {
			started.Add(1)
			for n == 0 && started.Load() < 3*64 {
				time.Sleep(time.Millisecond)
			}
			if n == 0 {
				time.Sleep(20 * time.Millisecond)
				must.Same(t, "tasks started during the first", []int64{started.Load()}, []int64{3 * 64})
			}
			return n, nil
		}) {
			must.Do(t, err)
			if got = append(got, n); n == 499 {
				break
			}
		}
		wantAtRoot(t, world, got, upTo(500))
		var last error
		for _, last = range pool.Stream(t.Context(), world, naturals, func(context.Context, int) (int, error) { return 0, errors.New("no good") }) {
			continue
		}
		must.Fail(t, last, mpi.ErrOther, "pool.Stream", "no good")
	})
}

func TestDeadWorkersTaskGoesToAnother(t *testing.T) {
	mpitest.Run(t, 4, func(t *testing.T, world *mpi.Comm) {
		for victim := 1; victim < 4; victim++ { // In the end rank 0 is alone.
			got, err := pool.Map(t.Context(), world, upTo(30), func(_ context.Context, n int) (int, error) {
				if world.Rank() == victim {
					mpitest.Die(t, world)
				}
				return n, nil
			})
			must.Do(t, err)
			wantAtRoot(t, world, got, upTo(30))
		}
	}, mpitest.Over(mpitest.Transports()...), mpitest.FaultTolerant())
}

func TestTaskThatKillsItsRanksIsGivenUp(t *testing.T) {
	mpitest.Run(t, 4, func(t *testing.T, world *mpi.Comm) {
		_, err := pool.Map(t.Context(), world, upTo(30), func(_ context.Context, n int) (int, error) {
			if n == 0 {
				mpitest.Die(t, world)
			}
			return n, nil
		}, pool.Attempts(2))
		must.Fail(t, err, mpi.ErrProcFailed, "task 0", "attempt 2 of 2")
		if size := must.Get(world.Shrink())(t).Size(); size != 2 {
			t.Errorf("%d ranks are left", size)
		}
	}, mpitest.FaultTolerant())
}

func TestDeathOfRankZeroFailsTheOthers(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		if world.Rank() == 0 {
			mpitest.Die(t, world)
		}
		must.Fail(t, must.Err(pool.Map(t.Context(), world, upTo(3), same)), mpi.ErrProcFailed, "rank 0")
	}, mpitest.FaultTolerant())
}

func TestDeathOfRankZeroInTheCallIsNamedAlsoToTheLastWorker(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		workers := must.Get(world.Split(min(world.Rank(), 1), 0))(t)
		_, err := pool.Map(t.Context(), world, upTo(3), func(ctx context.Context, n int) (int, error) {
			_ = world.Barrier() // The death may fail it.
			switch world.Rank() {
			case 0:
				mpitest.Die(t, world)
			case 2:
				must.Do(t, workers.Barrier()) // Rank 1 has left the call.
			}
			return untilCancelled(ctx, n)
		})
		must.Fail(t, err, mpi.ErrProcFailed)
		if world.Rank() == 1 {
			must.Do(t, workers.Barrier())
		}
	}, mpitest.Over(mpitest.SharedMemory), mpitest.FaultTolerant())
}

func TestLongTaskIsNoDeadlock(t *testing.T) {
	t.Parallel()
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		must.Get(pool.Map(context.Background(), world, upTo(2), func(_ context.Context, n int) (int, error) {
			time.Sleep(time.Duration(n) * 400 * time.Millisecond)
			return n, nil
		}))(t)
	}, mpitest.DeadlockAfter(50*time.Millisecond))
}

func TestPoolDependsOnNothingThatTheStandardLeavesOpen(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		wantAtRoot(t, world, must.Get(pool.Map(t.Context(), world, upTo(6), same))(t), upTo(6))
	}, mpitest.Explore(3))
}

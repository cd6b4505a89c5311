package rma_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
	"github.com/muster-mpi/muster/rma"
)

func TestContextEndsACallAndRevokesTheWindow(t *testing.T) {
	type win = *rma.Win[int64]
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		last := must.Get(must.Get(world.Group())(t).Incl(2))(t)
		spin := func(w win, step func(win) error) error {
			err := w.Lock(rma.LockShared, 1, 0)
			for err == nil {
				err = step(w)
			}
			return err
		}
		// Rank 2 holds its own lock, and makes no call that these wait for.
		calls := []func(w win) error{
			func(w win) error { return w.Fence(0) },
			func(w win) error { return w.Lock(rma.LockShared, 2, 0) },
			func(w win) error { return w.LockAll(0) },
			func(w win) error { return w.Start(last, 0) },
			func(w win) error { return errors.Join(w.Post(last, 0), w.Wait()) },
			func(w win) error { return w.Free() },
			func(w win) error { return spin(w, func(w win) error { return w.Flush(1) }) },
			func(w win) error {
				return spin(w, func(w win) error { return must.Err(w.Rget(make([]int64, 1), 1, 0).Wait()) })
			},
		}
		const free = 5 // It succeeds, as after a death.
		for i, call := range calls {
			for _, patience := range []time.Duration{0, 3 * time.Millisecond} {
				w := must.Get(rma.Allocate[int64](world, 1))(t)
				if world.Rank() == 2 {
					must.Do(t, w.Lock(rma.LockExclusive, 2, 0))
				}
				must.Do(t, world.Barrier())
				ctx, cancel := context.WithTimeout(t.Context(), patience)
				var err error
				switch world.Rank() {
				case 0:
					err = call(w.WithContext(ctx))
					if i == free && err != nil || i != free && !errors.Is(err, context.DeadlineExceeded) {
						t.Errorf("call %d ended with %v", i, err)
					}
				case 1:
					must.Fail(t, w.Start(last, 0), mpi.ErrRevoked)
				case 2:
					for err == nil {
						err = w.Sync()
						time.Sleep(100 * time.Microsecond)
					}
					must.Fail(t, err, mpi.ErrRevoked)
				}
				cancel()
				if i != free || world.Rank() > 0 {
					must.Do(t, w.Free())
				}
			}
		}
	}, mpitest.Over(mpitest.Transports()...))
}

func TestConstructorTakesItsCommunicatorsContextAndDoesNotPassItOn(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		ctx, cancel := context.WithCancel(t.Context())
		c := must.Get(world.Dup())(t)
		w := must.Get(rma.CreateDynamic[int](c.WithContext(ctx)))(t)
		if first := must.Get(w.Attach(make([]int, 1)))(t); first == must.Get(w.WithContext(ctx).Attach(make([]int, 1)))(t) {
			t.Error("two handles gave out the same offset")
		}
		must.Do(t, world.Barrier())
		if world.Rank() == 0 {
			time.AfterFunc(time.Millisecond, cancel)
			if _, err := rma.Allocate[int](c.WithContext(ctx), 1); !errors.Is(err, context.Canceled) {
				t.Errorf("got %v", err)
			}
		}
		must.Do(t, w.Fence(0), w.Free())
		cancel()
	})
}

func TestCallThatAContextEndsLeavesNoTransferRunning(t *testing.T) {
	const size, stale = 8 << 20, 2
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		for _, puts := range []bool{false, true} {
			memory, buf := make([]byte, size+1), make([]byte, size)
			w := must.Get(rma.Create(world, memory))(t)
			must.Do(t, world.Barrier())
			if world.Rank() == 0 {
				must.Do(t, w.Lock(rma.LockShared, 1, 0))
				if puts {
					must.Do(t, w.Put(buf, 1, 1))
				} else {
					must.Do(t, w.Get(buf, 1, 1))
				}
				must.Get(w.Rget(make([]byte, 1), 1, 0).Wait())(t) // By now the long one has matched.
				if err := w.WithContext(ended).Unlock(1); !errors.Is(err, context.Canceled) {
					t.Errorf("got %v", err)
				}
				for i := size - 1; i >= 0; i -= 4096 {
					buf[i] = stale
				}
			}
			must.Do(t, world.Barrier(), w.Free())
			if slices.Contains(memory, stale) || world.Rank() == 0 && buf[size-1] != stale {
				t.Errorf("the buffer was used after the call had returned (a put: %v)", puts)
			}
		}
	}, mpitest.Over(mpitest.Transports()...))
}

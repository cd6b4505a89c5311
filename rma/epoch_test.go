package rma_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
	"github.com/muster-mpi/muster/rma"
)

func TestContendedLockKeepsWritersApartFromAllOthers(t *testing.T) {
	everywhere(t, 4, func(t *testing.T, world *mpi.Comm) {
		const rounds = 40
		eachFlavor(t, world, 2, func(w fixture[int64]) {
			pair, at := make([]int64, 2), w.start[0]
			for range rounds {
				must.Do(t, w.Lock(rma.LockExclusive, 0, 0), w.Get(pair, 0, at), w.Flush(0))
				pair[0]++
				must.Do(t, w.Put(pair[:1], 0, at), w.Flush(0), w.Put(pair[:1], 0, at+1), w.Unlock(0))
				must.Do(t, w.LockAll(0), w.Get(pair, 0, at), w.UnlockAll())
				wantEqual(t, pair[1:], pair[0])
			}
			must.Do(t, world.Barrier())
			if world.Rank() == 0 {
				wantEqual(t, w.local, 4*rounds, 4*rounds)
			}
		})
	})
}

func TestSharedLocksAreHeldTogether(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, world *mpi.Comm) {
		eachFlavor(t, world, 1, func(w fixture[int64]) {
			must.Do(t, w.Lock(rma.LockShared, 0, 0), world.Barrier(), w.Unlock(0))
		})
	})
}

func TestFlushAllDoesNotWaitForTheLockThatAnotherGoroutineSeeks(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm) {
		rank := world.Rank()
		eachFlavor(t, world, 1, func(w fixture[int64]) {
			must.Do(t, w.Lock(rma.LockExclusive, rank, 0), world.Barrier())
			if rank == 1 {
				must.Do(t, world.Barrier(), w.Unlock(1))
				return
			}
			locked := make(chan error, 2)
			for range 2 {
				go func() { locked <- w.Lock(rma.LockExclusive, 1, 0) }()
			}
			must.Fail(t, <-locked, mpi.ErrRMASync, "already locked") // So the other one is waiting.
			must.Do(t, w.FlushAll(), w.FlushLocalAll(), world.Barrier(), <-locked, w.Unlock(1), w.Unlock(0))
		})
	})
}

// The target calls nothing of MPI until the origin has made a file, which it does after its epoch has ended.
func TestPassiveTargetCompletesWhileTheTargetComputes(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm) {
		const n = 300_000
		folder := ""
		if world.Rank() == 0 {
			folder = t.TempDir()
			must.Do(t, mpi.Send(world, []byte(folder), 1, 0))
		} else {
			name, _, err := mpi.RecvAppend[byte](world, nil, 0, 0)
			must.Do(t, err)
			folder = string(name)
		}
		await := func(file string) {
			for deadline := time.Now().Add(time.Minute); must.Err(os.Stat(file)) != nil; {
				if time.Now().After(deadline) {
					t.Fatalf("%s did not appear", file)
				}
			}
		}
		eachFlavor(t, world, n, func(w fixture[int64]) {
			away, done := filepath.Join(folder, fmt.Sprint("away", w.Flavor())), filepath.Join(folder, fmt.Sprint("done", w.Flavor()))
			if world.Rank() == 1 {
				must.Do(t, os.WriteFile(away, nil, 0o600))
				await(done)
				return
			}
			await(away)
			got, at := make([]int64, n), w.start[1]
			must.Do(t, w.Lock(rma.LockExclusive, 1, 0), w.Put(ramp(n, 0), 1, at), w.Flush(1))
			must.Do(t, w.Accumulate(ramp(n, 0), 1, at, mpi.Max), w.Flush(1), w.Get(got, 1, at), w.Unlock(1))
			must.Do(t, os.WriteFile(done, nil, 0o600))
			wantEqual(t, got, ramp(n, 0)...)
		})
	})
}

// awaitOwn reads this rank's first element until another has raised it.
func awaitOwn(t *testing.T, world *mpi.Comm, w fixture[int64]) {
	t.Helper()
	me := world.Rank()
	for deadline := time.Now().Add(20 * time.Second); must.Get(w.FetchAndOp(0, me, w.start[me], rma.NoOp))(t) == 0; {
		must.Do(t, w.Sync())
		if time.Now().After(deadline) {
			t.Fatal("the access never arrived")
		}
	}
}

// Queue locks do this: a rank announces itself, and without a flush waits for the answer in its own memory.
func TestAccessArrivesWithoutAFlushWhileTheOriginSpins(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm) {
		eachFlavor(t, world, 1, func(w fixture[int64]) {
			other := 1 - world.Rank()
			must.Do(t, w.LockAll(rma.NoCheck))
			if world.Rank() == 1 {
				awaitOwn(t, world, w)
			}
			must.Do(t, w.Accumulate([]int64{1}, other, w.start[other], rma.Replace))
			awaitOwn(t, world, w)
			must.Do(t, w.UnlockAll())
		})
	})
}

func TestAccessArrivesWithoutAFlushWhileTheOriginComputes(t *testing.T) {
	arrived := make(chan struct{}, 1)
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		eachFlavor(t, world, 1, func(w fixture[int64]) {
			must.Do(t, w.LockAll(rma.NoCheck))
			if world.Rank() == 1 {
				awaitOwn(t, world, w)
				arrived <- struct{}{}
			} else {
				must.Do(t, w.Accumulate([]int64{1}, 1, w.start[1], rma.Replace))
				select {
				case <-arrived:
				case <-time.After(20 * time.Second):
					t.Fatal("the target saw nothing")
				}
			}
			must.Do(t, w.UnlockAll())
		})
	})
}

func TestStartWaitsForPostAndWaitForComplete(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, world *mpi.Comm) {
		rank := world.Rank()
		left, right := (rank+2)%3, (rank+1)%3
		eachFlavor(t, world, 1, func(w fixture[int]) {
			for round := range 20 {
				w.local[0] = 1000
				must.Do(t, w.Post(groupOf(t, world, left), 0), w.Start(groupOf(t, world, right), 0))
				must.Fail(t, w.Put([]int{1}, left, w.start[left]), mpi.ErrRMASync, "no epoch")
				must.Do(t, w.Accumulate([]int{round + rank}, right, w.start[right], mpi.Sum), w.Complete(), w.Wait())
				wantEqual(t, w.local, 1000+round+left)
			}
			must.Do(t, w.Post(groupOf(t, world, left), 0))
			if must.Get(w.Test())(t) {
				t.Fatal("the exposure ended before its origin started")
			}
			must.Do(t, world.Barrier(), w.Start(groupOf(t, world, right), rma.NoCheck), w.Complete())
			for !must.Get(w.Test())(t) {
				continue
			}
		})
	})
}

func TestAccessOutsideAnEpochTouchesNothing(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm) {
		rank, other := world.Rank(), 1-world.Rank()
		eachFlavor(t, world, 1, func(w fixture[int64]) {
			buf, at := []int64{5}, w.start[other]
			refused := func() {
				t.Helper()
				for _, err := range []error{
					w.Put(buf, other, at), w.Get(buf, other, at), w.Accumulate(buf, other, at, mpi.Sum),
					must.Err(w.Rput(buf, other, at).Wait()), must.Err(w.FetchAndOp(1, other, at, mpi.Sum)),
				} {
					must.Fail(t, err, mpi.ErrRMASync, fmt.Sprint("no epoch allows access to rank ", other))
				}
			}
			refused()
			must.Do(t, w.Fence(0), w.Fence(rma.NoSucceed))
			refused()
			must.Do(t, w.Fence(0), w.Lock(rma.LockShared, rank, 0))
			refused()
			must.Do(t, w.Unlock(rank), w.LockAll(0), w.UnlockAll())
			refused()
			must.Do(t, world.Barrier())
			wantEqual(t, append(buf, w.local...), 5, 0)
		})
	})
}

func TestEpochsOutOfOrderAreRefusedAndChangeNothing(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, world *mpi.Comm) {
		self := groupOf(t, world, 0)
		eachFlavor(t, world, 1, func(w fixture[int64]) {
			for _, err := range []error{w.Unlock(0), w.UnlockAll(), w.Flush(0), w.FlushAll(), w.Complete(), w.Wait()} {
				must.Fail(t, err, mpi.ErrRMASync, "rank 0: ")
			}
			noOther := func(phrase string) {
				t.Helper()
				for _, err := range []error{w.Lock(rma.LockShared, 0, 0), w.LockAll(0), w.Start(self, 0), w.Free()} {
					must.Fail(t, err, mpi.ErrRMASync, phrase)
				}
			}
			must.Do(t, w.Lock(rma.LockExclusive, 0, 0))
			noOther("locked")
			must.Fail(t, w.Fence(0), mpi.ErrRMASync, "rank 0 is locked")
			must.Do(t, w.Unlock(0), w.LockAll(0))
			noOther("UnlockAll")
			must.Fail(t, w.Unlock(0), mpi.ErrRMASync, "no Lock")
			must.Do(t, w.UnlockAll(), w.Post(self, 0), w.Start(self, 0))
			noOther("Complete")
			must.Fail(t, w.Post(self, 0), mpi.ErrRMASync, "Wait")
			must.Do(t, w.Complete(), w.Wait(), w.Fence(0), w.Put([]int64{1}, 0, w.start[0]))
			noOther("since the last Fence")
			must.Do(t, w.Fence(0), w.Lock(rma.LockShared, mpi.ProcNull, 0), w.Flush(mpi.ProcNull), w.Unlock(mpi.ProcNull))
			must.Fail(t, w.Fence(rma.NoCheck), mpi.ErrAssert, "assertion")
			must.Fail(t, w.Lock(0, 0, 0), mpi.ErrLocktype, "lock type")
			must.Fail(t, w.Post(nil, 0), mpi.ErrGroup, "nil")
		})
	})
}

// Rank 1 waits for the lock, so it would never join a shut-down that waited for it.
func TestShutDownReportsAnOpenEpochInsteadOfHanging(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm) {
		eachFlavor(t, world, 1, func(w fixture[int64]) {
			if world.Rank() == 1 {
				must.Do(t, world.Barrier(), w.Lock(rma.LockExclusive, 1, 0), w.Unlock(1))
				return
			}
			must.Do(t, w.Lock(rma.LockExclusive, 1, 0), world.Barrier())
			must.Fail(t, world.Session().Close(), mpi.ErrRMASync, "rank 0: Close: a window still has an epoch open: rank 1 is locked")
			must.Do(t, w.Unlock(1))
		})
		// A window that is only left unfreed holds nobody up.
		must.Do(t, must.Get(rma.Allocate[int64](world, 1))(t).Fence(0))
	})
}

// Repeated epochs of one kind take a fast path, which must see the others.
func TestRepeatedEpochsStillExcludeOtherKinds(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm) {
		w, other := must.Get(rma.Allocate[int64](world, 1))(t), 1-world.Rank()
		for range 2 {
			must.Do(t, w.Lock(rma.LockShared, other, 0), w.Unlock(other), w.Lock(rma.LockShared, other, 0))
			must.Fail(t, w.Lock(rma.LockShared, other, 0), mpi.ErrRMASync, "already locked")
			must.Fail(t, w.Fence(0), mpi.ErrRMASync, "is locked")
			must.Fail(t, w.LockAll(0), mpi.ErrRMASync, "is locked")
			must.Fail(t, w.Free(), mpi.ErrRMASync, "is locked")
			must.Do(t, w.Unlock(other), w.Lock(rma.LockShared, other, rma.NoCheck), w.Unlock(other))
			must.Fail(t, w.Unlock(other), mpi.ErrRMASync, "no Lock")

			must.Do(t, w.Lock(rma.LockShared, other, 0), w.Unlock(other), w.LockAll(0))
			must.Fail(t, w.Unlock(other), mpi.ErrRMASync, "no Lock")
			must.Do(t, w.UnlockAll(), w.Fence(0), w.Fence(0), w.Put([]int64{1}, other, 0))
			must.Fail(t, w.Lock(rma.LockShared, other, 0), mpi.ErrRMASync, "since the last Fence")
			must.Do(t, w.Fence(0), w.Fence(0), w.Post(groupOf(t, world), 0))
			must.Fail(t, w.Fence(0), mpi.ErrRMASync, "Post")
			must.Do(t, w.Wait(), w.Fence(0), w.Fence(rma.NoSucceed))
			must.Fail(t, w.Put([]int64{1}, other, 0), mpi.ErrRMASync, "no epoch")
		}
		must.Do(t, w.Lock(rma.LockShared, other, 0), w.Unlock(other), w.Free())
		must.Fail(t, w.Lock(rma.LockShared, other, 0), mpi.ErrWin, "freed")
	})
}

package rma_test

import (
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/testenv"
	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
	"github.com/muster-mpi/muster/rma"
)

func TestContendedCounterGivesOutEveryTicketOnce(t *testing.T) {
	everywhere(t, 4, func(t *testing.T, world *mpi.Comm) {
		const each = 150
		eachFlavor(t, world, 1, func(w fixture[int64]) {
			tickets, at := make([]int64, each), w.start[0]
			// Each way to add takes another path, and all must exclude each other.
			ways := []func(ticket []int64) error{
				func(ticket []int64) (err error) {
					ticket[0], err = w.FetchAndOp(1, 0, at, mpi.Sum)
					return err
				},
				func(ticket []int64) error { return w.GetAccumulate([]int64{1}, ticket, 0, at, mpi.Sum) },
				func(ticket []int64) error {
					for {
						old, err := w.CompareAndSwap(ticket[0]+1, ticket[0], 0, at)
						if err != nil || old == ticket[0] {
							return err
						}
						ticket[0] = old
					}
				},
			}
			must.Do(t, w.LockAll(0), world.Barrier())
			var takers sync.WaitGroup
			for first, way := range ways {
				takers.Go(func() {
					for i := first; i < each; i += len(ways) {
						if err := way(tickets[i : i+1]); err != nil {
							t.Error(err)
						}
					}
				})
			}
			takers.Wait()
			all := make([]int64, each*world.Size())
			must.Do(t, w.UnlockAll(), mpi.Allgather(world, tickets, all))
			slices.Sort(all)
			wantEqual(t, all, ramp(len(all), 0)...)
		})
	})
}

func addFromAllRanks[T mpi.Number](t *testing.T, world *mpi.Comm) {
	const n, rounds = 3000, 25
	eachFlavor(t, world, n, func(w fixture[T]) {
		ones := slices.Repeat([]T{1}, n)
		must.Do(t, w.Fence(0))
		for range rounds {
			must.Do(t, w.Accumulate(ones, 0, w.start[0], mpi.Sum))
		}
		must.Do(t, w.Fence(0))
		if world.Rank() == 0 {
			wantEqual(t, w.local, slices.Repeat([]T{4 * rounds}, n)...)
		}
	})
}

func TestAccumulatesOfEveryWidthLoseNoUpdate(t *testing.T) {
	everywhere(t, 4, func(t *testing.T, world *mpi.Comm) {
		addFromAllRanks[int8](t, world)
		addFromAllRanks[int32](t, world)
		addFromAllRanks[float32](t, world)
		addFromAllRanks[float64](t, world)
		addFromAllRanks[complex128](t, world)
	})
}

func TestPairIsUpdatedAndReadWhole(t *testing.T) {
	everywhere(t, 4, func(t *testing.T, world *mpi.Comm) {
		type pair = mpi.Loc[int16]
		const rounds = 100
		eachFlavor(t, world, 1, func(w fixture[pair]) {
			must.Do(t, w.LockAll(0))
			for round := range rounds {
				value := round*world.Size() + world.Rank()
				must.Do(t, w.Accumulate([]pair{{Value: int16(value), Index: -value}}, 0, w.start[0], mpi.MaxLoc))
				if got := must.Get(w.FetchAndOp(pair{}, 0, w.start[0], rma.NoOp))(t); got.Index != -int(got.Value) || int(got.Value) < value {
					t.Fatalf("read %v after offering %d", got, value)
				}
			}
			must.Do(t, w.UnlockAll(), world.Barrier())
			if world.Rank() == 0 {
				wantEqual(t, w.local, pair{Value: 4*rounds - 1, Index: 1 - 4*rounds})
			}
		})
	})
}

func TestAccumulatesOfOneOriginKeepTheirOrder(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm) {
		const n, rounds = 6000, 40
		other := 1 - world.Rank()
		eachFlavor(t, world, n, func(w fixture[int64]) {
			olds, want, last := make([]int64, rounds), make([]int64, rounds), w.start[other]+n-1
			must.Do(t, w.Lock(rma.LockShared, other, 0))
			for round := range rounds {
				must.Do(t, w.Accumulate(ramp(n, round), other, w.start[other], rma.Replace))
				must.Do(t, w.Accumulate([]int64{2}, other, last, mpi.Prod))
				must.Do(t, w.GetAccumulate(nil, olds[round:round+1], other, last, rma.NoOp))
				want[round] = int64(2 * (round + n - 1))
			}
			must.Do(t, w.Unlock(other))
			wantEqual(t, olds, want...)
		})
	})
}

func TestWarmAccessesDoNotAllocate(t *testing.T) {
	if testenv.Race {
		t.Skip("the race detector makes pools drop items")
	}
	everywhere(t, 1, func(t *testing.T, world *mpi.Comm) {
		eachFlavor(t, world, 2, func(w fixture[int64]) {
			buf, at := ramp(2, 0), w.start[0]
			must.Do(t, w.LockAll(0))
			allocations := testing.AllocsPerRun(200, func() {
				must.Do(t, w.Put(buf, 0, at), w.Flush(0), w.Get(buf, 0, at), w.Flush(0), must.Err(w.FetchAndOp(1, 0, at, mpi.Sum)))
			})
			must.Do(t, w.UnlockAll())
			if allocations > 0 {
				t.Errorf("%v allocations in each round", allocations)
			}
		})
	})
}

// Bulk updates use plain loads and stores under a lock, and single ones use atomic instructions.
func TestBulkAccumulatesAndSingleAtomicsExcludeEachOther(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, world *mpi.Comm) {
		const n, turn = 8, 100 * time.Millisecond
		w := must.Get(rma.Allocate[int64](world, n))(t)
		ones, old, added := slices.Repeat([]int64{1}, n), make([]int64, n), make([]int64, n)
		must.Do(t, w.LockAll(0), world.Barrier())
		for step, start := 0, time.Now(); step%64 != 0 || time.Since(start) < turn; step++ {
			at, count := step/2%n, 1
			var err error
			switch way := world.Rank()*2 + step%2; way {
			case 0:
				at, count, err = 0, n, w.Accumulate(ones, 0, 0, mpi.Sum)
			case 1:
				at, count, err = 0, n, w.GetAccumulate(ones, old, 0, 0, mpi.Sum)
			case 2, 4:
				_, err = w.FetchAndOp(1, 0, at, mpi.Sum)
			case 3:
				err = w.Accumulate(ones[:1], 0, at, mpi.Sum)
			default:
				seen := must.Get(w.FetchAndOp(0, 0, at, rma.NoOp))(t)
				if must.Get(w.CompareAndSwap(seen+1, seen, 0, at))(t) != seen {
					count = 0
				}
			}
			if err != nil {
				t.Fatal(err)
			}
			for i := range count {
				added[at+i]++
			}
		}
		must.Do(t, w.UnlockAll(), mpi.Allreduce(world, added, added, mpi.Sum))
		if world.Rank() == 0 {
			wantEqual(t, w.Local(), added...)
		}
		must.Do(t, w.Free())
	})
}

func TestLongFetchingAccumulateMayReturnItsResultInItsOperands(t *testing.T) {
	mpitest.Run(t, 1, func(t *testing.T, world *mpi.Comm) {
		const n = 20_000 // more than is updated in one hold of the lock
		w := must.Get(rma.Allocate[int64](world, n))(t)
		values, old := ramp(n, 5), make([]int64, n)
		must.Do(t, w.LockAll(0), w.Accumulate(ramp(n, 1), 0, 0, mpi.Sum), w.GetAccumulate(ramp(n, 2), old, 0, 0, mpi.Max))
		must.Do(t, w.GetAccumulate(values, values, 0, 0, rma.Replace), w.UnlockAll())
		wantEqual(t, old, ramp(n, 1)...)
		wantEqual(t, values, ramp(n, 2)...)
		wantEqual(t, w.Local(), ramp(n, 5)...)
	})
}

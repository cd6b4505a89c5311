package rma_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/rma"
)

func TestDataOfEverySizeArrivesWhole(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm) {
		const most = 150_000
		rank, other := world.Rank(), 1-world.Rank()
		eachFlavor(t, world, most+1, func(w fixture[int64]) {
			for _, n := range []int{0, 1, 3, 600, 2040, 4095, 4096, most} {
				clear(w.local)
				got, old, at := make([]int64, n), make([]int64, n), w.start[other]+1
				must.Do(t, w.Fence(rma.NoPrecede), w.Put(ramp(n, rank), other, at), w.Fence(0))
				wantEqual(t, w.local, slices.Concat([]int64{0}, ramp(n, other), make([]int64, most-n))...)
				must.Do(t, w.Fence(0), w.GetAccumulate(slices.Repeat([]int64{5}, n), old, other, at, mpi.Sum), w.Fence(0))
				must.Do(t, w.Get(got, other, at), w.Fence(rma.NoSucceed))
				wantEqual(t, old, ramp(n, rank)...)
				wantEqual(t, got, ramp(n, rank+5)...)
			}
		})
	})
}

// A layout is a datatype and the elements that it picks, in order.
type layout struct {
	datatype *mpi.Datatype
	picks    []int
}

// randomLayout picks n of 4n elements, relative to the middle: at a stride, or in shuffled blocks of any length.
func randomLayout(random *rand.Rand, n int) (l layout) {
	var lengths, displs []int
	stride := random.IntN(4)
	for at, left := -2*n, n; left > 0; {
		length, gap := 1, stride
		if stride == 3 {
			length, gap = 1+random.IntN(min(left, 5)), random.IntN(3)
		}
		lengths, displs = append(lengths, length), append(displs, at)
		at, left = at+length+gap, left-length
	}
	if stride == 3 {
		random.Shuffle(len(displs), func(i, j int) {
			lengths[i], lengths[j], displs[i], displs[j] = lengths[j], lengths[i], displs[j], displs[i]
		})
	}
	for i, displ := range displs {
		for j := range lengths[i] {
			l.picks = append(l.picks, displ+j)
		}
	}
	l.datatype = mpi.TypeOf[int64]().Indexed(lengths, displs)
	return l
}

func TestDerivedTypesOnEverySideAgreeWithAModel(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm) {
		const most, middle = 5000, 10000
		eachFlavor(t, world, 4*most, func(w fixture[int64]) {
			random, target := rand.New(rand.NewPCG(7, uint64(world.Rank()))), 1-world.Rank()
			model, seen, at := make([]int64, 4*most), make([]int64, 4*most), w.start[target]+middle
			must.Do(t, w.Lock(rma.LockExclusive, target, 0))
			for round := range 24 {
				n := 1 + random.IntN([]int{9, most}[round/4%2])
				here, there, back := randomLayout(random, n), randomLayout(random, n), randomLayout(random, n)
				src, result, want := ramp(4*most, round), make([]int64, 4*most), make([]int64, 4*most)
				opts := []rma.Option{rma.OriginAs(here.datatype, 1), rma.OriginAt(middle), rma.TargetAs(there.datatype, 1)}
				for i := range n {
					origin, cell := middle+here.picks[i], &model[middle+there.picks[i]]
					switch round % 4 {
					case 0:
						*cell = src[origin]
					case 1:
						want[origin] = *cell
					case 2:
						*cell += src[origin]
					case 3:
						want[middle+back.picks[i]], *cell = *cell, *cell^src[origin]
					}
				}
				switch round % 4 {
				case 0:
					must.Do(t, w.Put(src, target, at, opts...))
				case 1:
					must.Do(t, w.Get(result, target, at, opts...))
				case 2:
					must.Do(t, w.Accumulate(src, target, at, mpi.Sum, opts...))
				case 3:
					opts = append(opts, rma.ResultAs(back.datatype, 1), rma.ResultAt(middle))
					must.Do(t, w.GetAccumulate(src, result, target, at, mpi.BitXor, opts...))
				}
				must.Do(t, w.Flush(target), w.Get(seen, target, w.start[target]), w.FlushLocal(target))
				wantEqual(t, result, want...)
				wantEqual(t, seen, model...)
			}
			must.Do(t, w.Unlock(target))
		})
	})
}

func TestRequestsCompleteTogetherWithMessages(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm) {
		const n = 10_000
		other := 1 - world.Rank()
		eachFlavor(t, world, n, func(w fixture[int64]) {
			src, old, got, note, at := ramp(n, 1), make([]int64, 2), make([]int64, n), []int{0}, w.start[other]
			must.Do(t, w.LockAll(0), must.Err(w.Rput(src, other, at).Wait()))
			clear(src)
			must.Do(t, w.FlushAll())
			must.Do(t, mpi.WaitAll(
				w.Raccumulate([]int64{10, 20}, other, at, mpi.Sum),
				w.RgetAccumulate([]int64{1, 2}, old, other, at, rma.Replace),
				w.Rget(got, mpi.ProcNull, 0),
				mpi.Irecv(world, note, other, 0), mpi.Isend(world, []int{9}, other, 0)))
			wantEqual(t, old, 11, 22)
			wantEqual(t, note, 9)
			r := w.Rget(got, other, at)
			must.Fail(t, r.Cancel(), mpi.ErrRequest, "cannot be cancelled")
			must.Do(t, must.Err(r.Wait()))
			wantEqual(t, got, ramp(n, 1)...)
			must.Do(t, w.FlushLocalAll(), w.UnlockAll())
		})
	})
}

func TestAccessOutsideTheWindowTouchesNothing(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm) {
		const n = 20_000
		eachFlavor(t, world, n, func(w fixture[int64]) {
			ones, everyOther := slices.Repeat([]int64{1}, n), rma.TargetAs(mpi.TypeOf[int64]().Vector(n/2, 1, 2), 1)
			must.Do(t, w.LockAll(0))
			for target, start := range w.start {
				for _, access := range []func() error{
					func() error { return w.Put(ones[:1], target, start-1) },
					func() error { return w.Put(ones[:1], target, 1<<61+start) },
					func() error { return w.Put(ones[:2], target, start+n-1) },
					func() error { return w.Put(ones, target, start+1) },
					func() error { return w.Put(ones[:n/2], target, start+2, everyOther) },
					func() error { return w.Accumulate(ones, target, start+1, mpi.Sum) },
					func() error { return w.Get(ones[:2], target, start+n-1) },
					func() error { return w.Get(ones, target, start+1) },
					func() error { return must.Err(w.Rget(ones[:1], target, start+n).Wait()) },
					func() error { return must.Err(w.FetchAndOp(1, target, start+n, mpi.Sum)) },
					func() error { return must.Err(w.CompareAndSwap(1, 0, target, start+n)) },
				} {
					// Only the target knows the bounds of a dynamic window, so there the flush may be the one to tell.
					err := access()
					if err == nil && w.Flavor() == rma.FlavorDynamic {
						err = w.Flush(target)
					}
					must.Fail(t, err, mpi.ErrRMARange, "rank")
					must.Do(t, w.Flush(target))
				}
			}
			must.Do(t, w.UnlockAll(), world.Barrier())
			wantEqual(t, w.local, make([]int64, n)...)
			wantEqual(t, ones, slices.Repeat([]int64{1}, n)...)
		})
	})
}

func TestBadAccessLeavesTheOthersOfItsBatchAlone(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm) {
		w, other := must.Get(rma.CreateDynamic[int64](world))(t), 1-world.Rank()
		kept, gone := must.Get(w.Attach(ramp(2, 7)))(t), must.Get(w.Attach(ramp(2, 1)))(t)
		must.Do(t, w.Detach(gone), w.Fence(0))
		must.Fail(t, w.Detach(gone), mpi.ErrBase, "no attached memory")
		must.Fail(t, w.Detach(kept+1<<61), mpi.ErrBase, "no attached memory")
		got := []int64{-1, -1, -1}
		must.Do(t, w.Get(got[:1], other, kept), w.Get(got[1:2], other, gone), w.Get(got[2:], other, kept+1))
		must.Fail(t, w.Fence(0), mpi.ErrRMARange, "outside the memory")
		wantEqual(t, got, 7, -1, 8)
		must.Do(t, w.Free())
	})
}

func TestBadArgumentsOfAnAccessAreNamed(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, world *mpi.Comm) {
		eachFlavor(t, world, 4, func(w fixture[float64]) {
			two, doubles, at := []float64{1, 2}, mpi.TypeOf[float64](), w.start[0]
			must.Do(t, w.Fence(0), w.Put(two, mpi.ProcNull, 99))
			must.Fail(t, w.Put(two, 1, at), mpi.ErrRank, "no rank 1")
			must.Fail(t, w.Put(two, 0, at, rma.TargetAs(doubles, 1)), mpi.ErrTruncate, "do not fit")
			must.Fail(t, w.Get(two, 0, at, rma.TargetAs(doubles, 3)), mpi.ErrTruncate, "do not fit")
			must.Fail(t, w.Put(two, 0, at, rma.TargetAs(mpi.TypeOf[int32](), 4)), mpi.ErrType, "does not fit")
			must.Fail(t, w.Put(two, 0, at, rma.TargetAs(nil, 1)), mpi.ErrType, "nil")
			must.Fail(t, w.Put(two, 0, at, rma.OriginAs(doubles, 3)), mpi.ErrBuffer, "outside the slice")
			must.Fail(t, w.Put(two, 0, at, rma.ResultAt(1)), mpi.ErrArg, "option")
			must.Fail(t, w.Accumulate(two, 0, at, nil), mpi.ErrOp, "null")
			must.Fail(t, w.Accumulate(two, 0, at, rma.NoOp), mpi.ErrOp, "calls that fetch")
			must.Fail(t, w.Accumulate(two, 0, at, mpi.NewOp(func(_, _ []float64) {}, true)), mpi.ErrOp, "predefined")
			must.Fail(t, must.Err(w.CompareAndSwap(1, 0, 0, at)), mpi.ErrType, "integer")
			must.Do(t, w.Fence(0))
			wantEqual(t, w.local, 0, 0, 0, 0)
		})
	})
}

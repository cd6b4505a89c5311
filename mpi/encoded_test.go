package mpi_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/internal/testenv"
	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

type account struct {
	Owner   string
	balance int
	Limit   *int
	History []float64
	Updates chan int
}

func TestEncodedValueArrivesWholeOrTheErrorNamesTheField(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm) {
		sent := account{"a", 7, new(0), []float64{}, nil}
		if world.Rank() == 0 {
			must.Fail(t, mpi.SendEncoded(world, account{Updates: make(chan int)}, 1, 0), mpi.ErrType, "SendEncoded", "field Updates")
			must.Do(t, mpi.SendEncoded(world, sent, 1, 0))
			must.Do(t, mpi.SendEncoded(world, sent, 1, 0))
			return
		}
		wantEncoded(t, world, 0, 0, sent)
		must.Fail(t, valueFailure(mpi.RecvEncoded[struct{ Owner string }](world, 0, 0)), mpi.ErrType, "RecvEncoded", "field balance")
	})
}

func TestEncodedBroadcastOfLongSlicesLeavesNoRankBehind(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, world *mpi.Comm) {
		sent := [][]byte{noise(300_000, 1), noise(5, 2), noise(400_000, 3)}
		if world.Rank() == 1 { // The others go on although this one cannot decode.
			must.Fail(t, must.Err(mpi.BcastEncoded(world, "", 0)), mpi.ErrType, "not an encoded string")
		} else if got := must.Get(mpi.BcastEncoded(world, sent[:3-world.Rank()], 0))(t); !slices.EqualFunc(got, sent, slices.Equal) {
			t.Error("the slices differ")
		}
		unfit := account{History: make([]float64, 100_000), Updates: make(chan int)}
		must.Fail(t, must.Err(mpi.BcastEncoded(world, unfit, 2)), mpi.ErrType, "field Updates")
	})
}

func TestShortStringTravelsWithFewAllocations(t *testing.T) {
	if testenv.Race {
		t.Skip("under the race detector a receive allocates a copy, and pools drop items")
	}
	everywhere(t, 1, func(t *testing.T, world *mpi.Comm) {
		allocations := testing.AllocsPerRun(1000, func() {
			must.Do(t, mpi.SendEncoded(world, "hello", 0, 0))
			must.Do(t, valueFailure(mpi.RecvEncoded[string](world, 0, 0)))
		})
		if allocations > 4 {
			t.Errorf("%v allocations", allocations)
		}
	})
}

func concat(a, b string) string { return a + b }

func TestEncodedCollectivesKeepTheOrderOfRanks(t *testing.T) {
	body := func(t *testing.T, world *mpi.Comm) {
		const letters = "abcdefg"
		size, rank := world.Size(), world.Rank()
		own, all := letters[rank:rank+1], strings.Split(letters[:size], "")
		must.Same(t, "AllgatherEncoded", must.Get(mpi.AllgatherEncoded(world, own))(t), all)
		must.Same(t, "AllreduceEncoded", []string{must.Get(mpi.AllreduceEncoded(world, own, concat))(t)}, []string{letters[:size]})
		var outgoing, incoming []string
		for _, theirs := range all {
			outgoing, incoming = append(outgoing, own+theirs), append(incoming, theirs+own)
		}
		must.Same(t, "AlltoallEncoded", must.Get(mpi.AlltoallEncoded(world, outgoing))(t), incoming)
		for root := range size {
			var atRoot []string
			if rank == root {
				atRoot = all
			}
			must.Same(t, "GatherEncoded", must.Get(mpi.GatherEncoded(world, own, root))(t), atRoot)
			got := []string{must.Get(mpi.ScatterEncoded(world, atRoot, root))(t), must.Get(mpi.ReduceEncoded(world, own, concat, root))(t)}
			must.Same(t, "ScatterEncoded and ReduceEncoded", got, []string{own, strings.Join(atRoot, "")})
		}
	}
	for size := 1; size <= 7; size++ {
		mpitest.Run(t, size, body)
	}
	everywhere(t, 3, body, mpitest.Check())
}

func TestEncodedCollectivesJoinTheSidesOfAnIntercommunicator(t *testing.T) {
	mpitest.Run(t, 5, func(t *testing.T, world *mpi.Comm) {
		side, own := world.Rank()%2, "abcde"[world.Rank():][:1]
		inter := must.Get(must.Get(world.Split(side, 0))(t).IntercommCreate(0, world, 1-side, 0))(t)
		root := []int{mpi.Root, 0, mpi.ProcNull, 0, mpi.ProcNull}[world.Rank()]
		got := []string{
			must.Get(mpi.AllreduceEncoded(inter, own, concat))(t), must.Get(mpi.ReduceEncoded(inter, own, concat, root))(t),
			must.Get(mpi.ScatterEncoded(inter, []string{"x", "y"}, root))(t),
		}
		want := [][]string{{"bd", "bd", ""}, {"ace", "", "x"}, {"bd", "", ""}, {"ace", "", "y"}, {"bd", "", ""}}
		must.Same(t, "results", got, want[world.Rank()])
	})
}

func TestOneRanksFailureToEncodeFailsEveryRank(t *testing.T) {
	type link struct{ Next *link }
	everywhere(t, 4, func(t *testing.T, world *mpi.Comm) {
		for culprit := range world.Size() {
			v := &link{}
			if world.Rank() == culprit {
				v.Next = v
			}
			values := []*link{{}, v, {}, {}}
			worse := func(a, b *link) *link { return cmp.Or(a.Next, b) }
			for _, err := range []error{
				must.Err(mpi.GatherEncoded(world, v, 1)), must.Err(mpi.AllgatherEncoded(world, v)),
				must.Err(mpi.ScatterEncoded(world, values, culprit)), must.Err(mpi.AlltoallEncoded(world, values)),
				must.Err(mpi.ReduceEncoded(world, v, worse, 1)), must.Err(mpi.AllreduceEncoded(world, v, worse)),
			} {
				must.Fail(t, err, mpi.ErrType, "Encoded", "contains itself")
			}
		}
		must.Fail(t, must.Err(mpi.AlltoallEncoded(world, make([]string, min(4, world.Rank()+3)))), mpi.ErrCount, "3 values for 4 ranks")
		must.Fail(t, must.Err(mpi.ReduceEncoded(world, "", concat, world.Rank()/2)), mpi.ErrNotSame)
		must.Fail(t, must.Err(mpi.ReduceEncoded(world, "", concat, 4)), mpi.ErrRoot)
		must.Fail(t, must.Err(mpi.AllreduceEncoded(world, "", nil)), mpi.ErrOp, "merge is nil")
		must.Fail(t, must.Err(mpi.AllreduceEncoded(nil, "", concat)), mpi.ErrComm)
		must.Fail(t, must.Err(mpi.GatherEncoded(nil, "", 0)), mpi.ErrComm)
		must.Fail(t, must.Err(mpi.IsendEncoded(world, make(chan int), 0, 0).Wait()), mpi.ErrType, "IsendEncoded")
	})
}

func TestLargeEncodedValuesDoNotWaitForEachOther(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, world *mpi.Comm) {
		text := func(from, to int) string { return string(noise(1<<20+from, byte(3*from+to))) }
		rank := world.Rank()
		got := must.Get(mpi.AlltoallEncoded(world, []string{text(rank, 0), text(rank, 1), text(rank, 2)}))(t)
		if !slices.Equal(got, []string{text(0, rank), text(1, rank), text(2, rank)}) {
			t.Error("AlltoallEncoded mixed the values up")
		}
		if must.Get(mpi.AllreduceEncoded(world, text(rank, 0), concat))(t) != text(0, 0)+text(1, 0)+text(2, 0) {
			t.Error("AllreduceEncoded mixed the values up")
		}
		sent := []byte(text(rank, 0))
		r := mpi.IsendEncoded(world, sent, (rank+1)%3, 0)
		clear(sent) // The request has its own copy.
		wantEncoded(t, world, (rank+2)%3, 0, []byte(text((rank+2)%3, 0)))
		must.Get(r.Wait())(t)
	})
}

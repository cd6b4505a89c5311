package mpi_test

import (
	"slices"
	"testing"

	"github.com/muster-mpi/muster/internal/testenv"
	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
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

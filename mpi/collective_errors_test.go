package mpi_test

import (
	"math"
	"testing"

	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

func TestBadCollectiveArgumentIsNamedAndLeavesTheCommunicatorUsable(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		a, b, ones := make([]int, 4), make([]int, 4), []int{1, 1}
		good, ints := parts{b, ones, nil}, []*mpi.Datatype{mpi.TypeOf[int](), mpi.TypeOf[int]()}
		must.Do(t, mpi.Allreduce(c, a[:2], b[:2], mpi.Sum)) // A call that is remembered is still checked.
		// Only one rank makes the mistakes.
		if c.Rank() == 0 {
			must.Fail(t, mpi.Allreduce(c, a[:2], a[1:3], mpi.Sum), mpi.ErrBuffer, "rank 0: Allreduce", "send and recv overlap")
			must.Fail(t, mpi.Allreduce(c, a[:2], a[:3], mpi.Sum), mpi.ErrCount, "16 bytes in send and 24 in recv")
			must.Fail(t, mpi.Allreduce(c, a, b, nil), mpi.ErrOp)
			must.Fail(t, mpi.Allreduce(nil, a, b, mpi.Sum), mpi.ErrComm)
			must.Fail(t, mpi.Bcast(c, a, 2), mpi.ErrRoot, "root 2")
			must.Fail(t, mpi.Bcast(c, []string{""}, 0), mpi.ErrType, "pointers")
			must.Fail(t, must.Err(mpi.BcastValue(c, "", 0)), mpi.ErrType, "pointers")
			must.Fail(t, must.Err(mpi.ReduceInit(c, a, b, mpi.Sum, mpi.Root)), mpi.ErrRoot, "ReduceInit")
			must.Fail(t, second(mpi.Igather(c, a[:1], b[:3], 0).Wait()), mpi.ErrCount, "Igather", "recv has 3 elements")
			must.Fail(t, mpi.Gather(c, a[:1], b, 0), mpi.ErrCount, "8 bytes in send and 16 in recv")
			must.Fail(t, mpi.Scatter(c, a, nil, 0), mpi.ErrCount, "16 bytes in send and 0 in recv")
			must.Fail(t, mpi.Allgather(c, a[1:3], a), mpi.ErrBuffer, "overlap")
			must.Fail(t, mpi.Allgather(c, a[:3], a), mpi.ErrCount, "24 bytes in send")
			must.Fail(t, mpi.ReduceScatter(c, a, b[:1], ones, mpi.Sum), mpi.ErrCount, "add up to 2")
			must.Fail(t, mpi.NeighborAllgather(c, a, b), mpi.ErrTopology)

			must.Fail(t, mpi.Alltoallv(c, parts{a, ones[:1], nil}, good), mpi.ErrCount, "send has 1 counts for 2 peers")
			must.Fail(t, mpi.Alltoallv(c, parts{a, ones, ones[:1]}, good), mpi.ErrArg, "send has 1 displacements")
			must.Fail(t, mpi.Alltoallv(c, parts{a, []int{1, -1}, nil}, good), mpi.ErrCount, "negative count -1 for peer 1")
			must.Fail(t, mpi.Alltoallv(c, parts{a, []int{1, math.MaxInt}, nil}, good), mpi.ErrCount, "overflow")
			must.Fail(t, mpi.Alltoallv(c, parts{b, ones, []int{1, 2}}, good), mpi.ErrBuffer, "send and recv overlap")
			must.Fail(t, mpi.Alltoallv(c, good, parts{a, ones, ones}), mpi.ErrBuffer, "blocks of recv overlap")
			for _, displ := range []int{-1, 4, math.MaxInt, math.MinInt} {
				outside := []int{0, displ}
				must.Fail(t, mpi.Alltoallv(c, good, parts{a, ones, outside}), mpi.ErrBuffer, "blocks of recv reach")
				must.Fail(t, mpi.Alltoallw(c, typedParts{a, ones, outside, ints}, typedParts{}), mpi.ErrBuffer, "send, for peer 1")
				if mpi.Alltoallv(c, good, parts{a, ones, outside}, mpi.As(ints[0], 1)) == nil {
					t.Errorf("displacement %d was accepted", displ)
				}
			}
			must.Fail(t, mpi.Alltoallv(c, good, parts{a, ones, nil}, mpi.RecvAs(nil, 2)), mpi.ErrType, "recv")
			must.Fail(t, mpi.Alltoallw(c, typedParts{Data: a}, typedParts{a, ones, nil, ints}), mpi.ErrArg, "recv needs")
			_, _, err := mpi.AlltoallvAppend(c, parts{a, []int{1, 4}, nil}, nil)
			must.Fail(t, err, mpi.ErrBuffer, "AlltoallvAppend", "blocks of send reach")
		}
		wantSame(t, "the next collective", must.Get(mpi.AllreduceValue(c, 1, mpi.Sum))(t), 2)
	})
}

func TestRanksThatDisagreeGetAnErrorAndCanGoOn(t *testing.T) {
	everywhere(t, 5, func(t *testing.T, c *mpi.Comm) {
		must.Do(t, c.Barrier())
		odd := c.Rank() == 3
		ints := func(usual, atOdd int) []int { return make([]int, map[bool]int{false: usual, true: atOdd}[odd]) }
		check := func(err error, phrases ...string) {
			t.Helper()
			must.Fail(t, err, mpi.ErrNotSame, phrases...)
			wantSame(t, "the next collective", must.Get(mpi.AllreduceValue(c, 1, mpi.Sum))(t), 5)
		}
		check(mpi.Allreduce(c, ints(1, 2), ints(1, 2), mpi.Sum), "Allreduce with 8 bytes", "Allreduce with 16 bytes")
		check(second(mpi.Iallgather(c, ints(50_000, 60_000), ints(250_000, 300_000)).Wait()), "with 400000 bytes")
		if odd {
			check(c.Barrier(), "Barrier", "Alltoall")
		} else {
			check(mpi.Alltoall(c, ints(500_000, 0), ints(500_000, 0)), "Barrier", "Alltoall")
		}

		p := must.Get(mpi.AllreduceInit(c, ints(1, 0), ints(1, 0), mpi.Sum))(t)
		check(second(p.Start().Wait()), "with 0 bytes")
		check(second(p.Start().Wait()), "with 0 bytes")
	})
}

func TestReceiverNamesAnotherRootOrCount(t *testing.T) {
	everywhere(t, 4, func(t *testing.T, c *mpi.Comm) {
		must.Do(t, c.Barrier())
		// Rank 3 has the same parent under both roots. The others may finish before they hear of a mistake.
		err := mpi.Bcast(c, []int{1}, []int{0, 0, 0, 2}[c.Rank()])
		if c.Rank() == 3 {
			must.Fail(t, err, mpi.ErrNotSame, "rank 2 called Bcast with root 0 and 8 bytes where Bcast with root 2 and 8 bytes")
		}
		err = mpi.Gatherv(c, make([]int, 1-c.Rank()/3), parts{make([]int, 4), []int{1, 1, 1, 1}, nil}, 0)
		if c.Rank() == 0 {
			must.Fail(t, err, mpi.ErrNotSame, "rank 3 called Gatherv with root 0 and 0 bytes")
		}
	})
}

func TestSecondCollectiveEnteredAtOnceIsRefused(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, c *mpi.Comm) {
		must.Do(t, c.Barrier())
		if c.Rank() == 1 {
			wantOne(t, c, 1, 0, 0)
			must.Do(t, c.Barrier())
			return
		}
		results := make(chan error)
		for range 2 {
			go func() { results <- c.Barrier() }()
		}
		must.Fail(t, <-results, mpi.ErrOther, "another goroutine")
		must.Fail(t, second(c.Ibarrier().Wait()), mpi.ErrOther, "another goroutine")
		sendOne(t, c, 1, 1, 0)
		must.Do(t, <-results)
	})
}

func TestRanksThatDisagreeOnCountsWithOneSumGetAnError(t *testing.T) {
	mpitest.Run(t, 4, func(t *testing.T, c *mpi.Comm) {
		counts := []int{1, 1, 2, 1}
		if c.Rank() == 0 {
			counts = []int{1, 1, 1, 2}
		}
		own, all := make([]int, counts[c.Rank()]), make([]int, 5)
		must.Fail(t, mpi.ReduceScatter(c, all, own, counts, mpi.Sum), mpi.ErrNotSame, "ReduceScatter with other counts")
		// A rank may have all its blocks before it hears of the mistake, but not rank 0.
		if err := mpi.Allgatherv(c, own, parts{all, counts, nil}); c.Rank() == 0 {
			must.Fail(t, err, mpi.ErrNotSame, "Allgatherv with other counts")
		}
	})
}

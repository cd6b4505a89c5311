package mpi_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

func TestValueFormsReturnTheResult(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, c *mpi.Comm) {
		type padded struct {
			A byte
			B float64
		}
		if got := must.Get(mpi.BcastValue(c, padded{byte(c.Rank()), 1.5}, 2))(t); got != (padded{2, 1.5}) {
			t.Errorf("BcastValue gave %v", got)
		}
		if got := must.Get(mpi.AllreduceValue(c, c.Rank()+1, mpi.Sum))(t); got != 6 {
			t.Errorf("AllreduceValue gave %d", got)
		}
		mine := mpi.Loc[float32]{Value: float32(c.Rank() % 2), Index: c.Rank()}
		if got := must.Get(mpi.AllreduceValue(c, mine, mpi.MaxLoc))(t); got != (mpi.Loc[float32]{Value: 1, Index: 1}) {
			t.Errorf("MaxLoc gave %v", got)
		}
	})
}

func TestAppendFormsExchangeTheCounts(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, c *mpi.Comm) {
		rank := c.Rank()
		mine := slices.Repeat([]int{rank}, rank)

		got, counts, err := mpi.AllgathervAppend(c, mine, []int{9})
		must.Do(t, err)
		wantSame(t, "AllgathervAppend", append(got, counts...), []int{9, 1, 2, 2, 0, 1, 2})

		got, counts, err = mpi.GathervAppend(c, mine, []int{9}, 1)
		must.Do(t, err)
		wantSame(t, "GathervAppend", append(got, counts...), [][]int{{9}, {9, 1, 2, 2, 0, 1, 2}, {9}}[rank])

		parts := mpi.Parts[int]{Data: []int{10 * rank, 10*rank + 1, 10*rank + 2}, Counts: []int{2, 0, 1}}
		got = must.Get(mpi.ScattervAppend(c, parts, []int{9}, 2))(t)
		wantSame(t, "ScattervAppend", got, [][]int{{9, 20, 21}, {9}, {9, 22}}[rank])

		got, counts, err = mpi.AlltoallvAppend(c, parts, nil)
		must.Do(t, err)
		wantSame(t, "AlltoallvAppend", append(got, counts...),
			[][]int{{0, 1, 10, 11, 20, 21, 2, 2, 2}, {0, 0, 0}, {2, 12, 22, 1, 1, 1}}[rank])
	})
}

// tens returns n numbers that tell their rank and place.
func tens(rank, n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = 10*rank + i
	}
	return numbers
}

func TestInPlaceIsFoundFromTheSlices(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, c *mpi.Comm) {
		rank := c.Rank()
		// The second time, small calls are served from the schedules of the first.
		check := func(what string, call func(buf []int) error, want ...[]int) {
			for range 2 {
				buf := tens(rank, 3)
				must.Do(t, call(buf))
				wantSame(t, what, buf, want[rank%len(want)])
			}
		}
		own := func(buf []int) []int { return buf[rank:][:1] }
		check("Allreduce", func(b []int) error { return mpi.Allreduce(c, b, b, mpi.Sum) }, []int{30, 33, 36})
		check("Reduce", func(b []int) error { return mpi.Reduce(c, b, b, mpi.Sum, 1) }, tens(0, 3), []int{30, 33, 36}, tens(2, 3))
		check("Scan", func(b []int) error { return mpi.Scan(c, b, b, mpi.Sum) }, tens(0, 3), []int{10, 12, 14}, []int{30, 33, 36})
		check("Exscan", func(b []int) error { return mpi.Exscan(c, b, b, mpi.Sum) }, tens(0, 3), tens(0, 3), []int{10, 12, 14})
		check("Allgather of all", func(b []int) error { return mpi.Allgather(c, b, b) }, []int{0, 11, 22})
		check("Allgather of own", func(b []int) error { return mpi.Allgather(c, own(b), b) }, []int{0, 11, 22})
		check("Allgather of first", func(b []int) error { return mpi.Allgather(c, b[:1], b) }, []int{0, 10, 20})
		check("Gather", func(b []int) error { return mpi.Gather(c, own(b), b, 2) }, tens(0, 3), tens(1, 3), []int{0, 11, 22})
		check("Scatter to own", func(b []int) error { return mpi.Scatter(c, b, own(b), 1) }, []int{10, 1, 2}, tens(1, 3), []int{20, 21, 12})
		check("Scatter to first", func(b []int) error { return mpi.Scatter(c, b, b[:1], 1) },
			[]int{10, 1, 2}, []int{11, 11, 12}, []int{12, 21, 22})
		check("Alltoall", func(b []int) error { return mpi.Alltoall(c, b, b) }, []int{0, 10, 20}, []int{1, 11, 21}, []int{2, 12, 22})
		check("ReduceScatterBlock to all", func(b []int) error { return mpi.ReduceScatterBlock(c, b, b, mpi.Sum) },
			[]int{30, 1, 2}, []int{33, 11, 12}, []int{36, 21, 22})
		check("ReduceScatter to own", func(b []int) error { return mpi.ReduceScatter(c, b, own(b), []int{1, 1, 1}, mpi.Sum) },
			[]int{30, 1, 2}, []int{10, 33, 12}, []int{20, 21, 36})
	})
}

func TestRanksMayDifferInWorkingInPlace(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, c *mpi.Comm) {
		for _, n := range []int{1, 5000, 40_000} {
			send, want := tens(c.Rank(), 3*n), make([]int, 3*n)
			recv := send
			if c.Rank() != 1 {
				recv = make([]int, 3*n)
			}
			for i := range want {
				want[i] = 10*(i/n) + c.Rank()*n + i%n
			}
			must.Do(t, mpi.Alltoall(c, send, recv))
			if !slices.Equal(recv, want) {
				t.Fatalf("Alltoall of %d is wrong", n)
			}
			for i := range want {
				send[i], want[i] = i*c.Rank(), 3*i
			}
			must.Do(t, mpi.Allreduce(c, send, recv, mpi.Sum))
			if !slices.Equal(recv, want) {
				t.Fatalf("Allreduce of %d is wrong", 3*n)
			}
		}
	})
}

func TestAllgathervInPlaceFindsItsBlockAtItsDisplacement(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, c *mpi.Comm) {
		counts, displs := []int{1, 2, 3}, []int{8, 5, 1}
		for _, whole := range []bool{false, true} {
			buf := slices.Repeat([]int{-1}, 10)
			send := buf[displs[c.Rank()]:][:counts[c.Rank()]]
			copy(send, tens(c.Rank(), 3))
			if whole {
				send = buf
			}
			must.Do(t, mpi.Allgatherv(c, send, parts{buf, counts, displs}))
			wantSame(t, "Allgatherv", buf, []int{-1, 20, 21, 22, -1, 10, 11, -1, 0, -1})
		}
	})
}

func TestAlltoallvAgreesWithMessagesInPlaceWithIdleRanksAndNegativeBounds(t *testing.T) {
	everywhere(t, 4, func(t *testing.T, c *mpi.Comm) {
		// An instance is the element before its displacement zero. Rank 2 has nothing to do.
		before := mpi.TypeOf[int]().Indexed([]int{1}, []int{-1})
		counts, displs := make([]int, 4), []int{13, 9, 5, 1}
		send, want := tens(10*c.Rank(), 16), tens(10*c.Rank(), 16)
		for peer := range counts {
			if peer != 2 && c.Rank() != 2 {
				counts[peer] = (peer+c.Rank())%4 + 1
			}
			block := mpi.As(before, counts[peer])
			must.Do(t, second(mpi.Sendrecv(c, send, peer, 0, want, peer, 0, block, mpi.Origin(displs[peer]))))
		}
		apart, equal, bare := slices.Clone(send), slices.Clone(send), slices.Clone(send)
		must.Do(t, mpi.WaitAll(
			mpi.Ialltoallv(c, parts{send, counts, displs}, parts{apart, counts, displs}, mpi.As(before, 1)),
			mpi.Ialltoallv(c, parts{equal, counts, displs}, parts{equal, counts, displs}, mpi.As(before, 1)),
			mpi.Ialltoallv(c, parts{Data: bare}, parts{bare, counts, displs}, mpi.RecvAs(before, 1), mpi.SendAs(nil, 0)),
		))
		wantSame(t, "Alltoallv", [][]int{apart, equal, bare}, [][]int{want, want, want})
	})
}

func TestDatatypeDescribesOneBlock(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, c *mpi.Comm) {
		column := mpi.TypeOf[int]().Vector(2, 1, 3).Resized(0, 8)
		grid := make([]int, 6)
		must.Do(t, mpi.Allgather(c, tens(c.Rank(), 2), grid, mpi.RecvAs(column, 1)))
		wantSame(t, "Allgather into columns", grid, []int{0, 10, 20, 1, 11, 21})
		must.Do(t, mpi.Allreduce(c, grid, grid[1:], mpi.Sum, mpi.As(column, 1)))
		wantSame(t, "Allreduce from column to column", grid, []int{0, 0, 20, 1, 3, 21})
		must.Fail(t, mpi.Allgather(c, grid[:2], make([]int, 5), mpi.RecvAs(column, 1)), mpi.ErrBuffer, "recv", "outside the slice")
	})
}

func TestNeighboursThatAreOneRankAreToldApartByDirection(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm) {
		me, other := 10*world.Rank(), 10*(1-world.Rank())
		torus := must.Get(world.CartCreate([]int{1, 2, 1}, []bool{true, true, true}, false))(t)
		recv := make([]int, 6)
		must.Do(t, mpi.NeighborAlltoall(torus, tens(world.Rank(), 6), recv))
		wantSame(t, "torus", recv, []int{me + 1, me, other + 3, other + 2, me + 5, me + 4})

		// Edges of a graph are matched in order.
		edges := []mpi.Neighbors{{Destinations: []int{1, 1}}, {Sources: []int{0, 0}}}[world.Rank()]
		graph := must.Get(world.DistGraphCreateAdjacent(edges, nil, false))(t)
		recv = make([]int, len(edges.Sources))
		must.Do(t, mpi.NeighborAlltoall(graph, tens(world.Rank(), len(edges.Destinations)), recv))
		wantSame(t, "graph", recv, [][]int{{}, {0, 1}}[world.Rank()])
	})
}

func TestCollectivesCrossAnIntercommunicator(t *testing.T) {
	everywhere(t, 5, func(t *testing.T, world *mpi.Comm) {
		inter, me := joinSides(t, world), world.Rank()
		local, remote := sidesOf(world)
		must.Do(t, inter.Barrier())
		theirs := make([]int, len(remote))
		must.Do(t, mpi.Allgather(inter, []int{me}, theirs))
		wantSame(t, "Allgather", theirs, remote)
		wantSame(t, "AllreduceValue", must.Get(mpi.AllreduceValue(inter, me, mpi.Max))(t), slices.Max(remote))

		root, want := slices.Index(remote, 2), []int(nil)
		if me == 2 {
			root, want = mpi.Root, remote
		} else if slices.Contains(local, 2) {
			root = mpi.ProcNull
		}
		got, _, err := mpi.GathervAppend(inter, []int{me}, nil, root)
		must.Do(t, err)
		wantSame(t, "GathervAppend", got, want)

		must.Fail(t, mpi.Scan(inter, []int{1}, []int{0}, mpi.Sum), mpi.ErrComm, "intercommunicator")
		must.Fail(t, mpi.Allreduce(inter, theirs, theirs, mpi.Sum), mpi.ErrBuffer, "overlap")
		must.Fail(t, mpi.Bcast(inter, theirs, 3), mpi.ErrRoot, "remote rank")
	})
}

func TestNonblockingCollectivesAdvanceWhileARankComputes(t *testing.T) {
	everywhere(t, 4, func(t *testing.T, c *mpi.Comm) {
		finished := newSignal(t, c)
		buf := slices.Repeat([]int{c.Rank()}, 100_000)
		r := mpi.Iallreduce(c, buf, buf, mpi.Sum)
		if c.Rank() == 0 {
			finished.await(t)
		}
		must.Do(t, second(r.Wait()))
		if c.Rank() == 3 {
			finished.raise(t)
		}
		wantSame(t, "sums", slices.Compact(buf), []int{6})
	})
}

func TestCollectivesInFlightCompleteInAnyOrder(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, c *mpi.Comm) {
		sums, requests := make([]int, 30), make([]mpi.Request, 30)
		var prepared []*mpi.Persistent
		for i := range sums {
			if send := []int{i * c.Rank()}; i < 20 {
				requests[i] = mpi.Iallreduce(c, send, sums[i:i+1], mpi.Sum)
			} else {
				prepared = append(prepared, must.Get(mpi.AllreduceInit(c, send, sums[i:i+1], mpi.Sum))(t))
			}
		}
		for i := range prepared {
			requests[20+i] = prepared[(i+3*c.Rank())%10].Start()
		}
		must.Do(t, c.Barrier())
		for i := range requests {
			must.Do(t, second(requests[(i+11*c.Rank())%30].Wait()))
		}
		for i, sum := range sums {
			wantSame(t, fmt.Sprint("sum ", i), sum, 3*i)
		}
	})
}

func TestPersistentCollectiveRestartsBehindAFreedRound(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, c *mpi.Comm) {
		buf, counts := []int{1, 1, 1}, []int{3, 0, 0}
		p := must.Get(mpi.ReduceScatterInit(c, buf, buf, counts, mpi.Sum))(t)
		clear(counts)
		if c.Rank() != 0 {
			wantOne(t, c, 1, 0, 0)
		}
		must.Do(t, p.Start().Free())
		must.Do(t, p.Start().Free())
		last := p.Start()
		if c.Rank() == 0 {
			must.Fail(t, last.Cancel(), mpi.ErrRequest, "cannot be cancelled")
			sendOne(t, c, 1, 1, 0)
			sendOne(t, c, 1, 2, 0)
		}
		must.Do(t, p.Free())
		must.Do(t, second(last.Wait()))
		wantSame(t, "three rounds", buf[0], []int{7, 1, 1}[c.Rank()])
	})
}

func TestUserOperationDoesNotHoldUpTheRanksOtherCalls(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		first := mpi.NewOp(func(in, inout []int) {
			answered := make(chan error)
			go func() { answered <- must.Err(c.Name()) }()
			if err := <-answered; err == nil {
				copy(inout, in)
			}
		}, false)
		wantSame(t, "blocking", must.Get(mpi.AllreduceValue(c, 5+c.Rank(), first))(t), 5)
		buf := []int{7 + c.Rank()}
		must.Do(t, second(mpi.Iallreduce(c, buf, buf, first).Wait()))
		wantSame(t, "nonblocking", buf[0], 7)
	})
}

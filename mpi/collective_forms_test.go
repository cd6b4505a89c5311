package mpi_test

import (
	"slices"
	"testing"

	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
)

type (
	parts      = mpi.Parts[int]
	typedParts = mpi.TypedParts[int]
)

// The algorithms are tested where they live. This checks that each function hands its arguments to the right one.
func TestEveryCollectiveHasThreeFormsThatAgree(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, world *mpi.Comm) {
		rank, line := world.Rank(), must.Get(world.CartCreate([]int{3}, []bool{false}, false))(t)
		send, ones, ramp := []int{10 * rank, 10*rank + 1, 10*rank + 2}, []int{1, 1, 1}, []int{0, 1, 2}
		ints := slices.Repeat([]*mpi.Datatype{mpi.TypeOf[int]()}, 3)
		var recv, want []int
		expect := func(results ...[]int) { want, recv = results[rank], slices.Repeat([]int{-1}, len(results[rank])) }
		done := func(err error) {
			t.Helper()
			must.Do(t, err)
			wantSame(t, "recv", recv, want)
			copy(recv, []int{-1, -1, -1})
		}
		started := func(r mpi.Request) {
			t.Helper()
			done(second(r.Wait()))
		}
		prepared := func(p *mpi.Persistent, err error) {
			t.Helper()
			must.Do(t, err)
			started(p.Start())
			must.Do(t, p.Free())
		}

		done(world.Barrier())
		started(world.Ibarrier())
		prepared(world.BarrierInit())

		expect([]int{10, 11}, []int{10, 11}, []int{10, 11})
		done(mpi.Bcast(world, append(recv[:0], send[:2]...), 1))
		started(mpi.Ibcast(world, append(recv[:0], send[:2]...), 1))
		prepared(mpi.BcastInit(world, append(recv[:0], send[:2]...), 1))

		expect([]int{-1, -1, -1}, []int{0, 10, 20}, []int{-1, -1, -1})
		done(mpi.Gather(world, send[:1], recv, 1))
		started(mpi.Igather(world, send[:1], recv, 1))
		prepared(mpi.GatherInit(world, send[:1], recv, 1))

		expect([]int{-1, -1, -1}, []int{10, 20, 21}, []int{-1, -1, -1})
		done(mpi.Gatherv(world, send[:rank], parts{recv, ramp, nil}, 1))
		started(mpi.Igatherv(world, send[:rank], parts{recv, ramp, nil}, 1))
		prepared(mpi.GathervInit(world, send[:rank], parts{recv, ramp, nil}, 1))

		expect([]int{20}, []int{21}, []int{22})
		done(mpi.Scatter(world, send, recv, 2))
		started(mpi.Iscatter(world, send, recv, 2))
		prepared(mpi.ScatterInit(world, send, recv, 2))

		expect([]int{-1, -1}, []int{22, -1}, []int{20, 21})
		done(mpi.Scatterv(world, parts{send, ramp, []int{0, 2, 0}}, recv[:rank], 2))
		started(mpi.Iscatterv(world, parts{send, ramp, []int{0, 2, 0}}, recv[:rank], 2))
		prepared(mpi.ScattervInit(world, parts{send, ramp, []int{0, 2, 0}}, recv[:rank], 2))

		expect([]int{1, 11, 21}, []int{1, 11, 21}, []int{1, 11, 21})
		done(mpi.Allgather(world, send[1:2], recv))
		started(mpi.Iallgather(world, send[1:2], recv))
		prepared(mpi.AllgatherInit(world, send[1:2], recv))

		expect([]int{20, 21, 10}, []int{20, 21, 10}, []int{20, 21, 10})
		done(mpi.Allgatherv(world, send[:rank], parts{recv, ramp, []int{0, 2, 0}}))
		started(mpi.Iallgatherv(world, send[:rank], parts{recv, ramp, []int{0, 2, 0}}))
		prepared(mpi.AllgathervInit(world, send[:rank], parts{recv, ramp, []int{0, 2, 0}}))

		expect([]int{0, 10, 20}, []int{1, 11, 21}, []int{2, 12, 22})
		done(mpi.Alltoall(world, send, recv))
		started(mpi.Ialltoall(world, send, recv))
		prepared(mpi.AlltoallInit(world, send, recv))

		expect([]int{2, 12, 22}, []int{1, 11, 21}, []int{0, 10, 20})
		done(mpi.Alltoallv(world, parts{send, ones, []int{2, 1, 0}}, parts{recv, ones, nil}))
		started(mpi.Ialltoallv(world, parts{send, ones, []int{2, 1, 0}}, parts{recv, ones, nil}))
		prepared(mpi.AlltoallvInit(world, parts{send, ones, []int{2, 1, 0}}, parts{recv, ones, nil}))

		expect([]int{20, 10, 0}, []int{21, 11, 1}, []int{22, 12, 2})
		done(mpi.Alltoallw(world, typedParts{send, ones, ramp, ints}, typedParts{recv, ones, []int{2, 1, 0}, ints}))
		started(mpi.Ialltoallw(world, typedParts{send, ones, ramp, ints}, typedParts{recv, ones, []int{2, 1, 0}, ints}))
		prepared(mpi.AlltoallwInit(world, typedParts{send, ones, ramp, ints}, typedParts{recv, ones, []int{2, 1, 0}, ints}))

		expect([]int{-1, -1}, []int{-1, -1}, []int{30, 33})
		done(mpi.Reduce(world, send[:2], recv, mpi.Sum, 2))
		started(mpi.Ireduce(world, send[:2], recv, mpi.Sum, 2))
		prepared(mpi.ReduceInit(world, send[:2], recv, mpi.Sum, 2))

		expect([]int{20, 21}, []int{20, 21}, []int{20, 21})
		done(mpi.Allreduce(world, send[:2], recv, mpi.Max))
		started(mpi.Iallreduce(world, send[:2], recv, mpi.Max))
		prepared(mpi.AllreduceInit(world, send[:2], recv, mpi.Max))

		expect([]int{30}, []int{33}, []int{36})
		done(mpi.ReduceScatterBlock(world, send, recv, mpi.Sum))
		started(mpi.IreduceScatterBlock(world, send, recv, mpi.Sum))
		prepared(mpi.ReduceScatterBlockInit(world, send, recv, mpi.Sum))

		expect([]int{-1, -1}, []int{30, -1}, []int{33, 36})
		done(mpi.ReduceScatter(world, send, recv[:rank], ramp, mpi.Sum))
		started(mpi.IreduceScatter(world, send, recv[:rank], ramp, mpi.Sum))
		prepared(mpi.ReduceScatterInit(world, send, recv[:rank], ramp, mpi.Sum))

		expect([]int{1}, []int{12}, []int{33})
		done(mpi.Scan(world, send[1:2], recv, mpi.Sum))
		started(mpi.Iscan(world, send[1:2], recv, mpi.Sum))
		prepared(mpi.ScanInit(world, send[1:2], recv, mpi.Sum))

		expect([]int{-1}, []int{1}, []int{12})
		done(mpi.Exscan(world, send[1:2], recv, mpi.Sum))
		started(mpi.Iexscan(world, send[1:2], recv, mpi.Sum))
		prepared(mpi.ExscanInit(world, send[1:2], recv, mpi.Sum))

		expect([]int{-1, 10}, []int{0, 20}, []int{10, -1})
		done(mpi.NeighborAllgather(line, send[:1], recv))
		started(mpi.IneighborAllgather(line, send[:1], recv))
		prepared(mpi.NeighborAllgatherInit(line, send[:1], recv))

		expect([]int{10, -1}, []int{20, 0}, []int{-1, 10})
		done(mpi.NeighborAllgatherv(line, send[:1], parts{recv, ones[:2], []int{1, 0}}))
		started(mpi.IneighborAllgatherv(line, send[:1], parts{recv, ones[:2], []int{1, 0}}))
		prepared(mpi.NeighborAllgathervInit(line, send[:1], parts{recv, ones[:2], []int{1, 0}}))

		expect([]int{-1, 10}, []int{1, 20}, []int{11, -1})
		done(mpi.NeighborAlltoall(line, send[:2], recv))
		started(mpi.IneighborAlltoall(line, send[:2], recv))
		prepared(mpi.NeighborAlltoallInit(line, send[:2], recv))

		expect([]int{-1, 11}, []int{2, 21}, []int{12, -1})
		done(mpi.NeighborAlltoallv(line, parts{send, ones[:2], ramp[1:]}, parts{recv, ones[:2], nil}))
		started(mpi.IneighborAlltoallv(line, parts{send, ones[:2], ramp[1:]}, parts{recv, ones[:2], nil}))
		prepared(mpi.NeighborAlltoallvInit(line, parts{send, ones[:2], ramp[1:]}, parts{recv, ones[:2], nil}))

		expect([]int{-1, 11}, []int{2, 21}, []int{12, -1})
		done(mpi.NeighborAlltoallw(line, typedParts{send, ones[:2], ramp[1:], ints[:2]}, typedParts{recv, ones[:2], ramp[:2], ints[:2]}))
		started(mpi.IneighborAlltoallw(line, typedParts{send, ones[:2], ramp[1:], ints[:2]}, typedParts{recv, ones[:2], ramp[:2], ints[:2]}))
		prepared(mpi.NeighborAlltoallwInit(line, typedParts{send, ones[:2], ramp[1:], ints[:2]}, typedParts{recv, ones[:2], ramp[:2], ints[:2]}))
	})
}

package mpi_test

import (
	"bytes"
	"os"
	"testing"

	"github.com/muster-mpi/muster/internal/testenv"
	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

func TestWarmSmallCollectivesAllocateNothing(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, c *mpi.Comm) {
		// A communicator is warm once it has the segment for its shared flags.
		for mapped := false; !mapped; {
			mapped = bytes.Contains(must.Get(os.ReadFile("/proc/self/maps"))(t), []byte("muster-segment"))
			mapped = must.Get(mpi.AllreduceValue(c, mapped, mpi.LogicalAnd))(t)
		}
		for _, n := range []int{1, 200} {
			block, result, all, more := make([]int, n), make([]int, n), make([]int, 3*n), make([]int, 3*n)
			counts, displs := []int{n, n, n}, []int{2 * n, n, 0}
			p := must.Get(mpi.AllreduceInit(c, block, result, mpi.Sum))(t)
			for _, call := range []struct {
				name string
				run  func() error
			}{
				{"Barrier", c.Barrier},
				{"Bcast", func() error { return mpi.Bcast(c, block, 1) }},
				{"Allreduce", func() error { return mpi.Allreduce(c, block, result, mpi.Sum) }},
				{"AllreduceValue", func() error { return must.Err(mpi.AllreduceValue(c, n, mpi.Max)) }},
				{"Iallreduce", func() error { return second(mpi.Iallreduce(c, block, block, mpi.Sum).Wait()) }},
				{"AllreduceInit", func() error { return second(p.Start().Wait()) }},
				{"Gather", func() error { return mpi.Gather(c, block, all, 0) }},
				{"Allgather", func() error { return mpi.Allgather(c, block, all) }},
				{"Alltoallv", func() error { return mpi.Alltoallv(c, parts{all, counts, nil}, parts{more, counts, displs}) }},
				{"ReduceScatterBlock", func() error { return mpi.ReduceScatterBlock(c, all, block, mpi.Sum) }},
				{"Exscan", func() error { return mpi.Exscan(c, block, result, mpi.Sum) }},
			} {
				// The barrier keeps a rank that only sends from running ahead, which would make its peers queue.
				if allocs := testing.AllocsPerRun(100, func() { must.Do(t, call.run()); must.Do(t, c.Barrier()) }); allocs != 0 {
					t.Errorf("%s of %d elements: %v allocations", call.name, n, allocs)
				}
			}
		}
	}, asProcesses)
}

// Each count fits 31 bits. The last block starts past 2^31 bytes and ends past 2^32.
func TestTotalsPastFourGiBArriveExactly(t *testing.T) {
	testenv.NeedsGigabytes(t, 0)
	const block = 1376 << 20
	inBlock := []int{0, 1<<31 - block - 1, 1<<31 - block, 1<<32 - 2*block - 1, 1<<32 - 2*block, block - 1}
	mpitest.Run(t, 3, func(t *testing.T, c *mpi.Comm) {
		var marks []int
		for i := range 3 * len(inBlock) {
			marks = append(marks, i/len(inBlock)*block+inBlock[i%len(inBlock)])
		}
		send, recv, recvCounts := sparseBuffer(t, block, inBlock), []byte(nil), []int{0, 0, 0}
		if c.Rank() == 1 {
			recv, recvCounts = sparseBuffer(t, 3*block, marks), []int{block, block, block}
		}
		from, to := mpi.Parts[byte]{Data: send, Counts: []int{0, block, 0}}, mpi.Parts[byte]{Data: recv, Counts: recvCounts}
		for round, call := range []func() error{
			func() error { return mpi.Gather(c, send, recv, 1) },
			func() error { return second(mpi.Ialltoallv(c, from, to).Wait()) },
		} {
			for i, at := range inBlock {
				send[at] = byte(1 + 100*round + c.Rank()*len(inBlock) + i)
			}
			must.Do(t, call())
			for i, at := range marks {
				if c.Rank() == 1 && recv[at] != byte(1+100*round+i) {
					t.Errorf("round %d: byte %d is %d", round, at, recv[at])
				}
			}
		}
	}, asProcesses)
}

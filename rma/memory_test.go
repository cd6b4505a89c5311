package rma_test

import (
	"strconv"
	"testing"
	"unsafe"

	"github.com/muster-mpi/muster/internal/testenv"
	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
	"github.com/muster-mpi/muster/rma"
)

const alignmentKey = "mpi_minimum_memory_alignment"

func aligned(alignment int) rma.Option {
	return rma.Hints(mpi.Info{alignmentKey: strconv.Itoa(alignment)})
}

func wantAligned[T any](t *testing.T, memory []T, alignment int) {
	t.Helper()
	if address := uintptr(unsafe.Pointer(&memory[0])); address%uintptr(alignment) != 0 {
		t.Errorf("the memory is at %#x, which is no multiple of %#x", address, alignment)
	}
}

func TestAllocatedWindowsHonourTheMinimumAlignment(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		apart := rma.Hints(mpi.Info{"alloc_shared_noncontig": "true"})
		for _, alignment := range []int{64, 1 << 16, 1 << 21} {
			own := alignment << world.Rank()
			for _, w := range []*rma.Win[byte]{
				must.Get(rma.Allocate[byte](world, 24, aligned(own)))(t),
				must.Get(rma.AllocateShared[byte](world, 24, aligned(own), apart))(t),
			} {
				wantAligned(t, w.Local(), own)
				wantEqual(t, []string{must.Get(w.Info())(t)[alignmentKey]}, strconv.Itoa(own))
				must.Do(t, w.Free())
			}
			// Rank 0 has nothing, so the run starts with rank 1's part.
			w := must.Get(rma.AllocateShared[byte](world, 24*world.Rank(), aligned(alignment)))(t)
			wantAligned(t, must.Get(w.SharedQuery(1))(t), alignment)
			must.Do(t, w.Free())
		}
		must.Fail(t, must.Err(rma.Allocate[byte](world, 1, aligned(48))), mpi.ErrInfoValue, "power of two")
	}, mpitest.Over(mpitest.Transports()...))
}

// Each rank sets its own flag and then reads the other's. Only a reordering lets both read zero.
func TestFlushAndSyncOrderAStoreBeforeALoad(t *testing.T) {
	if testenv.Race {
		t.Skip("the ranks race on purpose")
	}
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		const n = 1 << 15
		w := must.Get(rma.AllocateShared[int64](world, 2*n))(t)
		own, other, seen := w.Local(), must.Get(w.SharedQuery(1-world.Rank()))(t), make([]int64, 2*n)
		must.Do(t, w.LockAll(rma.NoCheck))
		for i := range seen {
			if i%256 == 0 {
				must.Do(t, world.Barrier())
			}
			barrier := w.Sync
			if i < n {
				barrier = func() error { return w.Flush(world.Rank()) }
			}
			own[i] = 1
			err := barrier()
			seen[i] = other[i]
			must.Do(t, err)
		}
		must.Do(t, mpi.Allreduce(world, seen, seen, mpi.Sum), w.UnlockAll(), w.Free())
		for i, flags := range seen {
			if flags == 0 {
				t.Fatalf("in round %d neither rank saw the other's flag", i)
			}
		}
	})
}

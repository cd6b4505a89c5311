package rma_test

import (
	"encoding/binary"
	"os"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
	"github.com/muster-mpi/muster/rma"
)

// lowerLimit holds until the test ends.
func lowerLimit(t *testing.T, resource int, value uint64) {
	var before unix.Rlimit
	must.Do(t, unix.Getrlimit(resource, &before))
	must.Do(t, unix.Setrlimit(resource, &unix.Rlimit{Cur: value, Max: before.Max}))
	t.Cleanup(func() { must.Do(t, unix.Setrlimit(resource, &before)) })
}

func TestLimitOnFileSizeStopsNeitherAllocNorWindows(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		const n = 1 << 17
		must.Do(t, world.Barrier()) // A rank chooses its transport by the limit that it started under.
		lowerLimit(t, unix.RLIMIT_FSIZE, 0)
		block := must.Get(mpi.Alloc[int64](world, n))(t)
		copy(block, ramp(n, world.Rank()))
		w := must.Get(rma.AllocateShared[int64](world, n, aligned(2<<20)))(t)
		must.Do(t, w.Fence(0), w.Put(block, 1-world.Rank(), 0), w.Fence(0))
		wantEqual(t, w.Local(), ramp(n, 1-world.Rank())...)
		wantAligned(t, must.Get(w.SharedQuery(0))(t), 2<<20)
		must.Do(t, w.Free(), mpi.Release(world, block))
		must.Fail(t, mpi.Release(world, block), mpi.ErrBase)
	}, mpitest.Over(mpitest.SharedMemory))
}

func TestWindowsHoldNoDescriptors(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		lowerLimit(t, unix.RLIMIT_NOFILE, 100)
		for range 300 {
			must.Get(rma.Allocate[int](world, 1))(t)
		}
	}, mpitest.Over(mpitest.SharedMemory))
}

// isMapped reports whether this process has touched the page, or one near it.
func isMapped(t *testing.T, p *byte) bool {
	pages := must.Get(os.Open("/proc/self/pagemap"))(t)
	defer pages.Close()
	var entry [8]byte
	must.Get(pages.ReadAt(entry[:], int64(uintptr(unsafe.Pointer(p)))/int64(os.Getpagesize())*8))(t)
	return binary.NativeEndian.Uint64(entry[:])>>63 == 1
}

func TestEachRankTouchesItsOwnPartFirst(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		const n = 8 << 20 // The middle of a part is in no huge page of another's.
		w := must.Get(rma.AllocateShared[byte](world, n))(t)
		for rank := range world.Size() {
			part := must.Get(w.SharedQuery(rank))(t)
			if touched := isMapped(t, &part[n/2]); touched != (rank == world.Rank()) {
				t.Errorf("rank %d has touched the part of rank %d: %v", world.Rank(), rank, touched)
			}
		}
		must.Do(t, w.Free())
	}, mpitest.Over(mpitest.SharedMemory))
}

package mpiio_test

import (
	"bytes"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"testing"

	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpiio"
	"github.com/muster-mpi/muster/mpitest"
)

func TestLeadingEmptyBlocksInAViewLoseNothing(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm, path string) {
		f, r := create(t, world, path), world.Rank()
		tile := int32Type.Indexed([]int{0, 0, 2, 0, 2, 0}, []int{7, 0, 2 * r, 1, 4 + 2*r, 0})
		must.Do(t, f.SetView(0, int32Type, tile, mpiio.Native))
		must.Get(mpiio.WriteAll(f, owned(world, 2, 2), mpiio.Own()))(t)
		must.Do(t, f.Close())
		wantFile(t, "the file", path, native(series(0, 8)))
	})
}

func TestReadPastTheEndCountsWhatWasThere(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm, path string) {
		fill(t, world, path, native(series(0, 10)))
		f := must.Get(mpiio.Open(world, path, mpiio.ReadOnly))(t)
		check := func(name string, n int, buf, present []int32) {
			t.Helper()
			equal(t, name+": the count", n, len(present))
			must.Same(t, name, buf, slices.Concat(present, series(-100, 10)[len(present):]))
		}
		for _, form := range forms[int32]() {
			for _, holed := range []bool{false, true} {
				must.Do(t, f.SetView(20, int32Type, int32Type, mpiio.Native))
				present := series(5, 5)
				if holed {
					interleave(t, world, f, 1)
					present = owned(world, 1, 5)
				}
				for _, at := range []mpiio.Position{mpiio.At(0), mpiio.Own()} {
					buf := series(-100, 10)
					check(form.name, must.Get(form.read(f, buf, at))(t), buf, present)
				}
				buf := series(-100, 10)
				check(form.name+" beyond the end", must.Get(form.read(f, buf, mpiio.Own()))(t), buf, nil)
			}
			must.Do(t, f.SetView(20, int32Type, int32Type, mpiio.Native))
			buf, present := series(-100, 10), series(5, 5)
			if world.Rank() == 1 {
				buf, present = nil, nil
			}
			if n := must.Get(form.read(f, buf, mpiio.Shared()))(t); buf != nil {
				check(form.name+" at the shared pointer", n, buf, present)
			}
		}
		must.Do(t, f.Close())
	})
}

func TestFragmentedNonblockingCollectiveWritesEverything(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm, path string) {
		f := create(t, world, path)
		must.Do(t, f.SetView(64*world.Rank(), int32Type, int32Type.Vector(512, 16, 32), mpiio.Native))
		must.Do(t, mpi.WaitAll(mpiio.IwriteAll(f, owned(world, 16, 512), mpiio.Own())))
		must.Do(t, f.Close())
		wantFile(t, "the file", path, native(series(0, 2*512*16)))
	})
}

func TestSubarrayCheckpointEqualsTheSerialOneEveryTime(t *testing.T) {
	everywhere(t, 4, func(t *testing.T, world *mpi.Comm, path string) {
		const depth, rows, columns = 5, 22, 38
		row, column := world.Rank()/2*rows/2, world.Rank()%2*columns/2
		box := int32Type.Subarray([]int{depth, rows, columns}, []int{depth, rows / 2, columns / 2}, []int{0, row, column}, mpi.OrderC)
		f := create(t, world, path, hint("cb_buffer_size", "1000"))
		must.Do(t, f.SetView(0, int32Type, box, mpiio.Native))
		for run := range 28 {
			whole := series(run, depth*rows*columns)
			must.Get(mpiio.WriteAll(f, whole, mpiio.At(0), mpi.As(box, 1)))(t)
			wantFile(t, "the checkpoint", path, native(whole))
		}
		must.Do(t, f.Close())
	}, mpitest.Hosts(2))
}

func TestDisjointWritesAllSurviveAndSyncShowsThem(t *testing.T) {
	everywhere(t, 4, func(t *testing.T, world *mpi.Comm, path string) {
		const blocks = 2000
		f := create(t, world, path)
		interleave(t, world, f, 3)
		must.Get(mpiio.Write(f, owned(world, 3, blocks), mpiio.At(0)))(t)
		must.Do(t, f.Sync())
		must.Do(t, world.Barrier())
		must.Do(t, f.Sync())
		must.Do(t, f.SetView(0, int32Type, int32Type, mpiio.Native))
		all := make([]int32, 4*3*blocks)
		must.Get(mpiio.Read(f, all, mpiio.Own()))(t)
		must.Same(t, "the file", all, series(0, len(all)))
		must.Do(t, f.Close())
	}, mpitest.Hosts(2))
}

func TestLongRunsOfMemoryAndOfTheFileMoveWhole(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, world *mpi.Comm, path string) {
		// More rows than one vectored call takes, and more bytes than the packing buffer holds.
		for _, width := range []int{3, 300} {
			rows := 400_000 / width
			f, grid := create(t, world, path), series(0, rows*(width+1))
			must.Do(t, f.SetView(0, int32Type, int32Type.Contiguous(350_000).Resized(0, 4*350_001), mpiio.Native))
			inner := mpi.As(int32Type.Vector(rows, width, width+1), 1)
			equal(t, "the count", must.Get(mpiio.Write(f, grid, mpiio.At(0), inner))(t), rows*width)
			must.Do(t, f.SetSize(4*(rows*width+1-2)))
			back, want := make([]int32, len(grid)), slices.Clone(grid)
			equal(t, "the count read", must.Get(mpiio.Read(f, back, mpiio.At(0), inner))(t), rows*width-2)
			for row := range rows {
				want[row*(width+1)+width] = 0
			}
			clear(want[len(want)-3:])
			must.Same(t, "the grid", back, want)
			must.Do(t, f.Close())
		}
	})
}

func TestRanksMayOverlapInACollective(t *testing.T) {
	everywhere(t, 4, func(t *testing.T, world *mpi.Comm, path string) {
		f, all := create(t, world, path, hint("cb_buffer_size", "40000")), series(0, 45_000)
		must.Get(mpiio.WriteAll(f, all, mpiio.At(0)))(t)
		back := make([]int32, len(all))
		must.Get(mpiio.ReadAll(f, back, mpiio.At(0)))(t)
		must.Same(t, "the data", back, all)
		must.Do(t, f.Close())
	})
}

func TestReadOnlyViewMayOverlapItself(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm, path string) {
		fill(t, world, path, native(series(0, 8)))
		f := must.Get(mpiio.Open(world, path, mpiio.ReadOnly))(t)
		must.Do(t, f.SetView(0, int32Type, int32Type.Indexed([]int{3, 1}, []int{0, 1}), mpiio.Native))
		for _, form := range forms[int32]() {
			buf := make([]int32, 12)
			must.Same(t, form.name, buf[:must.Get(form.read(f, buf, mpiio.At(0)))(t)], []int32{0, 1, 2, 1, 3, 4, 5, 4, 6, 7})
		}
		must.Do(t, f.Close())
	})
}

func TestSparseCollectiveDoesNotWalkTheGaps(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm, path string) {
		f := create(t, world, path, hint("cb_buffer_size", "64", "collective_buffering", "true"))
		must.Do(t, f.SetView(4*world.Rank(), int32Type, int32Type.Resized(0, 1<<36), mpiio.Native))
		mine, back := series(world.Rank(), 3), make([]int32, 3)
		must.Get(mpiio.WriteAll(f, mine, mpiio.At(0)))(t)
		must.Get(mpiio.ReadAll(f, back, mpiio.At(0)))(t)
		must.Same(t, "the data", back, mine)
		must.Do(t, f.Close())
	})
}

func TestAtomicModeNeverShowsPartOfAWrite(t *testing.T) {
	everywhere(t, 4, func(t *testing.T, world *mpi.Comm, path string) {
		const pieces = 64
		f := create(t, world, path)
		must.Do(t, f.SetSize(8*pieces))
		must.Do(t, f.SetView(0, int32Type, int32Type.Resized(0, 8), mpiio.Native))
		must.Do(t, f.SetAtomicity(true))
		equal(t, "the atomicity", must.Get(f.Atomicity())(t), true)
		buf := make([]int32, pieces)
		for i := range 120 {
			form := forms[int32]()[i/30]
			must.Get(form.write(f, slices.Repeat([]int32{int32(4*i + world.Rank())}, pieces), mpiio.At(0)))(t)
			must.Get(form.read(f, buf, mpiio.At(0)))(t)
			must.Same(t, form.name, buf, slices.Repeat(buf[:1], pieces))
		}
		must.Do(t, f.Close())
	})
}

func TestCollectiveNeedsNoMoreMemoryForMoreData(t *testing.T) {
	if raceDetector {
		t.Skip("the race detector makes allocations of its own")
	}
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm, path string) {
		const chunk = 64 << 10
		f := must.Get(mpiio.Open(world, path, mpiio.ReadWrite|mpiio.Create|mpiio.DeleteOnClose, hint("cb_buffer_size", strconv.Itoa(chunk))))(t)
		interleave(t, world, f, 16)
		data := make([]int32, 8<<20)
		gapped := mpi.As(int32Type.Vector(len(data)/8, 4, 8), 1)
		var before, after runtime.MemStats
		must.Do(t, world.Barrier())
		runtime.ReadMemStats(&before)
		must.Get(mpiio.WriteAll(f, data, mpiio.At(0), gapped))(t)
		must.Get(mpiio.ReadAll(f, data, mpiio.At(0), gapped))(t)
		runtime.ReadMemStats(&after)
		// Garbage counts too, and where ranks are goroutines so does the other rank's. The file is 512 chunks.
		if used := after.TotalAlloc - before.TotalAlloc; used > 32*chunk {
			t.Errorf("the calls allocated %d bytes", used)
		}
		if objects := after.Mallocs - before.Mallocs; objects >= 2*512 {
			t.Errorf("the calls allocated %d objects, which is one or more for each chunk that they moved", objects)
		}
		must.Do(t, f.Close())
	})
}

func TestWriteOfTwoGibibytesReportsItsWholeCount(t *testing.T) {
	if testing.Short() || raceDetector {
		t.Skip("writes 2 GiB")
	}
	everywhere(t, 1, func(t *testing.T, world *mpi.Comm, path string) {
		const count = 1 << 29
		f := must.Get(mpiio.Open(world, path, mpiio.ReadWrite|mpiio.Create|mpiio.DeleteOnClose))(t)
		data, tail := make([]int32, count), series(1, 2048) // The kernel stops a write 4 KiB short of 2 GiB.
		copy(data[count-len(tail):], tail)
		equal(t, "the count", must.Get(mpiio.WriteAll(f, data, mpiio.Own()))(t), count)
		equal(t, "the size", must.Get(f.Size())(t), 4*count)
		back := make([]int32, len(tail))
		must.Get(mpiio.Read(f, back, mpiio.At(4*(count-len(tail)))))(t)
		must.Same(t, "the end of the file", back, tail)
		must.Do(t, f.Close())
	}, mpitest.Over(mpitest.Local))
}

func TestBadAccessIsRefusedAndMovesNoPointer(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm, path string) {
		f := create(t, world, path)
		must.Do(t, f.SetView(0, int32Type, int32Type, mpiio.Native))
		for _, form := range forms[byte]() {
			word := make([]byte, 4)
			must.Fail(t, must.Err(form.write(f, word, mpiio.At(-1))), mpi.ErrArg, "offset -1")
			must.Fail(t, must.Err(form.write(f, word, mpiio.At(math.MaxInt/2))), mpi.ErrArg, "outside")
			must.Fail(t, must.Err(form.write(f, word[:3], mpiio.Own())), mpi.ErrType, "3 bytes", "etypes of 4")
			must.Fail(t, must.Err(form.read(f, word, mpiio.Shared(), mpi.As(byteType, 8))), mpi.ErrBuffer)
			must.Fail(t, must.Err(form.read(nil, word, mpiio.Own())), mpi.ErrFile, "nil")
		}
		must.Fail(t, must.Err(mpiio.Write(f, []string{"x"}, mpiio.Own())), mpi.ErrType, "pointers")
		equal(t, "the pointers", must.Get(f.Position())(t)+must.Get(f.PositionShared())(t), 0)
		must.Do(t, f.Close())
		must.Fail(t, must.Err(mpiio.Read(f, series(0, 1), mpiio.Own())), mpi.ErrFile, "closed")
		must.Fail(t, f.Close(), mpi.ErrFile, "closed")
		wantFile(t, "the file", path, nil)
		equal(t, "the number of files", len(must.Get(os.ReadDir(filepath.Dir(path)))(t)), 1)
	})
}

func TestOneRanksBadArgumentDoesNotHangACollective(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, world *mpi.Comm, path string) {
		f := create(t, world, path)
		for _, form := range forms[byte]() {
			must.Do(t, f.SetSize(0))
			must.Do(t, f.SetView(world.Rank(), byteType, byteType.Resized(0, 3), mpiio.Native))
			if data := bytes.Repeat([]byte{byte(world.Rank())}, 2); world.Rank() == 0 {
				must.Fail(t, must.Err(form.write(f, data, mpiio.At(-5))), mpi.ErrArg)
			} else {
				equal(t, "the count", must.Get(form.write(f, data, mpiio.At(0)))(t), 2)
			}
			must.Do(t, f.Sync())
			wantFile(t, form.name, path, []byte{0, 1, 2, 0, 1, 2})
		}
		must.Do(t, f.Close())
	})
}

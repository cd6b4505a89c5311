package mpiio_test

import (
	"io"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpiio"
	"github.com/muster-mpi/muster/mpitest"
)

func TestAppendStartsBothPointersAtTheEnd(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, world *mpi.Comm, path string) {
		fill(t, world, path, []byte("head"))
		f := must.Get(mpiio.Open(world, path, mpiio.WriteOnly|mpiio.Append))(t)
		equal(t, "the own pointer", must.Get(f.Position())(t), 4)
		equal(t, "the shared pointer", must.Get(f.PositionShared())(t), 4)
		must.Get(mpiio.WriteAll(f, []byte("abc")[:3-world.Rank()], mpiio.Shared()))(t)
		equal(t, "the shared pointer", must.Get(f.PositionShared())(t), 10)
		must.Do(t, f.Close())
		wantFile(t, "the file", path, []byte("headabcaba"))
	})
}

func TestAnyRanksMayAskForTheSharedPointer(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, world *mpi.Comm, path string) {
		for askers := range 1 << world.Size() {
			f := create(t, world, path)
			if askers>>world.Rank()&1 != 0 {
				equal(t, "the shared pointer", must.Get(f.PositionShared())(t), 0)
			}
			must.Do(t, f.Close())
		}
	})
}

func TestSeekToTheEndCountsEtypesOfTheView(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm, path string) {
		fill(t, world, path, make([]byte, 102))
		f := must.Get(mpiio.Open(world, path, mpiio.ReadOnly))(t)
		for _, view := range []struct {
			disp        int
			etype, tile *mpi.Datatype
			end, offset int
		}{
			{0, byteType, byteType, 102, 102},
			{2, int32Type, int32Type, 25, 102},
			{0, int32Type, int32Type, 26, 104},
			{0, int32Type, int32Type.Contiguous(2).Resized(0, 40), 6, 120},
			{200, int32Type, int32Type, 0, 200},
		} {
			must.Do(t, f.SetView(view.disp, view.etype, view.tile, mpiio.Native))
			must.Do(t, f.Seek(0, io.SeekEnd))
			must.Do(t, f.SeekShared(3, io.SeekEnd))
			must.Do(t, f.SeekShared(-3, io.SeekCurrent))
			equal(t, "the own pointer", must.Get(f.Position())(t), view.end)
			equal(t, "the shared pointer", must.Get(f.PositionShared())(t), view.end)
			equal(t, "its byte", must.Get(f.ByteOffset(view.end))(t), view.offset)
		}
		must.Fail(t, f.Seek(-1, io.SeekStart), mpi.ErrArg, "leaves the view")
		must.Fail(t, f.Seek(0, 7), mpi.ErrArg, "whence")
		must.Fail(t, f.SeekShared(-1, io.SeekCurrent), mpi.ErrArg, "leaves the view")
		must.Fail(t, f.SeekShared(world.Rank(), io.SeekStart), mpi.ErrNotSame)
		must.Do(t, f.Close())
	})
}

func TestEveryRecordIsReadExactlyOnce(t *testing.T) {
	const ranks, readers, records, width = 8, 4, 6000, 4
	for _, hosts := range []int{1, 3} {
		everywhere(t, ranks, func(t *testing.T, world *mpi.Comm, path string) {
			fill(t, world, path, native(series(0, records*width)))
			f := must.Get(mpiio.Open(world, path, mpiio.ReadOnly))(t)
			var all sync.WaitGroup
			var mu sync.Mutex
			seen := make([]int32, records)
			for reader := range readers {
				all.Go(func() {
					for record := make([]int32, width); ; {
						n, err := forms[int32]()[reader%2*2].read(f, record, mpiio.Shared())
						if err != nil || n != 0 && !slices.Equal(record[:n], series(int(record[0]), width)) {
							t.Errorf("read %v, error %v", record[:n], err)
						}
						if n != width {
							return
						}
						mu.Lock()
						seen[record[0]/width]++
						mu.Unlock()
					}
				})
			}
			all.Wait()
			must.Do(t, mpi.Allreduce(world, seen, seen, mpi.Sum))
			must.Same(t, "times read", seen, slices.Repeat([]int32{1}, records))
			must.Do(t, f.Close())
		}, mpitest.Hosts(hosts))
	}
}

func TestNonblockingAccessesTakeEffectInTheOrderOfTheCalls(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm, path string) {
		const calls = 300
		f, numbers, back := create(t, world, path), series(0, calls), make([]int32, calls)
		if world.Rank() == 1 {
			for i := range calls {
				must.Do(t, mpiio.Iwrite(f, numbers[i:i+1], mpiio.Shared()).Free())
			}
			var requests []mpi.Request
			for i := range calls {
				requests = append(requests, mpiio.Iwrite(f, numbers[i:i+1], mpiio.At(4*calls)), mpiio.Iread(f, back[i:i+1], mpiio.At(4*calls)))
			}
			must.Get(mpiio.Write(f, series(calls, 1), mpiio.Shared()))(t)
			must.Do(t, mpi.WaitAll(requests...))
			must.Same(t, "what was read between the writes", back, numbers)
		}
		must.Do(t, f.Close())
		wantFile(t, "the file", path, native(series(0, calls+1)))
	})
}

func TestRequestsProceedWhileEveryRankComputes(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, world *mpi.Comm, path string) {
		const blocks = 4096
		reaches := func(size int) {
			for deadline := time.Now().Add(time.Minute); must.Get(os.Stat(path))(t).Size() < int64(size); time.Sleep(time.Millisecond) {
				if time.Now().After(deadline) {
					t.Fatalf("the file did not reach %d bytes without an MPI call", size)
				}
			}
		}
		f := create(t, world, path, hint("cb_buffer_size", "65536"))
		shared := mpiio.Iwrite(f, series(0, 1), mpiio.Shared())
		reaches(4 * world.Size())
		interleave(t, world, f, 8)
		collective := mpiio.IwriteAll(f, owned(world, 8, blocks), mpiio.Own())
		reaches(4 * 8 * blocks * world.Size())
		must.Do(t, mpi.WaitAll(shared, collective))
		must.Do(t, f.Close())
	})
}

func TestFileRequestsAreWaitedForTogetherWithMessages(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm, path string) {
		fill(t, world, path, native(series(0, 2)))
		f := must.Get(mpiio.Open(world, path, mpiio.ReadOnly))(t)
		mine, theirs, ordered := make([]int32, 1), make([]int32, 1), make([]int32, 1)
		if world.Rank() == 1 {
			// Rank 0 starts its collective only after this rank's later, independent read.
			requests := []mpi.Request{mpi.Irecv(world, theirs, 0, 0), mpiio.IreadAll(f, ordered, mpiio.At(4)), mpiio.Iread(f, mine, mpiio.Shared())}
			first, _, err := mpi.WaitAny(requests...)
			must.Do(t, err)
			equal(t, "the first request", first, 2)
			must.Do(t, mpi.Send(world, mine, 0, 0))
			must.Do(t, mpi.WaitAll(requests...))
		} else {
			must.Get(mpi.Recv(world, theirs, 1, 0))(t)
			must.Get(mpiio.Read(f, mine, mpiio.Shared()))(t)
			must.Do(t, mpi.WaitAll(mpiio.IreadAll(f, ordered, mpiio.At(4)), mpi.Isend(world, mine, 1, 0)))
		}
		must.Same(t, "the records", slices.Concat(mine, theirs, ordered), []int32{int32(1 - world.Rank()), int32(world.Rank()), 1})
		must.Do(t, f.Close())
	})
}

func TestSequentialFileStartsAViewAtTheSharedPointer(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm, path string) {
		f := must.Get(mpiio.Open(world, path, mpiio.WriteOnly|mpiio.Create|mpiio.Sequential))(t)
		must.Get(mpiio.WriteAll(f, []byte("hi"), mpiio.Shared()))(t)
		must.Do(t, f.SetView(mpiio.DisplacementCurrent, int32Type, int32Type, mpiio.Native))
		must.Do(t, mpi.WaitAll(mpiio.IwriteAll(f, series(world.Rank(), 1), mpiio.Shared()), mpiio.IwriteAll(f, series(2+world.Rank(), 1), mpiio.Shared())))
		must.Fail(t, must.Err(mpiio.Write(f, series(0, 1), mpiio.At(0))), mpi.ErrUnsupportedOperation, "sequential")
		must.Fail(t, f.Seek(0, io.SeekStart), mpi.ErrUnsupportedOperation)
		must.Fail(t, f.SetSize(0), mpi.ErrUnsupportedOperation)
		must.Do(t, f.Close())
		wantFile(t, "the file", path, append([]byte("hihi"), native(series(0, 4))...))
	})
}

func TestShutDownFinishesFreedRequests(t *testing.T) {
	const blocks = 20_000
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm, path string) {
		session := must.Get(world.Session().NewSession())(t)
		c := must.Get(mpi.CreateFromGroup(must.Get(session.GroupFromPset("mpi://WORLD"))(t), "files", nil))(t)
		f := create(t, c, path)
		interleave(t, c, f, 1)
		mine := owned(c, 1, 2*blocks)
		must.Do(t, mpiio.Iwrite(f, mine[:blocks], mpiio.Own()).Free())
		must.Do(t, mpiio.IwriteAll(f, mine[blocks:], mpiio.Own()).Free())
		must.Do(t, session.Close())
		wantFile(t, "the file", path, native(series(0, 4*blocks)))
		must.Fail(t, must.Err(f.Size()), mpi.ErrOther, "shut down")
	})
}

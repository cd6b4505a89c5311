package mpi_test

import (
	"bytes"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/testenv"
	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

// asProcesses is for what a rank can only measure, or have done to it, in a process of its own.
var asProcesses = mpitest.Over(mpitest.SharedMemory)

func cpuTime(t *testing.T) time.Duration {
	var usage unix.Rusage
	must.Do(t, unix.Getrusage(unix.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func peakMiB(t *testing.T) int {
	_, line, _ := strings.Cut(string(must.Get(os.ReadFile("/proc/self/status"))(t)), "VmHWM:")
	var kib int
	must.Get(fmt.Sscan(line, &kib))(t)
	return kib >> 10
}

func TestWarmMessagesAllocateNothing(t *testing.T) {
	if testenv.Race {
		t.Skip("a build with the race detector receives into a copy, to report uses of a pending buffer")
	}
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		peer := 1 - world.Rank()
		for _, size := range []int{1, 1000, 1 << 16} {
			out, in := make([]float64, size), make([]float64, size)
			send, recv := must.Get(mpi.SendInit(world, out, peer, 0))(t), must.Get(mpi.RecvInit(world, in, peer, 0))(t)
			for _, exchange := range []struct {
				name string
				run  func()
			}{
				{"Send and Recv", func() {
					for turn := range 2 {
						if turn == peer {
							must.Do(t, mpi.Send(world, out, peer, 0))
						} else {
							must.Do(t, second(mpi.Recv(world, in, peer, 0)))
						}
					}
				}},
				{"Isend, Irecv and Wait", func() {
					r := mpi.Irecv(world, in, mpi.AnySource, 0)
					must.Do(t, second(mpi.Isend(world, out, peer, 0).Wait()))
					must.Do(t, second(r.Wait()))
				}},
				{"Start and WaitAll", func() { must.Do(t, mpi.WaitAll(recv.Start(), send.Start())) }},
				{"Sendrecv", func() { must.Do(t, second(mpi.Sendrecv(world, out, peer, 0, in, peer, 0))) }},
			} {
				if n := testing.AllocsPerRun(200, exchange.run); n != 0 {
					t.Errorf("%s of %d elements: %v allocations", exchange.name, size, n)
				}
			}
		}
	}, asProcesses)
}

func TestWaitingRankSleeps(t *testing.T) {
	t.Parallel()
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		const wait = 2 * time.Second
		must.Do(t, world.Barrier())
		before := cpuTime(t)
		switch world.Rank() {
		case 0:
			time.Sleep(wait)
			sendOne(t, world, 0, 1, 0)
			must.Get(mpi.Recv(world, make([]byte, 1<<20), 2, 0))(t)
			return
		case 1:
			wantOne(t, world, 0, 0, 0)
		case 2:
			must.Do(t, mpi.Send(world, make([]byte, 1<<20), 0, 0))
		}
		if used := cpuTime(t) - before; used > wait/20 {
			t.Errorf("used %v of processor time in %v", used, wait)
		}
	}, asProcesses, mpitest.DeadlockAfter(time.Minute))
}

func TestFloodKeepsTheReceiverSmall(t *testing.T) {
	testenv.NeedsGigabytes(t, 0)
	const messages, words = 3 << 20, 1024 / 8
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		buf := make([]int, words)
		switch world.Rank() {
		case 0:
			for i := range messages {
				buf[0], buf[words-1] = i, i
				if err := mpi.Send(world, buf, 1, 1); err != nil {
					t.Fatal(err)
				}
			}
		case 2:
			time.Sleep(time.Second)
			sendOne(t, world, 0, 1, 2)
		case 1:
			wantOne(t, world, 0, 2, 2)
			for i := range messages {
				if _, err := mpi.Recv(world, buf, 0, 1); err != nil || buf[0] != i || buf[words-1] != i {
					t.Fatalf("message %d: got %d, error %v", i, buf[0], err)
				}
			}
			if peak := peakMiB(t); peak >= 128 {
				t.Errorf("grew to %d MiB", peak)
			} else {
				t.Logf("peak %d MiB", peak)
			}
		}
	}, asProcesses)
}

// sparseBuffer returns gigabytes that take little memory: apart from the stretches round the given offsets, they
// are the same few pages mapped over and over.
func sparseBuffer(t *testing.T, size int, ownAt []int) []byte {
	const stretch, access = 4 << 20, unix.PROT_READ | unix.PROT_WRITE
	buf := must.Get(unix.Mmap(-1, 0, size, access, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE))(t)
	t.Cleanup(func() { must.Do(t, unix.Munmap(buf)) })
	fd := must.Get(unix.MemfdCreate("stretch", 0))(t)
	defer unix.Close(fd)
	must.Do(t, unix.Ftruncate(fd, stretch))
	for start := 0; start < size; start += stretch {
		if !slices.ContainsFunc(ownAt, func(i int) bool { return i/stretch == start/stretch }) {
			must.Get(unix.MmapPtr(fd, 0, unsafe.Pointer(&buf[start]), stretch, access, unix.MAP_SHARED|unix.MAP_FIXED|unix.MAP_POPULATE))(t)
		}
	}
	return buf
}

func TestMessagePastFourGiBIsCountedAndMovedExactly(t *testing.T) {
	testenv.NeedsGigabytes(t, 0)
	const size = 1<<32 + 8
	marks := []int{0, 7, 1<<31 - 1, 1 << 31, 1<<31 + 7, 1<<32 - 1, 1 << 32, size - 1}
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		buf := sparseBuffer(t, size, marks)
		if world.Rank() == 0 {
			for i, at := range marks {
				buf[at] = byte(1 + i)
			}
			must.Do(t, mpi.Send(world, buf, 1, 0))
			return
		}
		probed := must.Get(world.Probe(0, 0))(t)
		received := must.Get(mpi.Recv(world, buf, 0, 0))(t)
		for _, status := range []mpi.Status{probed, received} {
			bytes, _ := mpi.Count[byte](status)
			words, whole := mpi.Count[int64](status)
			if _, wholePairs := mpi.Count[complex128](status); bytes != size || words != size/8 || !whole || wholePairs {
				t.Errorf("counted %d bytes and %d words", bytes, words)
			}
		}
		for i, at := range marks {
			if buf[at] != byte(1+i) {
				t.Errorf("byte %d is %d", at, buf[at])
			}
		}
	}, mpitest.Over(mpitest.SharedMemory, mpitest.TCP))
}

// deny makes a system call fail in every thread of this process, as a container's seccomp profile does.
func deny(t *testing.T, call uint32, errno unix.Errno) {
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: call, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(errno)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	must.Do(t, unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	if _, _, err := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC,
		uintptr(unsafe.Pointer(&program))); err != 0 {
		t.Fatal("seccomp:", err)
	}
	if _, _, got := unix.Syscall6(uintptr(call), 0, 0, 0, 0, 0, 0); got != errno {
		t.Fatalf("the call is not denied: %v", got)
	}
}

func TestLargeMessagesSurviveDeniedCrossProcessCopy(t *testing.T) {
	both := []uint32{unix.SYS_PROCESS_VM_READV, unix.SYS_PROCESS_VM_WRITEV}
	for _, c := range []struct {
		errno  unix.Errno
		denied [2][]uint32
	}{
		{unix.EPERM, [2][]uint32{both, both}},
		{unix.ENOSYS, [2][]uint32{both, both}},
		{unix.EPERM, [2][]uint32{both[1:], nil}}, // only the sender's help fails
		{unix.EPERM, [2][]uint32{nil, both[:1]}},
	} {
		mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
			for _, call := range c.denied[world.Rank()] {
				deny(t, call, c.errno)
			}
			for i := range 6 {
				want, got := noise(8<<20+i, byte(i)), make([]byte, 8<<20+i)
				must.Do(t, world.Barrier())
				if world.Rank() == i/3 {
					must.Do(t, mpi.Send(world, want, 1-world.Rank(), 0))
				} else {
					must.Get(mpi.Recv(world, got, 1-world.Rank(), 0))(t)
					if !bytes.Equal(got, want) {
						t.Errorf("message %d arrived changed", i)
					}
				}
			}
		}, asProcesses)
	}
}

func TestSharedMemoryNeedsNoFiles(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		must.Get(mpi.Alloc[byte](world, 1))(t)
		must.Do(t, world.Barrier())
		shared := 0
		for line := range strings.Lines(string(must.Get(os.ReadFile("/proc/self/maps"))(t))) {
			if !strings.Contains(line, " rw-s ") {
				continue
			}
			shared++
			if !strings.Contains(line, "/memfd:muster-") {
				t.Errorf("mapped %s", line)
			}
		}
		if shared < 3 {
			t.Errorf("found %d shared mappings, want two rings and a block", shared)
		}
	}, asProcesses)
}

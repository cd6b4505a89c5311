package shm

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Shared memory passes between processes as the descriptor of a memfd. A memfd counts as a file for ulimit -f, and
// growing one past that limit raises SIGXFSZ. Memory that is too large for a memfd is therefore a System V segment,
// which has no such limit. Its descriptor is an empty memfd, whose file offset is one more than the segment's id.

// largestFile returns the limit of ulimit -f in bytes. The program may change it at any time.
func largestFile() int {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_FSIZE, &limit) != nil {
		return math.MaxInt
	}
	return int(min(limit.Cur, math.MaxInt))
}

// createMemory returns new shared memory, of which the first committed bytes have their pages.
func createMemory(name string, size, committed int) (fd int, memory []byte, err error) {
	if fd, err = unix.MemfdCreate(name, unix.MFD_CLOEXEC); err != nil {
		return -1, nil, err
	}
	if limit := largestFile(); size > limit {
		if memory, err = createSysV(fd, size, committed); err != nil {
			err = fmt.Errorf("ulimit -f allows only %d bytes, and System V shared memory failed: %w", limit, err)
		}
	} else {
		memory, err = createInFile(fd, size, committed)
	}
	if err != nil {
		unix.Close(fd)
		return -1, nil, err
	}
	return fd, memory, nil
}

func createInFile(fd, size, committed int) ([]byte, error) {
	if err := unix.Ftruncate(fd, int64(size)); err != nil {
		return nil, err
	}
	if err := commitInFile(unix.Fallocate, fd, extent{0, committed}); err != nil {
		return nil, err
	}
	return mapShared(fd, 0, size)
}

// commitInFile gives part of a memfd its pages. On older kernels any signal undoes all that the call has done, so under
// a profiler's timer a large one would never end. The pieces therefore shrink until they fit between two signals.
func commitInFile(fallocate func(fd int, mode uint32, offset, size int64) error, fd int, e extent) error {
	for piece := e.size; e.size > 0; piece = min(piece, e.size) {
		switch err := fallocate(fd, 0, int64(e.offset), int64(piece)); {
		case errors.Is(err, unix.EINTR):
			piece = wholePages((piece + 1) / 2)
		case err != nil:
			return err
		default:
			e = extent{e.offset + piece, e.size - piece}
		}
	}
	return nil
}

// commit gives mapped memory its pages, so that running out is an error and never a SIGBUS.
func commit(memory []byte) error {
	err := retry(func() error { return unix.Madvise(memory, unix.MADV_POPULATE_WRITE) })
	if errors.Is(err, unix.EINVAL) { // Before Linux 5.14, pages are committed on first use.
		return nil
	}
	return err
}

// createSysV makes a segment that lasts while some process maps it, and records its id in the empty memfd.
func createSysV(fd, size, committed int) ([]byte, error) {
	id, err := unix.SysvShmGet(unix.IPC_PRIVATE, size, unix.IPC_CREAT|0o600)
	if err != nil {
		return nil, err
	}
	memory, attachErr := unix.SysvShmAttach(id, 0, 0)
	_, removeErr := unix.SysvShmCtl(id, unix.IPC_RMID, nil) // Linux still lets others attach it.
	_, seekErr := unix.Seek(fd, int64(id)+1, io.SeekStart)
	if err = errors.Join(attachErr, removeErr, seekErr); err == nil {
		if err = commit(memory[:committed]); err == nil {
			return memory, nil
		}
	}
	unmap(memory)
	return nil, err
}

// mapWhole maps the memory that a descriptor stands for.
func mapWhole(fd int) ([]byte, error) { return mapFront(fd, math.MaxInt) }

// mapFront maps at most size bytes of it.
func mapFront(fd, size int) ([]byte, error) {
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return nil, err
	}
	if stat.Size == 0 {
		if offset, _ := unix.Seek(fd, 0, io.SeekCurrent); offset > 0 {
			memory, err := unix.SysvShmAttach(int(offset-1), 0, 0)
			size = min(size, len(memory))
			unmap(memory[size:])
			return memory[:size], err
		}
	}
	return mapShared(fd, 0, min(size, int(stat.Size)))
}

// resize makes a mapping cover more of its file, which needs no descriptor. It may move. If it fails, it returns memory.
func resize(memory []byte, size int) ([]byte, error) {
	base, err := unix.MremapPtr(unsafe.Pointer(&memory[0]), uintptr(len(memory)), nil, uintptr(size), unix.MREMAP_MAYMOVE)
	if err != nil {
		return memory, err
	}
	return unsafe.Slice((*byte)(base), size), nil
}

func mapShared(fd, offset, size int) ([]byte, error) {
	base, err := unix.MmapPtr(fd, int64(offset), nil, uintptr(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	return unsafe.Slice((*byte)(base), size), nil
}

// align moves a mapping to a multiple of alignment. If it fails, the mapping is gone.
func align(memory []byte, alignment int) ([]byte, error) {
	base := unsafe.Pointer(&memory[0])
	if uintptr(base)%uintptr(alignment) == 0 {
		return memory, nil
	}
	size := uintptr(wholePages(len(memory)))
	room, err := unix.MmapPtr(-1, 0, nil, size+uintptr(alignment), unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		unmap(memory)
		return nil, err
	}
	reserved, start := unsafe.Slice((*byte)(room), size+uintptr(alignment)), -uintptr(room)%uintptr(alignment)
	moved, err := unix.MremapPtr(base, size, unsafe.Add(room, start), size, unix.MREMAP_MAYMOVE|unix.MREMAP_FIXED)
	if err != nil {
		unmap(memory)
		unmap(reserved)
		return nil, err
	}
	unmap(reserved[:start])
	unmap(reserved[start+size:])
	return unsafe.Slice((*byte)(moved), len(memory)), nil
}

func wholePages(size int) int {
	page := os.Getpagesize()
	return (size + page - 1) / page * page
}

func unmap(memory []byte) {
	if len(memory) > 0 {
		_ = unix.MunmapPtr(unsafe.Pointer(&memory[0]), uintptr(len(memory))) // It fails only for what is not a mapping.
	}
}

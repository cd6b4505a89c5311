package shm

import (
	"io"
	"sync"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/host"
	"github.com/muster-mpi/muster/internal/transport"
	"github.com/muster-mpi/muster/internal/vector"
)

// peerMemory is the way into a peer's memory: its heap is mapped here, and the rest is reached through the kernel.
type peerMemory struct {
	pid     int
	denied  atomic.Bool
	dead    atomic.Bool // its pid may be somebody else's by now
	copying sync.Mutex  // keeps heap mapped
	heap    []byte      // at least a page of it, until the link is forgotten

	outOfSpace bool // under ulimit -v, heap grows no more
}

// AdmitSiblings lets the processes that descend from the launcher copy to and from this one. Yama, as on Ubuntu,
// otherwise allows that to ancestors only. Without Yama the call fails, and is not needed.
func AdmitSiblings(launcherPID int) {
	if launcherPID > 0 {
		_ = unix.Prctl(unix.PR_SET_PTRACER, uintptr(launcherPID), 0, 0, 0)
	}
}

func (l *link) Expose(memory []byte) transport.Region {
	address := uintptr(unsafe.Pointer(unsafe.SliceData(memory)))
	region := transport.Region{Address: uint64(address)}
	if offset, ok := l.t.locate(address, len(memory)); ok {
		region.Heap = uint64(offset) + 1
	}
	return region
}

func (l *link) ChunkCounters() (inbound, outbound *atomic.Uint64) {
	if l.out.port != nil {
		outbound = &l.out.port.chunkCounter
	}
	return &l.inPort.chunkCounter, outbound
}

func (l *link) Reaches(region transport.Region) bool {
	return l.out.inbox != nil && (region.Heap != 0 || !l.denied.Load() && l.pid != 0)
}

func (r *peerMemory) Read(dst []byte, src transport.Region, offset int) error {
	if src.Heap != 0 {
		r.copying.Lock()
		defer r.copying.Unlock()
		if memory := r.inHeap(int(src.Heap-1)+offset, len(dst)); memory != nil {
			vector.Copy(dst, memory)
			return nil
		}
	}
	return r.copyThroughKernel(unix.SYS_PROCESS_VM_READV, dst, src.Address+uint64(offset))
}

func (r *peerMemory) Write(dst transport.Region, offset int, src []byte) error {
	if dst.Heap != 0 {
		r.copying.Lock()
		defer r.copying.Unlock()
		if memory := r.inHeap(int(dst.Heap-1)+offset, len(src)); memory != nil {
			vector.Copy(memory, src)
			return nil
		}
	}
	return r.copyThroughKernel(unix.SYS_PROCESS_VM_WRITEV, src, dst.Address+uint64(offset))
}

// copyThroughKernel is a raw call because a chunk takes a fraction of a millisecond at most.
func (r *peerMemory) copyThroughKernel(call uintptr, local []byte, address uint64) error {
	if r.dead.Load() {
		return unix.ESRCH
	}
	if r.denied.Load() {
		return unix.EPERM
	}
	here := unix.Iovec{Base: unsafe.SliceData(local)}
	here.SetLen(len(local))
	there := unix.RemoteIovec{Base: uintptr(address), Len: len(local)}
	copied, _, errno := unix.RawSyscall6(call, uintptr(r.pid),
		uintptr(unsafe.Pointer(&here)), 1, uintptr(unsafe.Pointer(&there)), 1, 0)
	switch {
	case errno != 0:
		// A fault concerns one buffer, such as device memory. Anything else is the kernel's policy.
		r.denied.Store(errno != unix.EFAULT)
		return errno
	case int(copied) != len(local):
		return io.ErrShortWrite
	}
	return nil
}

// inHeap returns part of the peer's heap, whose mapping grows as needed, or nil if it cannot.
func (r *peerMemory) inHeap(offset, size int) []byte {
	const step = 1 << 20
	if end := offset + size; end > len(r.heap) {
		if r.heap == nil || r.outOfSpace {
			return nil
		}
		end = (end + step - 1) / step * step
		if end-len(r.heap) > host.SpareAddressSpace() {
			r.outOfSpace = true
			return nil
		}
		var err error
		if r.heap, err = resize(r.heap, end); err != nil {
			return nil
		}
	}
	return r.heap[offset : offset+size]
}

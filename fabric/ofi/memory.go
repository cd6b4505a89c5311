//go:build ofi

package ofi

// #include "calls.h"
import "C"

import (
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/p2p/offload"
)

// The memory for packets is registered once, where the provider asks for that. Other buffers are registered and
// pinned for the length of an operation.
type memory struct {
	mode         C.int // the provider's FI_MR_* bits
	packets      []byte
	packetRegion region
	pinned       []pinnedBuffer // by operation
	keys         C.uint64_t
}

const modeLocal = C.FI_MR_LOCAL

type region struct {
	mr   *C.struct_fid_mr
	desc C.uintptr_t
}

type pinnedBuffer struct {
	region
	pinner runtime.Pinner
	open   bool
}

func addressOf(buf []byte) C.uintptr_t {
	return C.uintptr_t(uintptr(unsafe.Pointer(unsafe.SliceData(buf))))
}

func (e *endpoint) mapPackets(bytes int) (packets []byte, err error) {
	if e.packets, err = unix.Mmap(-1, 0, bytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON); err == nil {
		e.packetRegion, err = e.register(e.packets, C.FI_SEND|C.FI_RECV)
	}
	return e.packets, err
}

func (e *endpoint) register(buf []byte, access C.uint64_t) (region, error) {
	if e.mode&modeLocal == 0 {
		return region{}, nil
	}
	var mr *C.struct_fid_mr
	e.keys++
	err := check("fi_mr_reg", C.muster_ofi_register(e.domain, addressOf(buf), C.size_t(len(buf)), access, e.keys, &mr))
	if err != nil {
		return region{}, err
	}
	r := region{mr: mr}
	if e.mode&C.FI_MR_ENDPOINT != 0 {
		if err = check("fi_mr_bind", C.fi_mr_bind(mr, &e.c.ep.fid, 0)); err == nil {
			err = check("fi_mr_enable", C.fi_mr_enable(mr))
		}
	}
	if err != nil {
		r.release()
		return r, err
	}
	r.desc = C.uintptr_t(uintptr(C.fi_mr_desc(mr)))
	return r, nil
}

func (r *region) release() {
	if r.mr != nil {
		C.fi_close(&r.mr.fid) // It only fails while the provider uses the region.
	}
	*r = region{}
}

// pin returns the descriptor of a buffer that an operation is about to use.
func (e *endpoint) pin(op offload.Op, buf []byte, access C.uint64_t) (desc C.uintptr_t, err error) {
	if addressOf(buf)-addressOf(e.packets) < C.uintptr_t(len(e.packets)) {
		return e.packetRegion.desc, nil
	}
	l := &e.pinned[op]
	l.open = true
	l.pinner.Pin(&buf[0])
	l.region, err = e.register(buf, access)
	return l.desc, err
}

func (l *pinnedBuffer) end() {
	if l.open {
		l.open = false
		l.release()
		l.pinner.Unpin()
	}
}

func (e *endpoint) releaseMemory() error {
	for op := range e.pinned {
		e.pinned[op].end()
	}
	e.packetRegion.release()
	if e.packets == nil {
		return nil
	}
	return unix.Munmap(e.packets)
}

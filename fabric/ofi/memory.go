//go:build ofi

package ofi

// #include "calls.h"
import "C"

import (
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/p2p/offload"
)

// The memory for packets is registered once, where the provider asks for that. Other buffers are registered and
// pinned for the length of an operation.
type memory struct {
	packets      []byte
	packetRegion region
	pinned       []pinnedBuffer // by operation
}

type pinnedBuffer struct {
	region
	pinner runtime.Pinner
	open   bool
}

func (e *endpoint) mapPackets(bytes int) (packets []byte, err error) {
	if e.packets, err = unix.Mmap(-1, 0, bytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON); err == nil {
		e.packetRegion, err = e.registerLocal(e.packets, C.FI_SEND|C.FI_RECV)
	}
	return e.packets, err
}

// pin returns the descriptor of a buffer that an operation is about to use.
func (e *endpoint) pin(op offload.Op, buf []byte, access C.uint64_t) (desc C.uintptr_t, err error) {
	if addressOf(buf)-addressOf(e.packets) < C.uintptr_t(len(e.packets)) {
		return e.packetRegion.desc, nil
	}
	l := &e.pinned[op]
	l.open = true
	l.pinner.Pin(&buf[0])
	l.region, err = e.registerLocal(buf, access)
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

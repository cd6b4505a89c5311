//go:build ofi

package ofi

// #include <stdlib.h>
// #include "calls.h"
import "C"

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"unsafe"

	"github.com/muster-mpi/muster/internal/p2p/offload"
)

func init() { offload.Register("ofi", open) }

// An endpoint is an offload.Fabric: the provider matches the messages.
type endpoint struct {
	*device
	c      *C.struct_muster_ofi
	self   C.uintptr_t // c again
	job    offload.Job
	limits offload.Limits
	peers  []C.fi_addr_t

	memory
	ownOp    offload.Op   // for peeks and greetings
	deferred []completion // read while waiting for something else
	active   []bool       // by operation
}

func open(job offload.Job) (offload.Fabric, error) {
	d, err := openDevice(C.FI_TAGGED|C.FI_SEND|C.FI_RECV, job)
	if err != nil {
		return nil, err
	}
	e := &endpoint{device: d, job: job, limits: limitsOf(d.info, job.Size)}
	e.c = (*C.struct_muster_ofi)(C.calloc(1, C.sizeof_struct_muster_ofi))
	e.self, e.c.ep, e.c.cq, e.c.looks = C.uintptr_t(uintptr(unsafe.Pointer(e.c))), d.ep, d.cq, d.looks()
	e.makeRoom(0)
	switch {
	case !e.canPeek():
		return e, nil
	case d.info.rx_attr.iov_limit < 3 || e.mode&C.FI_MR_LOCAL != 0: // To register a buffer costs more than a short copy.
		return peeker{e}, nil
	}
	return scatterer{peeker{e}}, nil
}

// mixesUpMasks recognizes the shm provider of libfabric 1.17 and 1.18. It compares a new receive with the messages
// that it keeps under the mask of some earlier receive, so it must never be given one.
func mixesUpMasks(info *C.struct_fi_info) bool {
	release := info.fabric_attr.prov_version >> 16
	return providerOf(info) == "shm" && (release == 117 || release == 118)
}

func limitsOf(info *C.struct_fi_info, ranks int) offload.Limits {
	const most = 1 << 40
	usable := cmp.Or(bits.Len64(uint64(info.ep_attr.mem_tag_format)), 64)
	limits := offload.SplitBits(min(usable, greetingBit), ranks)
	if mixesUpMasks(info) {
		limits = offload.Limits{}
	}
	limits.Inject, limits.Message = int(min(info.tx_attr.inject_size, most)), int(min(info.ep_attr.max_msg_size, most))
	// Some providers keep unexpected messages in the entries of posted receives.
	limits.Sends, limits.Receives = int(min(info.tx_attr.size, most)), int(min(info.rx_attr.size, most))/2
	return limits
}

func (e *endpoint) Limits() offload.Limits { return e.limits }
func (e *endpoint) Address() []byte        { return e.address }

func (e *endpoint) Prepare(ops, bytes int) ([]byte, error) {
	e.makeRoom(ops)
	return e.mapPackets(bytes)
}

// makeRoom provides for the layer's operations and our own, none of which may be under way.
func (e *endpoint) makeRoom(ops int) {
	C.free(unsafe.Pointer(e.c.contexts))
	e.c.contexts = (*C.struct_fi_context2)(C.calloc(C.size_t(ops+1), C.sizeof_struct_fi_context2))
	e.ownOp, e.pinned, e.active = offload.Op(ops), make([]pinnedBuffer, ops+1), make([]bool, ops+1)
}

func (e *endpoint) AtExit(f func()) { runAtExit(f) }

func (e *endpoint) Connect(addresses [][]byte) (err error) {
	e.peers = make([]C.fi_addr_t, len(addresses))
	for rank, address := range addresses {
		if e.peers[rank], err = e.insert(address); err != nil {
			return fmt.Errorf("reaching rank %d: %w", rank, err)
		}
	}
	if e.provider == "shm" {
		if err = e.greetAll(); err == nil {
			e.removeFile()
		}
	}
	return err
}

func (e *endpoint) Close() error {
	err := errors.Join(e.closeEndpoint(), e.releaseMemory(), e.closeRest())
	C.free(unsafe.Pointer(e.c.contexts))
	C.free(unsafe.Pointer(e.c))
	return err
}

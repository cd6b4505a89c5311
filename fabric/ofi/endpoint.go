//go:build ofi

package ofi

// #include <stdlib.h>
// #include "calls.h"
import "C"

import (
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/p2p/offload"
)

func init() { offload.Register("ofi", open) }

// An endpoint is an offload.Fabric on a reliable datagram endpoint.
type endpoint struct {
	c        *C.struct_muster_ofi
	self     C.uintptr_t // c again
	job      offload.Job
	provider string
	limits   offload.Limits
	domain   *C.struct_fid_domain
	vector   *C.struct_fid_av
	objects  []C.fid_t // in the order of their opening
	address  []byte
	peers    []C.fi_addr_t

	memory
	ownOp    offload.Op   // for peeks and greetings
	deferred []completion // read while waiting for something else
	active   []bool       // by operation
}

func open(job offload.Job) (offload.Fabric, error) {
	C.muster_ofi_save_signals()
	defer C.muster_ofi_restore_signals()
	if err := load(); err != nil {
		return nil, err
	}
	found, err := findProviders(job)
	if err != nil {
		return nil, err
	}
	defer C.muster_ofi_freeinfo(found)
	info, err := chooseDomain(found, job)
	if err != nil {
		return nil, err
	}
	e := &endpoint{job: job, provider: providerOf(info), limits: limitsOf(info, job.Size)}
	e.c = (*C.struct_muster_ofi)(C.calloc(1, C.sizeof_struct_muster_ofi))
	e.self, e.c.looks = C.uintptr_t(uintptr(unsafe.Pointer(e.c))), 1
	if e.provider == "shm" {
		e.c.looks = 16 // A look costs far less than the call from Go.
	}
	e.mode = info.domain_attr.mr_mode
	e.makeRoom(0)
	if err := e.openObjects(info); err != nil {
		return nil, errors.Join(errclass.New(errclass.Other, "libfabric's provider %s: %w", e.provider, err), e.Close())
	}
	if info.domain_attr.cq_data_size >= 8 && e.canPeek() {
		e.c.has_words = 1
		return peeker{e}, nil
	}
	return e, nil
}

func (e *endpoint) openObjects(info *C.struct_fi_info) error {
	var (
		fabric *C.struct_fid_fabric
		domain *C.struct_fid_domain
		vector *C.struct_fid_av
	)
	vectorAttr := C.struct_fi_av_attr{_type: info.domain_attr.av_type, count: C.size_t(e.job.Size)}
	queueAttr := C.struct_fi_cq_attr{format: C.FI_CQ_FORMAT_TAGGED, size: info.tx_attr.size + info.rx_attr.size}
	c := e.c
	for _, step := range []func() error{
		func() error { return opened(e, "fi_fabric", &fabric, C.muster_ofi_fabric(info.fabric_attr, &fabric)) },
		func() error { return opened(e, "fi_domain", &domain, C.fi_domain(fabric, info, &domain, nil)) },
		func() error { return opened(e, "fi_av_open", &vector, C.fi_av_open(domain, &vectorAttr, &vector, nil)) },
		func() error { return opened(e, "fi_cq_open", &c.cq, C.fi_cq_open(domain, &queueAttr, &c.cq, nil)) },
		func() error { return opened(e, "fi_endpoint", &c.ep, C.fi_endpoint(domain, info, &c.ep, nil)) },
		func() error { return check("fi_ep_bind", C.fi_ep_bind(c.ep, &vector.fid, 0)) },
		func() error { return check("fi_ep_bind", C.fi_ep_bind(c.ep, &c.cq.fid, C.FI_TRANSMIT|C.FI_RECV)) },
		func() error { return check("fi_enable", C.fi_enable(c.ep)) },
		e.readAddress,
	} {
		if err := step(); err != nil {
			return err
		}
	}
	e.domain, e.vector = domain, vector
	return nil
}

// opened notes an object for Close. Each of libfabric's begins with its fid.
func opened[T any](e *endpoint, call string, object **T, result C.int) error {
	if result == 0 {
		e.objects = append(e.objects, C.fid_t(unsafe.Pointer(*object)))
	}
	return check(call, result)
}

// firstAddressSize is the room that fi_getname is offered first. Tests lower it.
var firstAddressSize = C.FI_NAME_MAX

func (e *endpoint) readAddress() error {
	for room := firstAddressSize; ; {
		address, size := make([]byte, room), C.size_t(room)
		result := C.fi_getname(&e.c.ep.fid, unsafe.Pointer(&address[0]), &size)
		if int(size) <= room || result != 0 && result != -C.FI_ETOOSMALL {
			e.address = address[:min(int(size), room)]
			return check("fi_getname", result)
		}
		room = int(size)
	}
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

func (e *endpoint) Connect(addresses [][]byte) error {
	e.peers = make([]C.fi_addr_t, len(addresses))
	for rank, address := range addresses {
		address = append(slices.Clip(address), 0) // It may be a string.
		if inserted := C.fi_av_insert(e.vector, unsafe.Pointer(&address[0]), 1, &e.peers[rank], 0, nil); inserted != 1 {
			return errors.Join(fmt.Errorf("libfabric's provider %s refuses the address of rank %d", e.provider, rank),
				check("fi_av_insert", inserted))
		}
	}
	if e.provider == "shm" {
		return e.removeFile()
	}
	return nil
}

func (e *endpoint) Close() error {
	var errs []error
	for i, object := range slices.Backward(e.objects) {
		errs = append(errs, check("fi_close", C.fi_close(object)))
		if i == len(e.objects)-1 { // The endpoint has let go of its buffers.
			errs = append(errs, e.releaseMemory())
		}
	}
	C.free(unsafe.Pointer(e.c.contexts))
	C.free(unsafe.Pointer(e.c))
	return errors.Join(errs...)
}

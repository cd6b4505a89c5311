//go:build ofi

package ofi

// #include "calls.h"
import "C"

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unsafe"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/p2p/offload"
)

// A device is a reliable datagram endpoint, with the objects of libfabric that it needs.
type device struct {
	provider    string
	infos, info *C.struct_fi_info // all that fit, and the chosen one
	fabric      *C.struct_fid_fabric
	domain      *C.struct_fid_domain
	vector      *C.struct_fid_av
	cq          *C.struct_fid_cq
	ep          *C.struct_fid_ep
	objects     []C.fid_t // but for the endpoint, in the order of their opening
	address     []byte
	descriptor  C.int // becomes readable when the provider wants a poll; or -1

	mode          C.int // the provider's FI_MR_* bits
	registrations int
}

// onOpening lets a test change what the provider seems to ask for.
var onOpening func(*device)

func openDevice(caps C.uint64_t, job offload.Job) (*device, error) {
	C.muster_ofi_save_signals()
	defer C.muster_ofi_restore_signals()
	if err := load(job.Size); err != nil {
		return nil, err
	}
	found, err := findProviders(caps, job)
	if err != nil {
		return nil, err
	}
	d := &device{infos: found, descriptor: -1}
	if d.info, err = chooseDomain(found, job); err != nil {
		return nil, errors.Join(err, d.closeRest())
	}
	d.provider, d.mode = providerOf(d.info), d.info.domain_attr.mr_mode
	if onOpening != nil {
		onOpening(d)
	}
	if err := d.openObjects(job.Size, caps&C.FI_TAGGED == 0); err != nil {
		return nil, errors.Join(errclass.New(errclass.Other, "libfabric's provider %s: %w", d.provider, err), d.closeEndpoint(), d.closeRest())
	}
	return d, nil
}

func (d *device) openObjects(peers int, wantsDescriptor bool) error {
	// C writes to these, so they cannot lie in a struct that holds Go's pointers.
	var (
		fabric *C.struct_fid_fabric
		domain *C.struct_fid_domain
		vector *C.struct_fid_av
		ep     *C.struct_fid_ep
	)
	defer func() { d.fabric, d.domain, d.vector, d.ep = fabric, domain, vector, ep }()
	info := d.info
	vectorAttr := C.struct_fi_av_attr{_type: info.domain_attr.av_type, count: C.size_t(peers)}
	for _, step := range []func() error{
		func() error { return opened(d, "fi_fabric", &fabric, C.muster_ofi_fabric(info.fabric_attr, &fabric)) },
		func() error { return opened(d, "fi_domain", &domain, C.fi_domain(fabric, info, &domain, nil)) },
		func() error { return opened(d, "fi_av_open", &vector, C.fi_av_open(domain, &vectorAttr, &vector, nil)) },
		func() error { return d.openQueue(domain, wantsDescriptor && d.signalsDescriptor()) },
		func() error { return check("fi_endpoint", C.fi_endpoint(domain, info, &ep, nil)) },
		func() error { return check("fi_ep_bind", C.fi_ep_bind(ep, &vector.fid, 0)) },
		func() error { return check("fi_ep_bind", C.fi_ep_bind(ep, &d.cq.fid, C.FI_TRANSMIT|C.FI_RECV)) },
		func() error { return check("fi_enable", C.fi_enable(ep)) },
		func() error { return d.readAddress(ep) },
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// signalsDescriptor recognizes the providers whose descriptor reports what comes from the network. That of others, such
// as psm3, only reports what a poll has already found.
func (d *device) signalsDescriptor() bool {
	return strings.HasSuffix(d.provider, ";ofi_rxm") || slices.Contains([]string{"cxi", "efa", "net", "tcp"}, d.provider)
}

func (d *device) openQueue(domain *C.struct_fid_domain, withDescriptor bool) error {
	attr := C.struct_fi_cq_attr{format: C.FI_CQ_FORMAT_TAGGED, size: d.info.tx_attr.size + d.info.rx_attr.size}
	if withDescriptor {
		attr.wait_obj = C.FI_WAIT_FD
	}
	var cq *C.struct_fid_cq
	err := opened(d, "fi_cq_open", &cq, C.fi_cq_open(domain, &attr, &cq, nil))
	if err != nil && withDescriptor { // Older versions of efa have none.
		return d.openQueue(domain, false)
	}
	var descriptor C.int
	if withDescriptor && C.fi_control(&cq.fid, C.FI_GETWAIT, unsafe.Pointer(&descriptor)) == 0 {
		d.descriptor = descriptor
	}
	d.cq = cq
	return err
}

// opened notes an object for closeRest. Each of libfabric's begins with its fid.
func opened[T any](d *device, call string, object **T, result C.int) error {
	if result == 0 {
		d.objects = append(d.objects, C.fid_t(unsafe.Pointer(*object)))
	}
	return check(call, result)
}

// firstAddressSize is the room that fi_getname is offered first. Tests lower it.
var firstAddressSize = C.FI_NAME_MAX

func (d *device) readAddress(ep *C.struct_fid_ep) error {
	for room := firstAddressSize; ; {
		address, size := make([]byte, room), C.size_t(room)
		result := C.fi_getname(&ep.fid, unsafe.Pointer(&address[0]), &size)
		if int(size) <= room || result != 0 && result != -C.FI_ETOOSMALL {
			d.address = address[:min(int(size), room)]
			return check("fi_getname", result)
		}
		room = int(size)
	}
}

// looks returns how often one call from Go should try the completion queue.
func (d *device) looks() C.int {
	if d.provider == "shm" {
		return 16 // A look costs far less than the call.
	}
	return 1
}

// insert returns the number by which a peer is addressed.
func (d *device) insert(address []byte) (peer C.fi_addr_t, err error) {
	padded := make([]byte, max(len(address), len(d.address))+1) // It may be a string, or of another family than ours.
	copy(padded, address)
	if inserted := C.fi_av_insert(d.vector, unsafe.Pointer(&padded[0]), 1, &peer, 0, nil); inserted != 1 {
		err = errors.Join(fmt.Errorf("libfabric's provider %s refuses its address", d.provider), check("fi_av_insert", inserted))
	}
	return peer, err
}

// removeFile takes the shm provider's memory out of /dev/shm, once every peer has mapped it. The provider would only do
// so when the endpoint is closed, which a killed process never does.
func (d *device) removeFile() {
	_, name, _ := bytes.Cut(bytes.TrimRight(d.address, "\x00"), []byte("://"))
	_ = os.Remove(filepath.Join("/dev/shm", string(name))) // The job works without.
}

// closeEndpoint makes the provider let go of all buffers. closeRest follows when their registrations have been released.
func (d *device) closeEndpoint() error {
	if d.ep == nil {
		return nil
	}
	return check("fi_close", C.fi_close(&d.ep.fid))
}

func (d *device) closeRest() (err error) {
	for _, object := range slices.Backward(d.objects) {
		err = errors.Join(err, check("fi_close", C.fi_close(object)))
	}
	C.muster_ofi_freeinfo(d.infos)
	return err
}

//go:build ofi

package ofi

// #cgo noescape muster_ofi_register
// #cgo nocallback muster_ofi_register
// #include "calls.h"
import "C"

import (
	"math/rand/v2"
	"unsafe"
)

const modeLocal = C.FI_MR_LOCAL

// A region is registered memory. The zero value stands for memory that needs no registration.
type region struct {
	mr   *C.struct_fid_mr
	desc C.uintptr_t
}

func addressOf(buf []byte) C.uintptr_t {
	return C.uintptr_t(uintptr(unsafe.Pointer(unsafe.SliceData(buf))))
}

// registerLocal registers a buffer of this rank's own operations, if the provider asks for that.
func (d *device) registerLocal(buf []byte, access C.uint64_t) (region, error) {
	if d.mode&modeLocal == 0 {
		return region{}, nil
	}
	return d.register(buf, access)
}

func (d *device) register(buf []byte, access C.uint64_t) (region, error) {
	const mostTries = 16 // to find a free key, of which there may be as few as 65,536
	var mr *C.struct_fid_mr
	result := C.int(-C.FI_ENOKEY)
	for tries := 0; tries < mostTries && result == -C.FI_ENOKEY; tries++ {
		result = C.muster_ofi_register(d.domain, addressOf(buf), C.size_t(len(buf)), access, d.drawKey(), &mr)
	}
	err := check("fi_mr_reg", result)
	if err != nil {
		return region{}, err
	}
	d.registrations++
	r := region{mr: mr}
	if d.mode&C.FI_MR_ENDPOINT != 0 {
		if err = check("fi_mr_bind", C.fi_mr_bind(mr, &d.ep.fid, 0)); err == nil {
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

// drawKey is for providers that leave the choice to us. A random key keeps a stray access out of the program's memory.
func (d *device) drawKey() C.uint64_t {
	bits := min(max(8*int(d.info.domain_attr.mr_key_size), 8), 63) // All ones is FI_KEY_NOTAVAIL.
	return C.uint64_t(rand.Uint64() >> (64 - bits))
}

func (r *region) release() {
	if r.mr != nil {
		C.fi_close(&r.mr.fid) // It only fails while the provider uses the region.
	}
	*r = region{}
}

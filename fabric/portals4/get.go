//go:build portals4 && cgo

package portals4

// #include "calls.h"
import "C"

import (
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/muster-mpi/muster/internal/p2p/offload"
)

// Exposed data is an entry on a portal of its own, where its key is the match bits. Gets pass while the portal of
// messages is disabled.
type exposures struct {
	exposed   map[uint64]*exposure
	lingering []*exposure // concealed while the interface was still using them
}

type exposure struct {
	entry  C.ptl_handle_me_t
	pinner runtime.Pinner
}

func (e *endpoint) Expose(key uint64, data []byte) error {
	if len(e.exposed)+len(e.lingering) >= e.mostExposed() {
		return offload.ErrBusy
	} else if e.overUDP && !gettableOverUDP(len(data)) {
		return errors.ErrUnsupported
	}
	x := &exposure{}
	result := C.muster_ptl_expose(e.c, C.uint64_t(key), pin(&x.pinner, data), C.size_t(len(data)))
	if result != C.PTL_OK {
		x.pinner.Unpin()
		return checkStart("PtlMEAppend", result)
	}
	x.entry, e.exposed[key] = e.c.entry, x
	return nil
}

func (e *endpoint) Conceal(key uint64) {
	if x := e.exposed[key]; !x.unlink() {
		e.lingering = append(e.lingering, x)
	}
	delete(e.exposed, key)
}

func (e *endpoint) concealLingering() {
	e.lingering = slices.DeleteFunc(e.lingering, (*exposure).unlink)
}

func (x *exposure) unlink() bool {
	if C.muster_ptl_unlink(x.entry) == C.PTL_IN_USE {
		return false
	}
	x.pinner.Unpin()
	return true
}

func (e *endpoint) Get(op offload.Op, from int, key uint64, offset int, buf []byte) error {
	l := &e.links[from]
	if e.failure != nil {
		return e.failure
	} else if e.overUDP && l.gets > 0 {
		return offload.ErrBusy
	}
	o := e.begin(op, getting, buf)
	o.link = l
	l.gets++
	if e.overUDP { // A reply may come after the get has expired.
		o.wire = make([]byte, paddedSize(len(buf)))
	}
	e.startClock(o)
	return o.unlessFailed(checkStart("PtlGet", C.muster_ptl_get(e.c, o.token(), l.address, C.uint64_t(key), C.size_t(offset),
		pin(&o.pinner, o.wire), C.size_t(len(o.wire)))))
}

func (e *endpoint) got(o *operation, size int) {
	if size < len(o.buf) {
		e.finish(o, 0, fmt.Errorf("a Portals 4 get returned %d of %d bytes", size, len(o.buf)))
		return
	}
	if e.overUDP {
		copy(o.buf, o.wire)
	}
	e.finish(o, len(o.buf), nil)
}

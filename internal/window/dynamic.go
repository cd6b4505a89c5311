package window

import (
	"cmp"
	"slices"
	"unsafe"

	"github.com/muster-mpi/muster/internal/errclass"
)

// A region is memory that is attached to a dynamic window, and the displacement of its first byte.
type region struct {
	address int
	memory  []byte
}

// end counts an empty region as one byte, so that no two start at the same address.
func (r region) end() int { return r.address + max(len(r.memory), 1) }

// regions are in order of address, and do not overlap.
type regions []region

func (rs regions) search(address int) (int, bool) {
	return slices.BinarySearchFunc(rs, address, func(r region, a int) int { return cmp.Compare(r.address, a) })
}

// holding returns the only region that a run of bytes can start in, joined with those that the run goes on into.
func (rs regions) holding(address, length int) region {
	i, found := rs.search(address)
	if !found {
		i--
	}
	if i < 0 {
		return region{}
	}
	joined := rs[i]
	for _, r := range rs[i+1:] {
		if r.address != joined.address+len(joined.memory) || r.address-address >= length {
			break
		}
		joined.memory = unsafe.Slice(unsafe.SliceData(joined.memory), len(joined.memory)+len(r.memory))
	}
	return joined
}

var errNotDynamic = errclass.New(errclass.RMAFlavor, "the window is not a dynamic one")

// Attach opens memory to the other ranks, at the displacements from address on. Blocks that touch there must be
// parts of one array.
func (w *Window) Attach(op string, memory []byte, address int) error {
	return w.withLock(op, func() error {
		if w.flavor != Dynamic {
			return errNotDynamic
		}
		r := region{address, memory}
		i, _ := w.regions.search(address)
		if i > 0 && w.regions[i-1].end() > address || i < len(w.regions) && w.regions[i].address < r.end() {
			return errclass.New(errclass.RMAAttach, "the %d bytes at %#x overlap memory that is attached", len(memory), address)
		}
		w.regions = slices.Insert(w.regions, i, r)
		return nil
	})
}

// Detach undoes the Attach at address.
func (w *Window) Detach(op string, address int) error {
	return w.withLock(op, func() error {
		if w.flavor != Dynamic {
			return errNotDynamic
		}
		i, found := w.regions.search(address)
		if !found {
			return errclass.New(errclass.Base, "no attached memory starts at byte %#x", address)
		}
		w.regions = slices.Delete(w.regions, i, i+1)
		return nil
	})
}

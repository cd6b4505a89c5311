package check

import "github.com/muster-mpi/muster/internal/datatype"

// An index holds the buffers of pending operations. A scattered one stands there as its hull, until another buffer
// meets that hull. Then it is broken up into its runs, so that the columns of a grid are not each compared with each.
type index struct {
	runs, hulls rangeSet[*entry]
	pieces      int // runs of scattered buffers
}

type entry struct {
	buf  datatype.Buffer
	op   *operation
	hull *rangeNode[*entry] // nil if there are runs
	runs []*rangeNode[*entry]
	// whole says that there was no room for the runs.
	whole bool
}

func (x *index) add(op *operation, buffers []datatype.Buffer) (entries []*entry) {
	for _, buf := range buffers {
		h := hull(buf)
		if h.empty() {
			continue
		}
		e := &entry{buf: buf, op: op}
		if _, contiguous := buf.Bytes(); contiguous {
			e.runs = append(e.runs, x.runs.add(int(h.start), int(h.end), 0, e))
		} else {
			e.hull = x.hulls.add(int(h.start), int(h.end), 0, e)
		}
		entries = append(entries, e)
	}
	return entries
}

func (x *index) remove(entries []*entry) {
	for _, e := range entries {
		if e.hull != nil {
			x.hulls.remove(e.hull)
			continue
		}
		for _, run := range e.runs {
			x.runs.remove(run)
		}
		x.pieces -= len(e.runs) - 1
	}
}

func (x *index) breakUp(e *entry) {
	count := 0
	for range e.buf.Type.Runs(e.buf.Count, 0) {
		count++
	}
	e.whole = x.pieces+count > mostRanges
	if e.whole {
		return
	}
	x.hulls.remove(e.hull)
	e.hull, x.pieces = nil, x.pieces+count-1
	for disp, length := range e.buf.Type.Runs(e.buf.Count, 0) {
		start := int(uintptr(e.buf.Base)) + disp
		e.runs = append(e.runs, x.runs.add(start, start+length, 0, e))
	}
}

// find returns an entry that has a byte of buf, or nil.
func (x *index) find(buf datatype.Buffer) *entry {
	h := hull(buf)
	if h.empty() {
		return nil
	}
	var met []*entry
	x.hulls.root.each(int(h.start), int(h.end), func(n *rangeNode[*entry]) bool {
		met = append(met, n.value)
		return true
	})
	for _, e := range met {
		if !e.whole {
			x.breakUp(e)
		}
		if e.whole && anyOverlap([]datatype.Buffer{buf}, []datatype.Buffer{e.buf}) {
			return e
		}
	}
	if x.runs.find(int(h.start), int(h.end), nobody) == nil {
		return nil
	}
	for disp, length := range buf.Type.Runs(buf.Count, 0) {
		start := int(uintptr(buf.Base)) + disp
		if n := x.runs.find(start, start+length, nobody); n != nil {
			return n.value
		}
	}
	return nil
}

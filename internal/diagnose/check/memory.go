package check

import (
	"cmp"
	"hash/crc32"
	"slices"

	"github.com/muster-mpi/muster/internal/datatype"
)

// An addressRange is the addresses from start up to end.
type addressRange struct{ start, end uintptr }

func (s addressRange) empty() bool { return s.start >= s.end }

func (s addressRange) within(other addressRange) addressRange {
	return addressRange{max(s.start, other.start), min(s.end, other.end)}
}

// hull returns the addressRange from the first byte that buf touches to its last.
func hull(buf datatype.Buffer) addressRange {
	if buf.Size() == 0 {
		return addressRange{}
	}
	lo, hi, _ := buf.Type.Span(buf.Count) // A Buffer is checked when it is made.
	return addressRange{uintptr(buf.Base) + uintptr(lo), uintptr(buf.Base) + uintptr(hi)}
}

func hullOfAll(buffers []datatype.Buffer) (all addressRange) {
	for _, buf := range buffers {
		if next := hull(buf); all.empty() {
			all = next
		} else if !next.empty() {
			all = addressRange{min(all.start, next.start), max(all.end, next.end)}
		}
	}
	return all
}

// touched returns the runs of bytes that buffers have within limits, in order of their starts.
func touched(buffers []datatype.Buffer, limits addressRange) (runs []addressRange) {
	for _, buf := range buffers {
		if hull(buf).within(limits).empty() {
			continue
		}
		for disp, length := range buf.Type.Runs(buf.Count, 0) {
			start := uintptr(buf.Base) + uintptr(disp)
			if run := (addressRange{start, start + uintptr(length)}).within(limits); !run.empty() {
				runs = append(runs, run)
			}
		}
	}
	slices.SortFunc(runs, func(a, b addressRange) int { return cmp.Compare(a.start, b.start) })
	return runs
}

// anyOverlap reports whether a byte is touched by one of these buffers and by one of those.
func anyOverlap(these, those []datatype.Buffer) bool {
	shared := hullOfAll(these).within(hullOfAll(those))
	if shared.empty() {
		return false
	}
	for a, b := touched(these, shared), touched(those, shared); len(a) > 0 && len(b) > 0; {
		switch {
		case a[0].end <= b[0].start:
			a = a[1:]
		case b[0].end <= a[0].start:
			b = b[1:]
		default:
			return true
		}
	}
	return false
}

// An index holds the buffers of pending operations in order of address, so that a new one meets only its neighbours.
type index struct {
	entries []entry
	longest uintptr // no hull is longer
}

type entry struct {
	addressRange
	buf datatype.Buffer
	op  *operation
}

// place returns where the first entry of an operation with a start is, or would be.
func (x *index) place(start uintptr, serial uint64) int {
	i, _ := slices.BinarySearchFunc(x.entries, start, func(e entry, start uintptr) int {
		return cmp.Or(cmp.Compare(e.start, start), cmp.Compare(e.op.serial, serial))
	})
	return i
}

func (x *index) add(op *operation, buffers []datatype.Buffer) {
	for _, buf := range buffers {
		if h := hull(buf); !h.empty() {
			x.entries = slices.Insert(x.entries, x.place(h.start, op.serial), entry{h, buf, op})
			x.longest = max(x.longest, h.end-h.start)
		}
	}
}

func (x *index) remove(op *operation, buffers []datatype.Buffer) {
	for _, buf := range buffers {
		i := x.place(hull(buf).start, op.serial)
		switch {
		case buf.Size() == 0 || i == len(x.entries) || x.entries[i].op != op:
		case i == 0: // Programs mostly complete requests in the order of their buffers.
			x.entries[0], x.entries = entry{}, x.entries[1:]
		default:
			x.entries = slices.Delete(x.entries, i, i+1)
		}
	}
	if len(x.entries) == 0 {
		x.longest = 0
	}
}

// find returns an operation that the program still holds and that touches a byte of buffers, or nil.
func (x *index) find(buffers []datatype.Buffer) *operation {
	for i, buf := range buffers {
		h := hull(buf)
		for _, e := range x.entries[x.place(h.start-min(x.longest, h.start), 0):x.place(h.end, 0)] {
			if e.end > h.start && !e.op.freed() && anyOverlap(buffers[i:i+1], []datatype.Buffer{e.buf}) {
				return e.op
			}
		}
	}
	return nil
}

func checksum(buffers []datatype.Buffer) (sum uint32) {
	const largestPiece = 32 << 10
	table := crc32.MakeTable(crc32.Castagnoli) // It is made once.
	for _, buf := range buffers {
		if memory, contiguous := buf.Bytes(); contiguous {
			sum = crc32.Update(sum, table, memory)
			continue
		}
		var cursor datatype.Cursor
		cursor.Reset(buf)
		for piece := make([]byte, min(buf.Size(), largestPiece)); cursor.Offset() < buf.Size(); {
			sum = crc32.Update(sum, table, piece[:cursor.Pack(piece)])
		}
	}
	return sum
}

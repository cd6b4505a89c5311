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

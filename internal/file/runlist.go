package file

import (
	"encoding/binary"
	"math/bits"
)

// A runList holds the runs that a rank has in a chunk, with offsets from the chunk's start. It is varints: for each
// series of evenly spaced runs, the gap before each, their length and their number.
type runList []byte

// appendRuns adds a range of an ascending view, which lies in a chunk that starts at base. Given an iterator
// instead of the view, it would allocate for every chunk.
func appendRuns(list runList, v *view, position, size, base int) runList {
	var current series
	end := base
	for offset, length := range v.runs(position, size) {
		if offset-end != current.gap || length != current.length {
			list, current = current.appendTo(list), series{gap: offset - end, length: length}
		}
		current.count++
		end = offset + length
	}
	return current.appendTo(list)
}

type series struct{ gap, length, count int }

func (s series) appendTo(list runList) runList {
	if s.count > 0 {
		for _, n := range [...]int{s.gap, s.length, s.count} {
			list = binary.AppendUvarint(list, uint64(n))
		}
	}
	return list
}

// series yields each series, and where the run before it ends.
func (list runList) series(yield func(end int, s series) bool) {
	next := func() int {
		n, used := binary.Uvarint(list)
		list = list[used:]
		return int(n)
	}
	for end := 0; len(list) > 0; {
		s := series{next(), next(), next()}
		if !yield(end, s) {
			return
		}
		end += s.count * (s.gap + s.length)
	}
}

// measure returns the offsets round the runs, and their total length.
func (list runList) measure() (lo, hi, size int) {
	for end, s := range list.series {
		if size == 0 {
			lo = s.gap
		}
		hi, size = end+s.count*(s.gap+s.length), size+s.count*s.length
	}
	return lo, hi, size
}

// scatter puts packed data in its runs of a chunk, and notes them as covered.
func (list runList) scatter(chunk, data []byte, covered coverage) {
	for end, s := range list.series {
		for range s.count {
			start := end + s.gap
			end = start + s.length
			data = data[copy(chunk[start:end], data):]
			covered.add(start, end)
		}
	}
}

// gather packs the runs of a chunk into data, as far as the chunk goes, and returns their size.
func (list runList) gather(data, chunk []byte) (size int) {
	for end, s := range list.series {
		for range s.count {
			start := end + s.gap
			end = start + s.length
			if end > len(chunk) {
				return size + copy(data[size:], chunk[min(start, len(chunk)):])
			}
			size += copy(data[size:], chunk[start:end])
		}
	}
	return size
}

// A coverage has a bit for each byte of a chunk.
type coverage []uint64

func (c coverage) add(start, end int) {
	const all = ^uint64(0)
	first, last := start>>6, (end-1)>>6
	head, tail := all<<(start&63), all>>(63-(end-1)&63)
	if first == last {
		c[first] |= head & tail
		return
	}
	c[first] |= head
	c[last] |= tail
	for i := first + 1; i < last; i++ {
		c[i] = all
	}
}

// extents yields the start and end of each covered range.
func (c coverage) extents(yield func(start, end int) bool) {
	for start := c.next(0, 0); start < len(c)*64; {
		end := c.next(start, ^uint64(0))
		if !yield(start, end) {
			return
		}
		start = c.next(end, 0)
	}
}

// next returns the first bit from one on that differs from those of skipped.
func (c coverage) next(from int, skipped uint64) int {
	for i, ignored := from>>6, from&63; i < len(c); i, ignored = i+1, 0 {
		if c[i] == skipped {
			continue
		}
		if differing := (c[i] ^ skipped) >> ignored << ignored; differing != 0 {
			return i*64 + bits.TrailingZeros64(differing)
		}
	}
	return len(c) * 64
}

// Package typetest makes random nested datatypes for property tests, each with a naive type map
// that follows the standard's definitions and shares no code with package datatype.
package typetest

import (
	"slices"
	"unsafe"

	"github.com/muster-mpi/muster/internal/datatype"
)

// An Element is one entry of a type map.
type Element struct {
	Disp int
	Kind datatype.Kind
}

// A Model is a Type and what it should mean.
type Model struct {
	Type     *datatype.Type
	Source   string // the calls that made Type
	Elements []Element
	LB, UB   int
	marked   bool // the bounds were set by Resized
}

// Basic returns the model of a type with a single element.
func Basic(t *datatype.Type) Model {
	return Model{Type: t, Source: t.String(), Elements: []Element{{0, t.Kind()}}, UB: t.Kind().Size()}
}

func (m Model) String() string { return m.Source }

// Extent returns the distance between instances.
func (m Model) Extent() int { return m.UB - m.LB }

// Offsets returns the displacement of every byte of count instances, in packing order.
func (m Model) Offsets(count int) []int {
	var offsets []int
	for i := range count {
		for _, e := range m.Elements {
			for b := range e.Kind.Size() {
				offsets = append(offsets, i*m.Extent()+e.Disp+b)
			}
		}
	}
	return offsets
}

// Overlaps reports whether count instances touch some byte twice, which a receive must not.
func (m Model) Overlaps(count int) bool {
	offsets := m.Offsets(count)
	slices.Sort(offsets)
	return len(offsets) != len(slices.Compact(offsets))
}

// Memory is room for some instances of a model, and no more than they and their origin need.
type Memory struct {
	Bytes   []byte
	Origin  int // the index of displacement zero
	Buffer  datatype.Buffer
	offsets []int
}

// Memory returns room for count instances, filled with a pattern that depends on seed.
func (m Model) Memory(count int, seed byte) Memory {
	offsets := m.Offsets(count)
	lo, hi := 0, 1
	for _, offset := range offsets {
		lo, hi = min(lo, offset), max(hi, offset+1)
	}
	bytes := make([]byte, hi-lo)
	for i := range bytes {
		bytes[i] = byte(i*7+i>>8*13) ^ seed
	}
	buffer := datatype.Buffer{Base: unsafe.Pointer(&bytes[-lo]), Count: count, Type: m.Type}
	return Memory{bytes, -lo, buffer, offsets}
}

// Packed returns what packing the memory should give.
func (m Memory) Packed() []byte {
	packed := make([]byte, len(m.offsets))
	for i, offset := range m.offsets {
		packed[i] = m.Bytes[m.Origin+offset]
	}
	return packed
}

// Unpacked returns what Bytes should become when packed, or as much as fits, is unpacked.
func (m Memory) Unpacked(packed []byte) []byte {
	bytes := slices.Clone(m.Bytes)
	for i := range min(len(packed), len(m.offsets)) {
		bytes[m.Origin+m.offsets[i]] = packed[i]
	}
	return bytes
}

// A placed is one instance of a part of a new type.
type placed struct {
	part Model
	disp int
}

// row places n instances one after another.
func (m Model) row(disp, n int) []placed {
	var parts []placed
	for i := range n {
		parts = append(parts, placed{m, disp + i*m.Extent()})
	}
	return parts
}

func compose(t *datatype.Type, source string, parts []placed) Model {
	m := Model{Type: t, Source: source}
	m.marked = slices.ContainsFunc(parts, func(p placed) bool { return p.part.marked })
	var lbs, ubs []int
	for _, p := range parts {
		for _, e := range p.part.Elements {
			m.Elements = append(m.Elements, Element{p.disp + e.Disp, e.Kind})
		}
		if p.part.marked || !m.marked && len(p.part.Elements) > 0 {
			lbs, ubs = append(lbs, p.disp+p.part.LB), append(ubs, p.disp+p.part.UB)
		}
	}
	if len(lbs) > 0 {
		m.LB, m.UB = slices.Min(lbs), slices.Max(ubs)
	}
	return m
}

func (m Model) resized(lb, extent int) Model {
	m.LB, m.UB, m.marked = lb, lb+extent, true
	return m
}

// padded takes each element's alignment to be its size, so complex kinds are not for models.
func (m Model) padded() Model {
	for !m.marked && slices.ContainsFunc(m.Elements, func(e Element) bool { return m.Extent()%e.Kind.Size() != 0 }) {
		m.UB++
	}
	return m
}

// selected places the elements of an array whose index passes a test in every dimension.
func (m Model) selected(t *datatype.Type, source string, sizes []int, order datatype.Order, takes func(dim, index int) bool) Model {
	total := 1
	for _, size := range sizes {
		total *= size
	}
	var parts []placed
	for position := range total {
		taken, rest := true, position
		for i := range sizes {
			dim := i
			if order == datatype.OrderC {
				dim = len(sizes) - 1 - i
			}
			taken, rest = taken && takes(dim, rest%sizes[dim]), rest/sizes[dim]
		}
		if taken {
			parts = append(parts, placed{m, position * m.Extent()})
		}
	}
	return compose(t, source, parts).resized(0, total*m.Extent())
}

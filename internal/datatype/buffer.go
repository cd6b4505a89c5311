package datatype

import (
	"unsafe"

	"github.com/muster-mpi/muster/internal/errclass"
)

// A Buffer is Count instances of a Type in memory. The zero Buffer is empty.
type Buffer struct {
	Base  unsafe.Pointer // displacement zero; nil if the displacements are addresses outside Go's heap
	Count int
	Type  *Type
}

// Size returns the number of packed bytes.
func (b Buffer) Size() int {
	if b.Count == 0 {
		return 0
	}
	return b.Count * b.Type.size
}

// Bytes returns the buffer's own memory, if that is one run in packing order.
func (b Buffer) Bytes() ([]byte, bool) {
	t := b.Type
	if b.Count == 0 {
		return nil, true
	}
	if t.dense || b.Count == 1 && t.solid {
		return unsafe.Slice((*byte)(unsafe.Add(b.Base, t.trueLB)), b.Count*t.size), true
	}
	return nil, false
}

// FromBytes returns the buffer of raw bytes that p is.
func FromBytes(p []byte) Buffer {
	return Buffer{unsafe.Pointer(unsafe.SliceData(p)), len(p), Byte}
}

// Slice returns the buffer that s is. It fails if T holds pointers.
func Slice[T any](s []T) (Buffer, error) {
	t := Of[T]()
	if t.err != nil {
		return Buffer{}, t.err
	}
	return Buffer{unsafe.Pointer(unsafe.SliceData(s)), len(s), t}, nil
}

// At returns a buffer in memory whose limits are unknown, such as a C program's.
// It checks the type, the count and that nothing overflows.
func At(base unsafe.Pointer, t *Type, count int) (Buffer, error) {
	if _, _, err := t.Span(count); err != nil {
		return Buffer{}, err
	}
	return Buffer{base, count, t}, nil
}

// Span returns the range of displacements [lo, hi) that the data of count instances lies in.
// It fails if the type carries an error, the count is negative, or the range or size overflows.
func (t *Type) Span(count int) (lo, hi int, err error) {
	switch {
	case t.Err() != nil:
		return 0, 0, t.Err()
	case count < 0:
		return 0, 0, errclass.New(errclass.Count, "count %d is negative", count)
	case count == 0 || t.size == 0:
		return 0, 0, nil
	case count == 1:
		return t.trueLB, t.trueUB, nil
	case t.dense && uint(count|t.size|t.trueLB) < 1<<31: // Nothing can overflow.
		return t.trueLB, t.trueLB + count*t.size, nil
	}
	var c checked
	c.mul(count, t.size)
	lo, hi = c.spread(t.trueLB, t.trueUB, 0, count, t.Extent())
	c.sub(hi, lo)
	if c.overflow {
		return 0, 0, errclass.New(errclass.Count, "%d instances of %v overflow 64 bits", count, t)
	}
	return lo, hi, nil
}

// View returns count instances of t within s, with displacement zero at s[origin]. Every element
// of t must lie within s and on an element of the same kind in T, except that bytes carry any type.
func View[T any](s []T, origin int, t *Type, count int) (Buffer, error) {
	return view(unsafe.Pointer(unsafe.SliceData(s)), len(s), Of[T](), origin, t, count)
}

func view(first unsafe.Pointer, length int, elem *Type, origin int, t *Type, count int) (Buffer, error) {
	if elem.err != nil {
		return Buffer{}, elem.err
	}
	lo, hi, err := t.Span(count)
	if err != nil {
		return Buffer{}, err
	}
	empty := lo == hi
	if origin < 0 || origin > length || origin == length && !empty && length > 0 {
		return Buffer{}, errclass.New(errclass.Buffer, "origin %d is outside the slice of %d elements", origin, length)
	}
	if empty {
		return Buffer{first, count, t}, nil
	}
	before, after := origin*elem.Extent(), (length-origin)*elem.Extent()
	if lo < -before || hi > after {
		return Buffer{}, errclass.New(errclass.Buffer,
			"%v, count %d, reaches outside the slice: it covers bytes %d to %d from the origin, and the slice %d to %d",
			t, count, lo, hi, -before, after)
	}
	if !t.fits(elem, count) {
		return Buffer{}, t.misfit(elem)
	}
	return Buffer{unsafe.Add(first, before), count, t}, nil
}

func (t *Type) misfit(elem *Type) error {
	return errclass.New(errclass.Type,
		"%v does not fit a slice of %v: each of its elements must fall on one of the same type", t, elem)
}

package datatype

import (
	"encoding/binary"
	"slices"
	"unsafe"

	"github.com/muster-mpi/muster/internal/datatype/softfloat"
	"github.com/muster-mpi/muster/internal/errclass"
)

// external32 is big-endian and unpadded, with IEEE floats. Memory is taken to be little-endian.

// ExternalSize returns the bytes that one element takes in external32.
func (k Kind) ExternalSize() int { return kinds[k].external }

// ExternalSize returns the bytes that one instance takes in external32.
func (t *Type) ExternalSize() int { return t.external }

// ExternalSize returns the bytes that the buffer takes in external32.
func (b Buffer) ExternalSize() int {
	if b.Count == 0 {
		return 0
	}
	return b.Count * b.Type.external
}

// PackExternal converts as many whole elements of src as dst has room for, starting with the one
// at a packed offset. It returns the bytes written, and the packed offset of the next element.
// A value too wide for its external form is an error of class Conversion.
func PackExternal(dst []byte, src Buffer, from int) (n, next int, err error) {
	n, next = eachElement(src, from, dst, func(kind Kind, native, external []byte) bool {
		err = encode(kind, external, native)
		return err == nil
	})
	return n, next, err
}

// UnpackExternal is the reverse of PackExternal, and returns the bytes read.
func UnpackExternal(dst Buffer, from int, src []byte) (n, next int) {
	return eachElement(dst, from, src, func(kind Kind, native, external []byte) bool {
		decode(kind, native, external)
		return true
	})
}

// eachElement pairs the elements of b with their places in stream, until either ends or visit fails.
func eachElement(b Buffer, from int, stream []byte, visit func(kind Kind, native, external []byte) bool) (n, next int) {
	next = from
	if b.Count == 0 {
		return 0, next
	}
	layout := b.Type.typed.times(b.Count)
	layout.walk(0, from, func(disp, size int, kind Kind) bool {
		run := unsafe.Slice((*byte)(unsafe.Add(b.Base, disp)), size)
		for native := range slices.Chunk(run, kind.Size()) {
			end := n + kind.ExternalSize()
			if end > len(stream) || !visit(kind, native, stream[n:end]) {
				return false
			}
			n, next = end, next+len(native)
		}
		return true
	})
	return n, next
}

func encode(kind Kind, external, native []byte) error {
	if part := kind.scalar(); part != kind {
		half := part.Size()
		_ = encode(part, external[:half], native[:half]) // Floats never fail.
		return encode(part, external[half:], native[half:])
	}
	if len(external) < len(native) {
		var restored [8]byte
		copy(restored[:], native[:len(external)])
		extend(kind, restored[:len(native)], len(external))
		if !slices.Equal(restored[:len(native)], native) {
			copy(restored[:], native)
			return errclass.New(errclass.Conversion, "the %v %#x does not fit the %d bytes that external32 gives it",
				kind, binary.LittleEndian.Uint64(restored[:]), len(external))
		}
	}
	if kind == Float80 {
		softfloat.Quad.Store(external, softfloat.Extended.Load(native))
	} else {
		copy(external, native)
	}
	slices.Reverse(external)
	return nil
}

func decode(kind Kind, native, external []byte) {
	if part := kind.scalar(); part != kind {
		half := part.Size()
		decode(part, native[:half], external[:half])
		decode(part, native[half:], external[half:])
		return
	}
	slices.Reverse(native[:copy(native, external)])
	extend(kind, native, len(external))
	switch kind {
	case Float80:
		softfloat.Extended.Store(native, softfloat.Quad.Load(native))
	case Bool:
		native[0] = min(native[0], 1) // In external32, anything but zero is true.
	}
}

// extend widens the integer in the first n bytes of native to all of them.
func extend(kind Kind, native []byte, n int) {
	var fill byte
	if kind == Long && int8(native[n-1]) < 0 {
		fill = 0xff
	}
	for i := n; i < len(native); i++ {
		native[i] = fill
	}
}

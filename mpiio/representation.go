package mpiio

import (
	"cmp"
	"unsafe"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/file"
)

// A Representation says how numbers are stored in a file. Representations can be compared, and the zero one is Native.
//
// In any other, the displacements of a view's types scale with the stored size of their elements, except those given
// in bytes, and a Go struct loses its padding.
type Representation struct {
	other *file.Representation // nil for Native
	err   error
}

var (
	// Native stores the bytes of memory.
	Native Representation
	// External32 is big-endian, and every MPI reads it on every machine.
	External32 = Representation{other: file.External32}
)

func (r Representation) inner() *file.Representation { return cmp.Or(r.other, file.Native) }

// String returns the representation's name.
func (r Representation) String() string { return r.inner().Name }

// A Conversion says how one type of number is stored. The zero Conversion changes nothing.
type Conversion struct {
	kind           datatype.Kind
	size           int
	encode, decode func(memory, stored []byte) error
	err            error
}

// Convert returns the conversion that stores each T in size bytes. T is a number or a bool, and the conversion also
// applies to fields of that type. Both functions get size bytes for each element and must not keep their arguments.
// They may run on any goroutine, and at the same time. An error from one fails the access with [mpi.ErrConversion].
func Convert[T any](size int, encode func(dst []byte, src []T) error, decode func(dst []T, src []byte) error) Conversion {
	t := datatype.Of[T]()
	if _, _, _, combiner := t.Envelope(); combiner != datatype.CombinerNamed {
		return Conversion{err: errclass.New(errclass.Type, "only a number or a bool has a conversion, and %T is neither", *new(T))}
	}
	if encode == nil || decode == nil {
		return Conversion{err: errclass.New(errclass.Arg, "the conversion of %v lacks a function", t)}
	}
	typed := func(memory []byte) []T { return unsafe.Slice((*T)(unsafe.Pointer(&memory[0])), len(memory)/t.Size()) }
	return Conversion{
		kind: t.Kind(), size: size,
		encode: func(memory, stored []byte) error { return encode(stored, typed(memory)) },
		decode: func(memory, stored []byte) error { return decode(typed(memory), stored) },
	}
}

// NewRepresentation returns a representation of the program's own. Numbers without a conversion are stored as in
// Native, and of two conversions for one type the last counts. The ranks of a file compare the name. A bad conversion
// surfaces as an error of [File.SetView].
func NewRepresentation(name string, conversions ...Conversion) Representation {
	table := new(conversionTable)
	var err error
	for _, c := range conversions {
		table[c.kind], err = c, cmp.Or(err, c.err)
	}
	return Representation{&file.Representation{
		Name:   name,
		Size:   func(kind datatype.Kind, _ *datatype.Type) (int, error) { return table.size(kind), nil },
		Encode: func(b file.Batch) error { return table.apply(b, true) },
		Decode: func(b file.Batch) error { return table.apply(b, false) },
	}, err}
}

type conversionTable [datatype.NumKinds]Conversion

func (table *conversionTable) size(kind datatype.Kind) int {
	if table[kind].encode == nil {
		return kind.Size()
	}
	return table[kind].size
}

func (table *conversionTable) apply(b file.Batch, write bool) (err error) {
	left, rest := b.To-b.From, b.Stored
	b.Buffer.Type.KindRuns(b.Buffer.Count, b.From, func(disp, length int, kind datatype.Kind) bool {
		memory := unsafe.Slice((*byte)(unsafe.Add(b.Buffer.Base, disp)), min(length, left))
		size := len(memory) / kind.Size() * table.size(kind)
		switch c, stored := &table[kind], rest[:size:size]; {
		case c.encode == nil && write:
			copy(stored, memory)
		case c.encode == nil:
			copy(memory, stored)
		case write:
			err = c.encode(memory, stored)
		default:
			err = c.decode(memory, stored)
		}
		left, rest = left-len(memory), rest[size:]
		return left > 0 && err == nil
	})
	return err
}

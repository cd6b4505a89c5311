// Package datatype describes where the elements of a message lie in memory, and moves them.
//
// A [Type] is flattened once, when it is made, into a tree of loops whose size follows the
// constructor's arguments and not the number of blocks. A [Buffer] is a Type at an address, and a
// [Cursor] copies any stretch of a Buffer to or from packed bytes.
package datatype

import (
	"fmt"
	"sync/atomic"

	"github.com/muster-mpi/muster/internal/errclass"
)

// MaxDepth limits how deeply constructors nest. Each dimension of an array type counts as a level.
const MaxDepth = 4096

// A Type is an MPI datatype. It is immutable. A constructor never fails: a bad argument gives a
// Type that carries the error, and so does every Type built from that one.
type Type struct {
	err   error
	size  int
	dense bool // any number of instances is one run of bytes
	solid bool // one instance is one run of bytes
	kind  Kind
	depth int32
	bytes plan  // with neighbouring blocks merged whatever their kinds
	typed *plan // with kinds kept apart; bytes, unless they differ

	bounds
	elements int
	external int // size in external32

	unit  *Type // the one predefined or Go type that this one repeats, if there is one
	grain int   // divides the displacement of every unit
	fit   atomic.Pointer[fit]

	call call
}

// Byte is uninterpreted bytes.
var Byte = Named("byte", RawByte)

// Named returns a new predefined type of one basic element, distinct from every other.
func Named(name string, kind Kind) *Type {
	size := kind.Size()
	element := loop{count: 1, size: size, kind: kind}
	t := &Type{
		size:     size,
		bounds:   bounds{ub: size, trueUB: size, align: kind.scalar().Size()},
		kind:     kind,
		elements: 1,
		external: kinds[kind].external,
		call:     call{combiner: uint8(CombinerNamed)},
	}
	t.setLayout(element)
	return t.asUnit(name)
}

// Pair returns a new predefined type laid out like a C struct of a value and an index.
func Pair(name string, value, index Kind) *Type {
	v, i := Named(value.String(), value), Named(index.String(), index)
	t := Struct([]int{1, 1}, []int{0, roundUp(v.size, i.align)}, []*Type{v, i})
	t.call = call{combiner: uint8(CombinerNamed)}
	return t.asUnit(name)
}

// asUnit makes a type that nobody else has seen yet the unit of those built from it.
func (t *Type) asUnit(name string) *Type {
	t.call.long = &longCall{t.SharedContents(), name}
	t.unit, t.grain = t, 0
	return t
}

func failed(class errclass.Class, format string, args ...any) *Type {
	return &Type{err: errclass.New(class, format, args...)}
}

var errNil = errclass.New(errclass.Type, "the datatype is nil")

// Err returns the error that the type carries, if any. A nil Type has one too.
func (t *Type) Err() error {
	if t == nil {
		return errNil
	}
	return t.err
}

// Size returns the bytes of data in one instance.
func (t *Type) Size() int { return t.size }

// Extent returns the distance from one instance to the next. It may be negative.
func (t *Type) Extent() int { return t.ub - t.lb }

// Bounds returns the lower bound and the extent.
func (t *Type) Bounds() (lb, extent int) { return t.lb, t.Extent() }

// TrueBounds returns the lowest displacement of any data and the length from there to its end.
func (t *Type) TrueBounds() (lb, extent int) { return t.trueLB, t.trueUB - t.trueLB }

// Align returns the strictest alignment among the basic elements.
func (t *Type) Align() int { return max(t.align, 1) }

// Dense reports whether any number of instances is one run of bytes, in packing order.
func (t *Type) Dense() bool { return t.dense }

// Kind returns the kind of all the basic elements, or NoKind if they differ or there are none.
func (t *Type) Kind() Kind { return t.kind }

// Unit returns the one predefined or Go type that t is built from, or nil if there are several.
func (t *Type) Unit() *Type { return t.unit }

// PairKinds returns the kinds of a type that has exactly two basic elements.
func (t *Type) PairKinds() (value, index Kind, ok bool) {
	if t.elements != 2 {
		return NoKind, NoKind, false
	}
	return t.typed.one.kindAt(0), t.typed.one.kindAt(t.size - 1), true
}

// String names the type for error messages.
func (t *Type) String() string {
	switch {
	case t.Err() != nil:
		return "invalid datatype"
	case t.unit == t:
		return t.call.long.name
	case t.unit != nil:
		return fmt.Sprintf("%v of %v", t.combiner(), t.unit)
	}
	return t.combiner().String()
}

func (t *Type) setLayout(bytes loop) {
	t.bytes.one, t.bytes.extent = bytes, t.Extent()
	t.typed = &t.bytes
	t.solid = t.size == 0 || bytes.isRun()
	t.dense = t.size == 0 || t.solid && t.size == t.Extent()
}

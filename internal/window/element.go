package window

import (
	"slices"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/reduce"
)

// An element is what an accumulate updates atomically, and how. It is all that a target needs of the datatype.
type element struct {
	op uint8 // in ops
	// kind is that of a basic element, or of the value of a pair for MinLoc and MaxLoc, which also has an index.
	kind, index datatype.Kind
	unit        uint8 // packed bytes
}

// largestElement is the size up to which a Go struct or array is replaced and read whole.
const largestElement = 128

const (
	opReplace = iota
	opNoOp
	opSum
	opMinLoc
	opMaxLoc
)

var ops = []reduce.Op{
	opReplace: reduce.Replace, opNoOp: reduce.NoOp, opSum: reduce.Sum, opMinLoc: reduce.MinLoc, opMaxLoc: reduce.MaxLoc,
	reduce.Prod, reduce.Min, reduce.Max, reduce.LogicalAnd, reduce.LogicalOr, reduce.LogicalXor,
	reduce.BitAnd, reduce.BitOr, reduce.BitXor,
}

func isInteger(kind datatype.Kind) bool { return kind >= datatype.Int8 && kind <= datatype.Address }

func isComparable(kind datatype.Kind) bool {
	return kind >= datatype.RawByte && kind <= datatype.Logical128 && kind != datatype.Packed
}

// These stand in for C's char and byte. The standard has no arithmetic on those, but programs rely on it.
var signedChar, unsignedChar = datatype.Named("char", datatype.Int8), datatype.Named("byte", datatype.Uint8)

func (a *Access) findElement() (err error) {
	a.element = element{unit: 1}
	t := a.Type
	switch a.Kind {
	case Put, Get:
		return nil
	case Accumulate:
		if a.Op == reduce.NoOp {
			return errclass.New(errclass.Op, "NoOp is only for the calls that fetch")
		}
	case CompareAndSwap:
		if t.Unit() != t || !isComparable(t.Kind()) || t.Size() != t.Kind().Size() {
			return errclass.New(errclass.Type, "only an integer, a logical or a byte can be compared and swapped, not %v", t)
		}
		a.Op = reduce.Replace
	}
	switch t.Kind() {
	case datatype.Char:
		t = signedChar
	case datatype.RawByte:
		t = unsignedChar
	}
	err = a.kernel.SetAccumulate(a.Op, t)
	if err != nil || a.size == 0 {
		return err
	}
	if a.sends() && a.Origin.Type.Kind() != a.Type.Kind() {
		return errclass.New(errclass.Type, "the origin's %v and the target's %v have different elements", a.Origin.Type, a.Type)
	}
	a.element = elementOf(t, uint8(slices.Index(ops, a.Op)))
	if a.size%int(a.element.unit) != 0 {
		return errclass.New(errclass.Type, "the origin's %d bytes are not whole elements of %v", a.size, t)
	}
	return nil
}

func elementOf(t *datatype.Type, op uint8) element {
	kind, unit := t.Kind(), t.Unit()
	compound := unit != nil && (kind == datatype.NoKind || unit.Size() != kind.Size())
	switch {
	case op == opMinLoc || op == opMaxLoc:
		value, index, _ := unit.PairKinds()
		return element{op, value, index, uint8(unit.Size())}
	case op > opNoOp || !compound && kind != datatype.NoKind:
		return element{op: op, kind: kind, unit: uint8(kind.Size())}
	case compound && unit.Size() <= largestElement:
		return element{op: op, unit: uint8(unit.Size())}
	}
	return element{op: op, unit: 1}
}

func (h *server) kernelForLocked(e element) reduce.Kernel {
	kernel, found := h.kernels[e]
	if !found {
		t := datatype.Byte
		if e.index != datatype.NoKind {
			t = datatype.Pair("pair", e.kind, e.index)
		} else if e.kind != datatype.NoKind {
			t = datatype.Named(e.kind.String(), e.kind)
		}
		_ = kernel.SetAccumulate(ops[e.op], t) // The origin has made the same look-up.
		h.kernels[e] = kernel
	}
	return kernel
}

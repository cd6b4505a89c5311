package reduce

import (
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// Lookup returns the kernel of a reduction over buffers of type t. A predefined operation takes any
// type whose elements are all of one kind that the standard allows it on.
func Lookup(op Op, t *datatype.Type) (k Kernel, err error) {
	if op.code == opReplace || op.code == opNoOp {
		return Kernel{}, errclass.New(errclass.Op, "%v is only for one-sided accumulation", op)
	}
	err = k.set(op, t)
	return k, err
}

// SetAccumulate is Lookup for one-sided access, which has Replace and NoOp but no user operations. It sets k in place,
// since every access calls it, and copying a struct that was just built stalls the processor.
func (k *Kernel) SetAccumulate(op Op, t *datatype.Type) error {
	if op.user != nil {
		return errclass.New(errclass.Op, "one-sided accumulation takes only predefined operations")
	}
	return k.set(op, t)
}

func (k *Kernel) set(op Op, t *datatype.Type) (err error) {
	*k = Kernel{}
	if err = t.Err(); err != nil {
		return err
	}
	switch {
	case op.code == opNull:
		return errclass.New(errclass.Op, "the operation is null")
	case t.Size() == 0:
		*k = Kernel{op: op, loops: &keepRight, unit: 1}
		return nil
	case op.user != nil:
		*k, err = lookupUser(op, t)
		return err
	case op.code == opMinLoc || op.code == opMaxLoc:
		*k, err = lookupLoc(op, t)
		return err
	case op.code == opReplace:
		*k = Kernel{op: op, loops: &keepLeft, unit: elementSize(t)}
		return nil
	case op.code == opNoOp:
		*k = Kernel{op: op, loops: &keepRight, unit: elementSize(t)}
		return nil
	case t.Kind() == datatype.NoKind:
		return errclass.New(errclass.Op, "%v is not defined for %v, which mixes element types", op, t)
	}
	loops := &table[t.Kind()][op.code]
	if loops.portable == nil || isNamedPair(t.Unit()) {
		return errclass.New(errclass.Op, "%v is not defined for %v", op, t)
	}
	k.op, k.loops, k.unit, k.floating = op, loops, t.Kind().Size(), isFloating(t.Kind())
	return nil
}

func isFloating(kind datatype.Kind) bool {
	return kind >= datatype.Float16 && kind <= datatype.ComplexFloat128
}

func isNamedPair(t *datatype.Type) bool {
	if t == nil || t.Size() == t.Kind().Size() {
		return false
	}
	_, _, _, combiner := t.Envelope()
	return combiner == datatype.CombinerNamed
}

// elementSize returns the size of the pieces that t is an array of.
func elementSize(t *datatype.Type) int {
	switch {
	case t.Kind() != datatype.NoKind && !isNamedPair(t.Unit()):
		return t.Kind().Size()
	case t.Unit() != nil:
		return t.Unit().Size()
	}
	return t.Size()
}

func lookupUser(op Op, t *datatype.Type) (Kernel, error) {
	elem := op.user.elem
	if elem == nil {
		return Kernel{op: op, elem: t, unit: t.Size()}, nil
	}
	if err := elem.Err(); err != nil {
		return Kernel{}, err
	}
	sameKind := elem.Kind() != datatype.NoKind && elem.Kind() == t.Kind() && t.Size()%elem.Size() == 0
	if t.Unit() != elem && !sameKind {
		return Kernel{}, errclass.New(errclass.Op, "the operation works on whole elements of %v, and %v is not made of those", elem, t)
	}
	return Kernel{op: op, elem: elem, unit: elem.Size()}, nil
}

func lookupLoc(op Op, t *datatype.Type) (Kernel, error) {
	if pair := t.Unit(); pair != nil {
		value, index, ok := pair.PairKinds()
		if ok && orders[value] != nil && orders[index] != nil {
			return Kernel{op: op, value: value, index: index, unit: pair.Size(), floating: isFloating(value) || isFloating(index)}, nil
		}
	}
	return Kernel{}, errclass.New(errclass.Op, "%v is not defined for %v: it takes pairs of a value and an index", op, t)
}

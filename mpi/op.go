package mpi

import (
	"unsafe"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/reduce"
)

// An Op is a reduction operation on elements of type T. Write a predefined one bare, as mpi.Sum: the compiler infers
// T, and rejects an operation that T does not have. [NewOp] makes others.
type Op[T any] func() Reducer[T]

// A Reducer is what an [Op] stands for. Programs have no need to name it.
type Reducer[T any] reduce.Op

// Integer is the element types that have the bitwise operations.
type Integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr
}

// Real is the element types that have a minimum and a maximum.
type Real interface {
	Integer | ~float32 | ~float64
}

// Number is the element types that have a sum and a product.
type Number interface {
	Real | ~complex64 | ~complex128
}

// Logical is the element types that have the logical operations. An integer is true unless it is 0, and a true
// result is 1.
type Logical interface {
	Integer | ~bool
}

// A Loc is a value and where it was found, such as a rank. It is the element type of [MinLoc] and [MaxLoc].
type Loc[V Real] struct {
	Value V   // what is compared
	Index int // travels with the value, and breaks ties
}

// Sum adds. Integers wrap round.
func Sum[T Number]() Reducer[T] { return Reducer[T](reduce.Sum) }

// Prod multiplies. Integers wrap round.
func Prod[T Number]() Reducer[T] { return Reducer[T](reduce.Prod) }

// Min takes the least value. As with the built-in min, a NaN gives NaN, and -0 is less than +0.
func Min[T Real]() Reducer[T] { return Reducer[T](reduce.Min) }

// Max takes the greatest value. As with the built-in max, a NaN gives NaN, and +0 is greater than -0.
func Max[T Real]() Reducer[T] { return Reducer[T](reduce.Max) }

// LogicalAnd is true if all values are.
func LogicalAnd[T Logical]() Reducer[T] { return Reducer[T](reduce.LogicalAnd) }

// LogicalOr is true if any value is.
func LogicalOr[T Logical]() Reducer[T] { return Reducer[T](reduce.LogicalOr) }

// LogicalXor is true if an odd number of values are.
func LogicalXor[T Logical]() Reducer[T] { return Reducer[T](reduce.LogicalXor) }

// BitAnd is the operator &.
func BitAnd[T Integer]() Reducer[T] { return Reducer[T](reduce.BitAnd) }

// BitOr is the operator |.
func BitOr[T Integer]() Reducer[T] { return Reducer[T](reduce.BitOr) }

// BitXor is the operator ^.
func BitXor[T Integer]() Reducer[T] { return Reducer[T](reduce.BitXor) }

// MinLoc takes the least value, with the lowest index among those that hold it. A NaN beats every number.
func MinLoc[V Real]() Reducer[Loc[V]] { return Reducer[Loc[V]](reduce.MinLoc) }

// MaxLoc takes the greatest value, with the lowest index among those that hold it. A NaN beats every number.
func MaxLoc[V Real]() Reducer[Loc[V]] { return Reducer[Loc[V]](reduce.MaxLoc) }

// NewOp returns the operation in which f sets each inout[i] to in[i] op inout[i]. It must be associative. Unless it
// commutes, operands are combined in the order of their ranks, with the lower ones in in.
//
// f is given a message in pieces of any length, possibly on another goroutine and for several calls at once.
// It must not change in, keep either slice or communicate.
func NewOp[T any](f func(in, inout []T), commutes bool) Op[T] {
	if f == nil {
		return nil
	}
	op := reduce.NewOp(func(o reduce.Operands) {
		f(unsafe.Slice((*T)(o.In), o.Count), unsafe.Slice((*T)(o.Inout), o.Count))
	}, commutes, datatype.Of[T]())
	return func() Reducer[T] { return Reducer[T](op) }
}

// Commutes reports whether the order of the operands is free, as it is for every predefined operation.
func (op Op[T]) Commutes() bool { return op.inner().Commutes() }

// inner returns the engine's operation. That of a nil Op is the null one, which reduce.Lookup refuses.
func (op Op[T]) inner() reduce.Op {
	if op == nil {
		return reduce.Op{}
	}
	return reduce.Op(op())
}

// ReduceLocal sets each inout[i] to in[i] op inout[i], without communicating. The two must hold equally many
// elements and not overlap. [SendAs] applies to in, and [RecvAs] to inout.
func ReduceLocal[T any](in, inout []T, op Op[T], opts ...Option) error {
	left, err := bufferOf(in, sendSide, opts)
	if err != nil {
		return errclass.In("ReduceLocal", err)
	}
	right, err := bufferOf(inout, recvSide, opts)
	if err == nil {
		err = reduce.Local(op.inner(), left, right)
	}
	return errclass.In("ReduceLocal", err)
}

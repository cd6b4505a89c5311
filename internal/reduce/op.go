// Package reduce holds MPI's reduction operations and the kernels that apply them.
//
// [Lookup] turns an [Op] and a datatype into a [Kernel]. Kernels work on packed bytes at any
// alignment, so an algorithm can cut a message at any multiple of [Kernel.Unit] and reduce
// straight out of a transport's memory.
package reduce

import (
	"unsafe"

	"github.com/muster-mpi/muster/internal/datatype"
)

// An Op is a reduction operation. Ops can be compared, and the zero Op is the null operation.
type Op struct {
	code code
	user *userOp
}

type code uint8

const (
	opNull code = iota
	opSum
	opProd
	opMin
	opMax
	opLogicalAnd
	opLogicalOr
	opLogicalXor
	opBitAnd
	opBitOr
	opBitXor
	opMinLoc
	opMaxLoc
	opReplace
	opNoOp
	opUser
	numCodes
)

// The predefined operations. Integers wrap round. Min and Max give NaN if an operand is NaN, and put
// -0 below +0. For MinLoc and MaxLoc a NaN beats every number, and the lower index breaks a tie.
var (
	Sum        = Op{code: opSum}
	Prod       = Op{code: opProd}
	Min        = Op{code: opMin}
	Max        = Op{code: opMax}
	LogicalAnd = Op{code: opLogicalAnd}
	LogicalOr  = Op{code: opLogicalOr}
	LogicalXor = Op{code: opLogicalXor}
	BitAnd     = Op{code: opBitAnd}
	BitOr      = Op{code: opBitOr}
	BitXor     = Op{code: opBitXor}
	MinLoc     = Op{code: opMinLoc}
	MaxLoc     = Op{code: opMaxLoc}
	Replace    = Op{code: opReplace} // the left operand; for one-sided access
	NoOp       = Op{code: opNoOp}    // the right operand; for one-sided access
)

var names = [numCodes]string{
	"the null operation", "Sum", "Prod", "Min", "Max", "LogicalAnd", "LogicalOr", "LogicalXor",
	"BitAnd", "BitOr", "BitXor", "MinLoc", "MaxLoc", "Replace", "NoOp", "a user operation",
}

func (op Op) String() string { return names[op.code] }

// NumIndices bounds what Index returns.
const NumIndices = int(numCodes)

// Index returns a small number that differs between predefined operations, and is the same for all others.
func (op Op) Index() int { return int(op.code) }

// IsUser reports whether the operation is a function of the program's.
func (op Op) IsUser() bool { return op.user != nil }

// Commutes reports whether the order of the operands is free.
func (op Op) Commutes() bool {
	if op.user != nil {
		return op.user.commutes
	}
	return op.code != opReplace && op.code != opNoOp
}

// Operands are what a user operation works on: Count instances of Type at each of two places.
type Operands struct {
	In, Inout unsafe.Pointer // the addresses of displacement Shift
	Shift     int            // zero for a Go type; otherwise displacement zero may lie outside the memory
	Count     int
	Type      *datatype.Type
}

type userOp struct {
	apply    func(Operands)
	commutes bool
	elem     *datatype.Type
}

// NewOp returns the operation in which apply sets Inout to In op Inout. It runs on the goroutine that
// calls the Kernel. If elem is not nil, apply always gets that type, and the operation is defined
// only for types made of it; otherwise apply gets the type that was looked up.
func NewOp(apply func(Operands), commutes bool, elem *datatype.Type) Op {
	return Op{opUser, &userOp{apply, commutes, elem}}
}

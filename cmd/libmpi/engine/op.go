//go:build cgo && linux

package main

import (
	"math"
	"runtime"
	"sync/atomic"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/reduce"
)

// An Op is predefined, or the program's function.
type Op struct {
	predefined      reduce.Op
	function        Address
	commutes, large bool
	latest          atomic.Pointer[typedOp]
}

// A typedOp is the program's function for one datatype. Keeping it saves a closure for each call, and lets the schedule
// cache recognize the call.
type typedOp struct {
	datatype *Datatype
	op       reduce.Op
}

var ops = newTable[*Op]("reduction operation", MPI_OP_NULL, "MPI_OP_NULL", errclass.Op)

func init() {
	for h, op := range map[Handle]reduce.Op{
		MPI_SUM: reduce.Sum, MPI_PROD: reduce.Prod, MPI_MIN: reduce.Min, MPI_MAX: reduce.Max,
		MPI_LAND: reduce.LogicalAnd, MPI_LOR: reduce.LogicalOr, MPI_LXOR: reduce.LogicalXor,
		MPI_BAND: reduce.BitAnd, MPI_BOR: reduce.BitOr, MPI_BXOR: reduce.BitXor,
		MPI_MINLOC: reduce.MinLoc, MPI_MAXLOC: reduce.MaxLoc, MPI_REPLACE: reduce.Replace, MPI_NO_OP: reduce.NoOp,
	} {
		ops.define(h, &Op{predefined: op, commutes: op.Commutes()})
	}
}

func (c *Call) Op(h Handle) *Op { return ops.get(c, h) }

// operation returns the engine's form of op. The program's function is told the datatype that the program gave.
func (c *Call) operation(op, datatype Handle) reduce.Op {
	o := c.Op(op)
	if o == nil {
		return reduce.Op{}
	}
	if o.function == 0 {
		return withFortranBooleans(o.predefined, op, datatype)
	}
	t := c.Datatype(datatype)
	latest := o.latest.Load()
	if latest == nil || latest.datatype != t {
		latest = o.bind(t)
		o.latest.Store(latest)
	}
	return latest.op
}

func (o *Op) bind(t *Datatype) *typedOp {
	return &typedOp{t, reduce.NewOp(func(operands reduce.Operands) { o.apply(operands, t) }, o.commutes, nil)}
}

func (o *Op) apply(operands reduce.Operands, t *Datatype) {
	h := t.handle
	if found := datatypes.find(h); found == nil || *found != t { // The program may free the type while a nonblocking reduction runs.
		h = t.share()
		defer datatypes.remove(h)
	}
	most := math.MaxInt32
	if o.large {
		most = math.MaxInt
	}
	for done := 0; done < operands.Count; {
		count := min(operands.Count-done, most)
		offset := Address(done*t.Extent() - operands.Shift)
		callOp(o.function, o.large, Address(uintptr(operands.In))+offset, Address(uintptr(operands.Inout))+offset, count, h)
		done += count
	}
	runtime.KeepAlive(operands)
}

func OpCreate(c *Call, function Address, commutes bool) (Handle, error) {
	if !function.real() {
		return MPI_OP_NULL, nullArgument("user_fn")
	}
	return ops.add(&Op{function: function, commutes: commutes, large: c.large}), nil
}

func OpCommutative(o *Op) bool { return o.commutes }

func OpFree(c *Call, h *Handle) error {
	if ops.forFreeing(c, *h); c.refusal == nil {
		ops.free(h)
	}
	return c.refusal
}

func ReduceLocal(c *Call, in, inout Address, count int, t, op Handle) error {
	operation := c.operation(op, t)
	left, right := c.buffer(Data{in, count, t}), c.buffer(Data{inout, count, t})
	if c.refusal != nil {
		return c.refusal
	}
	if in == inout && left.Size() > 0 {
		return errclass.New(errclass.Buffer, "inbuf and inoutbuf are the same buffer")
	}
	kernel, err := reduce.Lookup(operation, left.Type)
	if err == nil {
		kernel.ReduceBuffers(left, right)
	}
	return err
}

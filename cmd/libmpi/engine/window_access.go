//go:build cgo && linux

package main

import (
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/window"
)

// access makes a, whose target is instances of t, in the call's form.
func (c *Call) access(w *Win, a *window.Access, t Handle, form Form) (err error) {
	if a.Count == 0 && t == MPI_DATATYPE_NULL {
		t = MPI_BYTE
	}
	target := c.Datatype(t)
	switch {
	case c.refusal != nil:
		return c.refusal
	case !target.committed:
		return errclass.New(errclass.Type, "the target's datatype (%v) has not been committed: call MPI_Type_commit", target.Type)
	}
	if a.Type = target.Type; form.request == nil {
		return w.Do(c.name, a)
	}
	return c.putRequest(form.request, w.Request(c.name, a), nil)
}

func Put(c *Call, origin datatype.Buffer, rank, disp, count int, t Handle, w *Win, form Form) error {
	return c.access(w, &window.Access{Kind: window.Put, Origin: origin, Rank: rank, Disp: disp, Count: count}, t, form)
}

func Get(c *Call, result datatype.Buffer, rank, disp, count int, t Handle, w *Win, form Form) error {
	return c.access(w, &window.Access{Kind: window.Get, Result: result, Rank: rank, Disp: disp, Count: count}, t, form)
}

func Accumulate(c *Call, origin datatype.Buffer, rank, disp, count int, t, op Handle, w *Win, form Form) error {
	var a window.Access // Field by field: copying a struct that was just built stalls the processor.
	a.Kind, a.Rank, a.Disp, a.Count = window.Accumulate, rank, disp, count
	a.Origin.Base, a.Origin.Count, a.Origin.Type = origin.Base, origin.Count, origin.Type
	return c.accumulate(w, &a, t, op, form)
}

// accumulate is access with an operation. A window runs only the engine's own loops, which take 1 for true. Where
// Fortran has set another true and false is zero, the bitwise operations on integers give the right values.
func (c *Call) accumulate(w *Win, a *window.Access, t, op Handle, form Form) error {
	a.Op = c.operation(op, t)
	if !a.Op.IsUser() || op < MPI_LAND || op > MPI_LXOR || !fortranBooleans.Load().falseIsZero() {
		return c.access(w, a, t, form)
	}
	logical := predefined(t).Type
	integer, err := TypeMatchSize(MPI_TYPECLASS_INTEGER, logical.Size())
	if err != nil {
		return err
	}
	for _, b := range []*datatype.Buffer{&a.Origin, &a.Result} {
		if b.Type == logical {
			b.Type = predefined(integer).Type
		}
	}
	a.Op = c.operation(op-MPI_LAND+MPI_BAND, integer)
	return c.access(w, a, integer, form)
}

// GetAccumulate does not look at the origin of MPI_NO_OP.
func GetAccumulate(c *Call, origin, result Data, rank, disp, count int, t, op Handle, w *Win, form Form) error {
	a := window.Access{Kind: window.GetAccumulate, Result: c.buffer(result), Rank: rank, Disp: disp, Count: count}
	if op != MPI_NO_OP {
		a.Origin = c.buffer(origin)
	}
	return c.accumulate(w, &a, t, op, form)
}

func FetchAndOp(c *Call, origin, result Address, t Handle, rank, disp int, op Handle, w *Win) error {
	return GetAccumulate(c, Data{origin, 1, t}, Data{result, 1, t}, rank, disp, 1, t, op, w, Form{})
}

func CompareAndSwap(c *Call, origin, compare, result Address, t Handle, rank, disp int, w *Win) error {
	a := window.Access{Kind: window.CompareAndSwap, Rank: rank, Disp: disp, Count: 1}
	a.Origin, a.Compare, a.Result = c.buffer(Data{origin, 1, t}), c.buffer(Data{compare, 1, t}), c.buffer(Data{result, 1, t})
	return c.access(w, &a, t, Form{})
}

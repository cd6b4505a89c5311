//go:build cgo && linux

package main

import (
	"slices"

	"github.com/muster-mpi/muster/internal/coll"
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// A Form is blocking, nonblocking or persistent.
type Form struct {
	request    *Handle // nil if blocking
	persistent bool
}

func (c *Call) persistentForm(hints Handle, request *Handle) Form {
	c.hints(hints)
	return Form{request, true}
}

func (c *Call) run(call *coll.Call, on *comm.Comm, form Form) error {
	call.RecvMayOverlap, call.Final = true, true
	switch {
	case c.refusal != nil:
		return c.refusal
	case c.upcall.dryRun != nil:
		c.upcall.dryRun.collect(call, c.shape(call, on), on.Size())
		return nil
	case form.request == nil:
		return on.Collective(c.name, call)
	case !form.persistent:
		return c.putRequest(form.request, on.Icollective(c.name, call), nil)
	}
	p, err := on.CollectiveInit(c.name, call)
	c.putPersistent(form.request, p, nil)
	return err
}

// Blocks are the arguments that describe one buffer of a collective, unchecked like Data.
type Blocks struct {
	Data
	counts, displs Ints    // of the v and w forms
	types          Address // of the w forms
}

// blocks reads the arguments for n peers, and none for a buffer that is insignificant at this rank.
func (c *Call) blocks(b *Blocks, n int) coll.Blocks {
	if n == coll.Absent || n == 0 {
		return coll.Blocks{}
	}
	if b.counts == (Ints{}) {
		return coll.One(c.buffer(b.Data))
	}
	blocks := coll.Blocks{Counts: c.ints(b.counts, n), Displs: c.ints(b.displs, n)}
	var types []Handle
	if b.datatype == 0 {
		types, blocks.Types = array[Handle](c, int(b.types), n, "the array of datatypes"), make([]*datatype.Type, n)
	}
	for i := 0; i < n && c.refusal == nil; i++ {
		block := Data{b.base, blocks.Counts[i], b.datatype}
		if types == nil {
			blocks.Buffer = c.buffer(block)
		} else if block.datatype = types[i]; block.count != 0 {
			if b.base == MPI_BOTTOM { // The displacement is then an address.
				block.base = Address(blocks.Displs[i])
			}
			blocks.Types[i] = c.buffer(block).Type
		}
	}
	blocks.Base, blocks.Count = b.base.pointer(), 0
	return blocks
}

func (c *Call) shape(call *coll.Call, on *comm.Comm) coll.Shape {
	shape, err := on.Shape(call)
	c.refuse(err)
	return shape
}

func Barrier(c *Call, on *comm.Comm, form Form) error {
	return c.run(&coll.Call{Kind: coll.Barrier}, on, form)
}

func Bcast(c *Call, data Data, root int, on *comm.Comm, form Form) error {
	call := coll.Call{Kind: coll.Bcast, Root: root}
	if root != MPI_PROC_NULL {
		call.Send.Buffer = c.buffer(data)
		call.Recv.Buffer = call.Send.Buffer
	}
	return c.run(&call, on, form)
}

// Rooted is the gathers and scatters.
func Rooted(c *Call, send, recv *Blocks, root int, on *comm.Comm, form Form, kind coll.Kind) error {
	call := coll.Call{Kind: kind, Root: root}
	shape := c.shape(&call, on)
	if kind == coll.Scatter || kind == coll.Scatterv {
		call.InPlace = inPlace(recv.base, &shape.Recv)
	} else {
		call.InPlace = inPlace(send.base, &shape.Send)
	}
	call.Send, call.Recv = c.blocks(send, shape.Send), c.blocks(recv, shape.Recv)
	return c.run(&call, on, form)
}

// inPlace reports whether a significant buffer is MPI_IN_PLACE, which makes its other arguments insignificant.
func inPlace(base Address, blocks *int) bool {
	if base != MPI_IN_PLACE || *blocks == coll.Absent {
		return false
	}
	*blocks = coll.Absent
	return true
}

// Exchange is the collectives that have neither a root nor an operation.
func Exchange(c *Call, send, recv *Blocks, on *comm.Comm, form Form, kind coll.Kind) error {
	return Rooted(c, send, recv, 0, on, form, kind)
}

// Reduction is MPI_Allreduce and the scans.
func Reduction(c *Call, send, recv Address, count int, t, op Handle, on *comm.Comm, form Form, kind coll.Kind) error {
	return c.reduction(&coll.Call{Kind: kind}, Data{send, count, t}, recv, op, on, form)
}

func Reduce(c *Call, send, recv Address, count int, t, op Handle, root int, on *comm.Comm, form Form) error {
	return c.reduction(&coll.Call{Kind: coll.Reduce, Root: root}, Data{send, count, t}, recv, op, on, form)
}

func ReduceScatterBlock(c *Call, send, recv Address, count int, t, op Handle, on *comm.Comm, form Form) error {
	return c.reduction(&coll.Call{Kind: coll.ReduceScatterBlock}, Data{send, count, t}, recv, op, on, form)
}

func (c *Call) reduction(call *coll.Call, send Data, recv Address, op Handle, on *comm.Comm, form Form) error {
	shape := c.shape(call, on)
	if call.InPlace = send.base == MPI_IN_PLACE && shape.Send != coll.Absent; call.InPlace {
		send.base = recv
	}
	if call.Kind == coll.Exscan && !call.InPlace && send.base == recv && recv.real() && send.count > 0 {
		// Rank 0 does not use recv, but should not be the only one to go on.
		c.refuse(errclass.New(errclass.Buffer, "sendbuf and recvbuf are the same: give MPI_IN_PLACE as sendbuf"))
	}
	if shape.Send != coll.Absent {
		call.Send.Buffer = c.buffer(send)
	}
	if shape.Recv != coll.Absent || call.InPlace {
		call.Recv.Buffer = c.buffer(Data{recv, send.count, send.datatype})
	}
	if shape.Send != coll.Absent || shape.Recv != coll.Absent {
		call.Op = c.operation(op, send.datatype)
	}
	return c.run(call, on, form)
}

func ReduceScatter(c *Call, send, recv Address, counts Ints, t, op Handle, on *comm.Comm, form Form) error {
	call := coll.Call{Kind: coll.ReduceScatter, InPlace: send == MPI_IN_PLACE, Op: c.operation(op, t)}
	if call.Send.Counts = c.ints(counts, on.Size()); c.refusal != nil {
		return c.refusal
	}
	if call.InPlace {
		send = recv
	}
	call.Send.Buffer = c.buffer(Data{send, slices.Max(call.Send.Counts), t})
	call.Recv.Buffer = c.buffer(Data{recv, call.Send.Counts[on.Rank()], t})
	return c.run(&call, on, form)
}

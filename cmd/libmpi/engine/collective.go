//go:build cgo && linux

package main

import (
	"slices"
	"sync"
	"unsafe"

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

func (b *Blocks) varying() bool { return b.counts.name != "" }

// An intRoom holds the counts and displacements of one call, none of which keeps them.
type intRoom []int

var intRooms = sync.Pool{New: func() any { return new(intRoom) }}

func (r *intRoom) release() {
	*r = (*r)[:0]
	intRooms.Put(r)
}

func (r *intRoom) copy(s *Ints, n int) []int {
	used := len(*r)
	*r = slices.Grow(*r, n)[:used+n]
	values := (*r)[used : used+n : used+n]
	if s.wide {
		copy(values, unsafe.Slice(at[int](int(s.base)), n))
		return values
	}
	for i, value := range unsafe.Slice(at[int32](int(s.base)), n) {
		values[i] = int(value)
	}
	return values
}

// setBlocks reads the arguments for n peers, and none for a buffer that is insignificant at this rank.
func (c *Call) setBlocks(to *coll.Blocks, b *Blocks, n int, room *intRoom) {
	switch {
	case n == coll.Absent || n == 0:
		return
	case !b.varying():
		to.Buffer = c.buffer(b.Data)
		return
	case !c.requireArray(int(b.counts.base), n, b.counts.name) || !c.requireArray(int(b.displs.base), n, b.displs.name):
		return
	}
	to.Counts, to.Displs, to.Base = room.copy(&b.counts, n), room.copy(&b.displs, n), b.base.pointer()
	if b.datatype != 0 {
		worst := 0 // A negative count is larger than all others here.
		for _, count := range to.Counts {
			worst = int(max(uint(worst), uint(count)))
		}
		to.Type = c.buffer(Data{b.base, worst, b.datatype}).Type
		return
	}
	to.Types = make([]*datatype.Type, n)
	for i, t := range array[Handle](c, int(b.types), n, "the array of datatypes") {
		block := Data{b.base, to.Counts[i], t}
		if b.base == MPI_BOTTOM { // The displacement is then an address.
			block.base = Address(to.Displs[i])
		}
		if block.count != 0 {
			to.Types[i] = c.buffer(block).Type
		}
	}
}

func (c *Call) shape(call *coll.Call, on *comm.Comm) coll.Shape {
	shape, err := on.Shape(call)
	c.refuse(err)
	return shape
}

func Barrier(c *Call, on *comm.Comm, form Form) error {
	if form.request == nil && c.upcall.dryRun == nil {
		c.allowFastCollectives(on)
		return on.Barrier(c.name)
	}
	return c.run(&coll.Call{Kind: coll.Barrier}, on, form)
}

func Bcast(c *Call, data Data, root int, on *comm.Comm, form Form) error {
	done, err := c.tryDense(coll.Bcast, &data, &data, 0, root, on, form)
	if done {
		return err
	}
	call := coll.Call{Kind: coll.Bcast, Root: root}
	if root != MPI_PROC_NULL {
		call.Send.Buffer = c.buffer(data)
		call.Recv.Buffer = call.Send.Buffer
	}
	return c.run(&call, on, form)
}

// Rooted is the gathers and scatters.
func Rooted(c *Call, send, recv *Blocks, root int, on *comm.Comm, form Form, kind coll.Kind) error {
	var room *intRoom
	if send.varying() || recv.varying() {
		room = intRooms.Get().(*intRoom)
		defer room.release()
		done, err := c.tryVarying(kind, send, recv, on, form, room)
		if done {
			return err
		}
	} else {
		done, err := c.tryDense(kind, &send.Data, &recv.Data, 0, root, on, form)
		if done {
			return err
		}
	}
	var call coll.Call
	call.Kind, call.Root = kind, root
	shape := c.shape(&call, on)
	if kind == coll.Scatter || kind == coll.Scatterv {
		call.InPlace = inPlace(recv.base, &shape.Recv)
	} else {
		call.InPlace = inPlace(send.base, &shape.Send)
	}
	c.setBlocks(&call.Send, send, shape.Send, room)
	c.setBlocks(&call.Recv, recv, shape.Recv, room)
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
	return c.reduction(kind, Data{send, count, t}, recv, op, 0, on, form)
}

func Reduce(c *Call, send, recv Address, count int, t, op Handle, root int, on *comm.Comm, form Form) error {
	return c.reduction(coll.Reduce, Data{send, count, t}, recv, op, root, on, form)
}

func ReduceScatterBlock(c *Call, send, recv Address, count int, t, op Handle, on *comm.Comm, form Form) error {
	return c.reduction(coll.ReduceScatterBlock, Data{send, count, t}, recv, op, 0, on, form)
}

func (c *Call) reduction(kind coll.Kind, send Data, recv Address, op Handle, root int, on *comm.Comm, form Form) error {
	if op != 0 {
		done, err := c.tryDense(kind, &send, &Data{recv, send.count, send.datatype}, op, root, on, form)
		if done {
			return err
		}
	}
	call := &coll.Call{Kind: kind, Root: root}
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

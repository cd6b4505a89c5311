//go:build cgo && linux

package main

import (
	"github.com/muster-mpi/muster/internal/coll"
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/datatype"
)

// tryDense makes a short call whose blocks have one size and no gaps, by the shortest way. Otherwise it reports false
// and does nothing, and the general way says what is wrong, if anything. The op is zero unless the call reduces.
func (c *Call) tryDense(kind coll.Kind, send, recv *Data, op Handle, root int, on *comm.Comm, form Form) (bool, error) {
	if form.persistent || c.upcall.dryRun != nil {
		return false, nil
	}
	var call coll.Dense
	call.Kind, call.Root = kind, root
	if op != 0 {
		found := ops.find(op)
		if found == nil || (*found).function != 0 {
			return false, nil
		}
		if call.Op = withFortranBooleans((*found).predefined, op, send.datatype); call.Op.IsUser() {
			return false, nil
		}
	}
	recv.setDense(&call.Recv)
	switch {
	case kind == coll.Bcast, send.base == MPI_IN_PLACE && (kind == coll.Allreduce || kind == coll.Reduce && root == on.Rank()):
		recv.setDense(&call.Send)
	case send.base == recv.base, kind == coll.Allgather && send.base == recv.ownBlock(call.Recv.Type, on.Rank()):
		return false, nil // Package coll would take it for a call in place.
	default:
		send.setDense(&call.Send)
	}
	if kind == coll.Scatter || kind == coll.Alltoall || kind == coll.ReduceScatterBlock {
		call.Send.Len *= on.Size()
	}
	if kind == coll.Gather || kind == coll.Alltoall || kind == coll.Allgather {
		call.Recv.Len *= on.Size()
	}
	return c.runDense(&call, on, form)
}

// tryVarying is tryDense for the v forms in which every rank has both buffers.
func (c *Call) tryVarying(kind coll.Kind, send, recv *Blocks, on *comm.Comm, form Form, room *intRoom) (bool, error) {
	n := on.Size()
	if kind != coll.Alltoallv && kind != coll.Allgatherv || form.persistent || c.upcall.dryRun != nil || n > coll.MostDense || on.IsInter() {
		return false, nil
	}
	var call coll.Dense
	call.Kind = kind
	if !send.setDenseBlocks(&call.Send, n, room) || !recv.setDenseBlocks(&call.Recv, n, room) {
		return false, nil
	}
	return c.runDense(&call, on, form)
}

// setDenseBlocks reads no array of a buffer that is MPI_IN_PLACE. Package coll checks the counts and displacements.
func (b *Blocks) setDenseBlocks(to *coll.DenseBuffer, n int, room *intRoom) bool {
	b.setDense(to)
	if to.Base == nil || !b.varying() {
		return to.Base != nil
	}
	if !b.counts.base.real() || !b.displs.base.real() {
		return false
	}
	to.Len, to.Counts, to.Displs = coll.Unbounded, room.copy(&b.counts, n), room.copy(&b.displs, n)
	return true
}

func (c *Call) runDense(call *coll.Dense, on *comm.Comm, form Form) (bool, error) {
	if form.request == nil {
		c.allowFastCollectives(on)
		return on.DenseCollective(c.name, call)
	}
	active, started := on.IdenseCollective(c.name, call)
	if !started {
		return false, nil
	}
	return true, c.putRequest(form.request, active, nil)
}

// setDense makes b empty unless the buffer is valid and dense. A call with an empty one is declined if it is significant.
func (d *Data) setDense(b *coll.DenseBuffer) {
	const most = 1 << 16 // elements, and bytes in one, so that no product overflows
	b.Type = datatype.Byte
	if found := datatypes.find(d.datatype); found != nil && d.base.real() && uint(d.count) <= most {
		if t := *found; t.committed && t.Size() <= most && coll.IsDense(t.Type) {
			b.Base, b.Len, b.Type = d.base.pointer(), d.count, t.Type
		}
	}
}

func (d *Data) ownBlock(t *datatype.Type, rank int) Address {
	return d.base + Address(rank*d.count*t.Size())
}

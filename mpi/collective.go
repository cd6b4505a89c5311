package mpi

import (
	"github.com/muster-mpi/muster/internal/coll"
	"github.com/muster-mpi/muster/internal/trace"
)

// Barrier returns once every rank has called it; on an intercommunicator, every rank of the other side.
func (c *Comm) Barrier() error {
	if trace.On() {
		defer trace.Begin("Barrier", c).End()
	}
	return c.inner().Barrier("Barrier")
}

// Ibarrier starts a [Comm.Barrier].
func (c *Comm) Ibarrier() Request {
	return c.issue(nonblocking, &coll.Call{Kind: coll.Barrier}, nil).request
}

// BarrierInit prepares a [Comm.Barrier] that can be started many times.
func (c *Comm) BarrierInit() (*Persistent, error) {
	return c.issue(persistent, &coll.Call{Kind: coll.Barrier}, nil).persistent()
}

// Bcast copies the root's buf into that of every other rank.
//
// Like every collective, it must be called by all ranks of c, in the same order, with the same root and as much data.
// Ranks that disagree get ErrNotSame. On an intercommunicator the root passes [Root], the rest of its side [ProcNull],
// and the other side the root's rank.
func Bcast[T any](c *Comm, buf []T, root int, opts ...Option) error {
	return even(blocking, coll.Bcast, c, buf, buf, noOp, root, opts).err
}

// Ibcast starts a [Bcast].
func Ibcast[T any](c *Comm, buf []T, root int, opts ...Option) Request {
	return even(nonblocking, coll.Bcast, c, buf, buf, noOp, root, opts).request
}

// BcastInit prepares a [Bcast] that can be started many times.
func BcastInit[T any](c *Comm, buf []T, root int, opts ...Option) (*Persistent, error) {
	return even(persistent, coll.Bcast, c, buf, buf, noOp, root, opts).persistent()
}

package mpi

import (
	"github.com/muster-mpi/muster/internal/partitioned"
	"github.com/muster-mpi/muster/internal/trace"
)

// A Partitioned is a persistent send or receive whose buffer moves in parts, each as soon as it is ready, so that
// several goroutines can fill or use one message. A send pairs with one receive, for good, in the order in which
// the two sides made them for that communicator, peer and tag. Their numbers of partitions may differ.
type Partitioned partitioned.Request

// PsendInit prepares a partitioned send of buf, which must divide into equal partitions, 2²⁰ at most.
func PsendInit[T any](c *Comm, buf []T, partitions, dest, tag int, opts ...Option) (*Partitioned, error) {
	return partitionedInit("PsendInit", sendSide, c, buf, partitions, dest, tag, opts)
}

// PrecvInit prepares a partitioned receive. Neither source nor tag may be a wildcard.
func PrecvInit[T any](c *Comm, buf []T, partitions, source, tag int, opts ...Option) (*Partitioned, error) {
	return partitionedInit("PrecvInit", recvSide, c, buf, partitions, source, tag, opts)
}

func partitionedInit[T any](op string, which side, c *Comm, buf []T, partitions, peer, tag int, opts []Option) (*Partitioned, error) {
	if trace.On() {
		defer trace.Begin(op, c).End()
	}
	b, err := onlyBuffer(buf, which, opts)
	if err != nil {
		return nil, c.inner().Wrap(op, err)
	}
	p, err := c.inner().PartitionedInit(which == recvSide, b, partitions, peer, tag)
	return (*Partitioned)(p), err
}

func (p *Partitioned) inner() *partitioned.Request { return (*partitioned.Request)(p) }

// Start begins a round, which completes when every partition has moved. It cannot be cancelled.
func (p *Partitioned) Start() Request { return (*Persistent)(p.inner().Persistent()).Start() }

// Wait completes the active round. Without one it returns an empty status at once.
func (p *Partitioned) Wait() (Status, error) { return (*Persistent)(p.inner().Persistent()).Wait() }

// Free ends the operation. One that was never started has not taken a partner.
func (p *Partitioned) Free() error { return p.inner().Persistent().Free() }

// Pready sends partitions of the active round, which must not change until the round completes.
func (p *Partitioned) Pready(partitions ...int) error {
	if trace.On() {
		defer trace.Begin("Pready", nil).End()
	}
	return p.inner().Ready("Pready", partitions...)
}

// PreadyRange is Pready for the partitions from low to high, both included.
func (p *Partitioned) PreadyRange(low, high int) error {
	if trace.On() {
		defer trace.Begin("PreadyRange", nil).End()
	}
	return p.inner().ReadyRange(low, high)
}

// Parrived reports whether a partition of the active round has been received. It is true if no round is active.
func (p *Partitioned) Parrived(partition int) (bool, error) {
	if trace.On() {
		defer trace.Begin("Parrived", nil).End()
	}
	return p.inner().Arrived(partition)
}

package mpi

import (
	"context"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/request"
)

// Recv waits for a message from rank source, or AnySource, with the tag, or AnyTag, and stores it at the start of
// buf. A message that is too long fills buf and gives ErrTruncate.
func Recv[T any](c *Comm, buf []T, source, tag int, opts ...Option) (status Status, err error) {
	const op = "Recv"
	if t := datatype.Known[T](); t != nil && len(opts) == 0 {
		err = c.inner().RecvStatus(op, wholeSlice(buf, t), source, tag, (*request.Status)(&status))
		return status, err
	}
	b, err := onlyBuffer(buf, recvSide, opts)
	if err != nil {
		return Status(request.Empty()), c.inner().Wrap(op, err)
	}
	err = c.inner().RecvStatus(op, b, source, tag, (*request.Status)(&status))
	return status, err
}

// RecvContext is Recv, but if ctx ends before a message has matched, it withdraws the receive and returns ctx's
// error. A message that has matched is always received.
func RecvContext[T any](ctx context.Context, c *Comm, buf []T, source, tag int, opts ...Option) (Status, error) {
	b, err := onlyBuffer(buf, recvSide, opts)
	if err != nil {
		return Status(request.Empty()), c.inner().Wrap("RecvContext", err)
	}
	return public(c.inner().RecvContext(ctx, b, source, tag))
}

// Irecv starts a [Recv].
func Irecv[T any](c *Comm, buf []T, source, tag int, opts ...Option) Request {
	const op = "Irecv"
	if t := datatype.Known[T](); t != nil && len(opts) == 0 {
		return Request(c.inner().Irecv(op, wholeSlice(buf, t), source, tag))
	}
	b, err := onlyBuffer(buf, recvSide, opts)
	if err != nil {
		return c.refuse(op, err)
	}
	return Request(c.inner().Irecv(op, b, source, tag))
}

// RecvInit prepares a [Recv] that can be started many times.
func RecvInit[T any](c *Comm, buf []T, source, tag int, opts ...Option) (*Persistent, error) {
	const op = "RecvInit"
	b, err := onlyBuffer(buf, recvSide, opts)
	if err != nil {
		return nil, c.inner().Wrap(op, err)
	}
	p, err := c.inner().RecvInit(op, b, source, tag)
	return (*Persistent)(p), err
}

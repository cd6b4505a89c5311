package mpi

import (
	"context"

	"github.com/muster-mpi/muster/internal/request"
	"github.com/muster-mpi/muster/internal/trace"
)

// Recv waits for a message from rank source, or AnySource, with the tag, or AnyTag, and stores it at the start of
// buf. A message that is too long fills buf and gives ErrTruncate.
func Recv[T any](c *Comm, buf []T, source, tag int, opts ...Option) (status Status, err error) {
	if t := plainType((*T)(nil), opts); t != nil {
		err = c.inner().RecvStatus("Recv", wholeSlice(buf, t), source, tag, (*request.Status)(&status))
		return status, err
	}
	return recv("Recv", c, buf, source, tag, opts)
}

func recv[T any](op string, c *Comm, buf []T, source, tag int, opts []Option) (status Status, err error) {
	if trace.On() {
		defer trace.Begin(op, c).End()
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
	if trace.On() {
		defer trace.Begin("RecvContext", c).End()
	}
	b, err := onlyBuffer(buf, recvSide, opts)
	if err != nil {
		return Status(request.Empty()), c.inner().Wrap("RecvContext", err)
	}
	return public(c.inner().RecvContext(ctx, b, source, tag))
}

// Irecv starts a [Recv].
func Irecv[T any](c *Comm, buf []T, source, tag int, opts ...Option) Request {
	if t := plainType((*T)(nil), opts); t != nil {
		return Request(c.inner().Irecv("Irecv", wholeSlice(buf, t), source, tag))
	}
	return irecv("Irecv", c, buf, source, tag, opts)
}

func irecv[T any](op string, c *Comm, buf []T, source, tag int, opts []Option) Request {
	if trace.On() {
		defer trace.Begin(op, c).End()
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
	if trace.On() {
		defer trace.Begin(op, c).End()
	}
	b, err := onlyBuffer(buf, recvSide, opts)
	if err != nil {
		return nil, c.inner().Wrap(op, err)
	}
	p, err := c.inner().RecvInit(op, b, source, tag)
	return (*Persistent)(p), err
}

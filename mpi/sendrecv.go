package mpi

import (
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/request"
	"github.com/muster-mpi/muster/internal/trace"
)

// Sendrecv sends and receives at once, so that ranks which all call it cannot wait for each other in a circle.
// The status is the receive's. The buffers may start at the same element, but must not overlap otherwise.
func Sendrecv[S, R any](c *Comm, send []S, dest, sendTag int, recv []R, source, recvTag int, opts ...Option) (status Status, err error) {
	if s, r := plainType((*S)(nil), opts), plainType((*R)(nil), opts); s != nil && r != nil {
		var out, in comm.Half // Filled in place: copying a struct that was just built stalls the processor.
		out.Buf, out.Peer, out.Tag = wholeSlice(send, s), dest, sendTag
		in.Buf, in.Peer, in.Tag = wholeSlice(recv, r), source, recvTag
		err = c.inner().SendrecvStatus("Sendrecv", &out, &in, (*request.Status)(&status))
		return status, err
	}
	return sendrecv("Sendrecv", c, send, dest, sendTag, recv, source, recvTag, opts)
}

// SendrecvReplace sends buf and overwrites it with what it receives.
func SendrecvReplace[T any](c *Comm, buf []T, dest, sendTag, source, recvTag int, opts ...Option) (Status, error) {
	return sendrecv("SendrecvReplace", c, buf, dest, sendTag, buf, source, recvTag, opts)
}

// Isendrecv starts a [Sendrecv]. It cannot be cancelled.
func Isendrecv[S, R any](c *Comm, send []S, dest, sendTag int, recv []R, source, recvTag int, opts ...Option) Request {
	return isendrecv("Isendrecv", c, send, dest, sendTag, recv, source, recvTag, opts)
}

// IsendrecvReplace starts a [SendrecvReplace]. It cannot be cancelled.
func IsendrecvReplace[T any](c *Comm, buf []T, dest, sendTag, source, recvTag int, opts ...Option) Request {
	return isendrecv("IsendrecvReplace", c, buf, dest, sendTag, buf, source, recvTag, opts)
}

// halves fills in the two sides of a call with options.
func halves[S, R any](out, in *comm.Half, send []S, recv []R, opts []Option) (err error) {
	if out.Buf, err = bufferOf(send, sendSide, opts); err == nil {
		in.Buf, err = bufferOf(recv, recvSide, opts)
	}
	return err
}

func sendrecv[S, R any](op string, c *Comm, send []S, dest, sendTag int, recv []R, source, recvTag int, opts []Option) (status Status, err error) {
	if trace.On() {
		defer trace.Begin(op, c).End()
	}
	out, in := comm.Half{Peer: dest, Tag: sendTag}, comm.Half{Peer: source, Tag: recvTag}
	if err := halves(&out, &in, send, recv, opts); err != nil {
		return Status(request.Empty()), c.inner().Wrap(op, err)
	}
	err = c.inner().SendrecvStatus(op, &out, &in, (*request.Status)(&status))
	return status, err
}

func isendrecv[S, R any](op string, c *Comm, send []S, dest, sendTag int, recv []R, source, recvTag int, opts []Option) Request {
	if trace.On() {
		defer trace.Begin(op, c).End()
	}
	out, in := comm.Half{Peer: dest, Tag: sendTag}, comm.Half{Peer: source, Tag: recvTag}
	if err := halves(&out, &in, send, recv, opts); err != nil {
		return c.refuse(op, err)
	}
	return Request(c.inner().Isendrecv(op, out, in))
}

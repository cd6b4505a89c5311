package mpi

import (
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/trace"
)

// Send sends buf to rank dest. It returns when buf may be reused, which for a large message, or after many that
// have not been received yet, is only once dest has posted its receive.
func Send[T any](c *Comm, buf []T, dest, tag int, opts ...Option) error {
	if t := plainType((*T)(nil), opts); t != nil {
		return c.inner().Send("Send", wholeSlice(buf, t), dest, tag, comm.Standard)
	}
	return send("Send", comm.Standard, c, buf, dest, tag, opts)
}

// Ssend is a synchronous send: it returns only once dest has started to receive the message.
func Ssend[T any](c *Comm, buf []T, dest, tag int, opts ...Option) error {
	if t := plainType((*T)(nil), opts); t != nil {
		return c.inner().Send("Ssend", wholeSlice(buf, t), dest, tag, comm.Synchronous)
	}
	return send("Ssend", comm.Synchronous, c, buf, dest, tag, opts)
}

// Bsend is a buffered send: it copies buf and returns without waiting for dest. The copies take as much memory as
// they need, unless [Comm.AttachBuffer] has set a limit.
func Bsend[T any](c *Comm, buf []T, dest, tag int, opts ...Option) error {
	return send("Bsend", comm.Buffered, c, buf, dest, tag, opts)
}

// Rsend is a ready send, for a receive that is known to be posted. It behaves like Send.
func Rsend[T any](c *Comm, buf []T, dest, tag int, opts ...Option) error {
	return send("Rsend", comm.Ready, c, buf, dest, tag, opts)
}

// Isend starts a [Send].
func Isend[T any](c *Comm, buf []T, dest, tag int, opts ...Option) Request {
	if t := plainType((*T)(nil), opts); t != nil {
		return Request(c.inner().Isend("Isend", wholeSlice(buf, t), dest, tag, comm.Standard))
	}
	return isend("Isend", comm.Standard, c, buf, dest, tag, opts)
}

// Issend starts a [Ssend].
func Issend[T any](c *Comm, buf []T, dest, tag int, opts ...Option) Request {
	return isend("Issend", comm.Synchronous, c, buf, dest, tag, opts)
}

// Ibsend starts a [Bsend].
func Ibsend[T any](c *Comm, buf []T, dest, tag int, opts ...Option) Request {
	return isend("Ibsend", comm.Buffered, c, buf, dest, tag, opts)
}

// Irsend starts a [Rsend].
func Irsend[T any](c *Comm, buf []T, dest, tag int, opts ...Option) Request {
	return isend("Irsend", comm.Ready, c, buf, dest, tag, opts)
}

// SendInit prepares a [Send] that can be started many times.
func SendInit[T any](c *Comm, buf []T, dest, tag int, opts ...Option) (*Persistent, error) {
	return sendInit("SendInit", comm.Standard, c, buf, dest, tag, opts)
}

// SsendInit prepares a [Ssend] that can be started many times.
func SsendInit[T any](c *Comm, buf []T, dest, tag int, opts ...Option) (*Persistent, error) {
	return sendInit("SsendInit", comm.Synchronous, c, buf, dest, tag, opts)
}

// BsendInit prepares a [Bsend] that can be started many times.
func BsendInit[T any](c *Comm, buf []T, dest, tag int, opts ...Option) (*Persistent, error) {
	return sendInit("BsendInit", comm.Buffered, c, buf, dest, tag, opts)
}

// RsendInit prepares a [Rsend] that can be started many times.
func RsendInit[T any](c *Comm, buf []T, dest, tag int, opts ...Option) (*Persistent, error) {
	return sendInit("RsendInit", comm.Ready, c, buf, dest, tag, opts)
}

// plainType returns the element type, given as a nil pointer, of a call that may take the short way; or else nil.
// It is not generic, because the compiler would then not inline Known into a user's package.
func plainType(element any, opts []Option) *datatype.Type {
	if len(opts) > 0 || trace.On() {
		return nil
	}
	return datatype.Known(element)
}

func send[T any](op string, mode comm.Mode, c *Comm, buf []T, dest, tag int, opts []Option) error {
	if trace.On() {
		defer trace.Begin(op, c).End()
	}
	b, err := onlyBuffer(buf, sendSide, opts)
	if err != nil {
		return c.inner().Wrap(op, err)
	}
	return c.inner().Send(op, b, dest, tag, mode)
}

func isend[T any](op string, mode comm.Mode, c *Comm, buf []T, dest, tag int, opts []Option) Request {
	if trace.On() {
		defer trace.Begin(op, c).End()
	}
	b, err := onlyBuffer(buf, sendSide, opts)
	if err != nil {
		return c.refuse(op, err)
	}
	return Request(c.inner().Isend(op, b, dest, tag, mode))
}

func sendInit[T any](op string, mode comm.Mode, c *Comm, buf []T, dest, tag int, opts []Option) (*Persistent, error) {
	if trace.On() {
		defer trace.Begin(op, c).End()
	}
	b, err := onlyBuffer(buf, sendSide, opts)
	if err != nil {
		return nil, c.inner().Wrap(op, err)
	}
	p, err := c.inner().SendInit(op, b, dest, tag, mode)
	return (*Persistent)(p), err
}

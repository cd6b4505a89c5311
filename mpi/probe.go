package mpi

import (
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/request"
	"github.com/muster-mpi/muster/internal/trace"
)

// Probe waits for a message and describes it without receiving it. Where several goroutines receive, another may
// get the message first: use Mprobe.
func (c *Comm) Probe(source, tag int) (status Status, err error) {
	if trace.On() {
		defer trace.Begin("Probe", c).End()
	}
	err = c.inner().ProbeInline("Probe", source, tag, (*request.Status)(&status))
	return status, err
}

// Iprobe is Probe, but reports false instead of waiting.
func (c *Comm) Iprobe(source, tag int) (status Status, found bool, err error) {
	if trace.On() {
		defer trace.Begin("Iprobe", c).End()
	}
	_, found, err = c.inner().ProbeStatus("Iprobe", 0, source, tag, (*request.Status)(&status))
	return status, found, err
}

// A Message is one that a matched probe has set aside: no other probe or receive sees it. Mrecv or Imrecv uses it
// up, after which a copy gives ErrRequest. The zero Message is the null one.
type Message comm.Message

// NoProc reports whether the message came from a probe of ProcNull.
func (m Message) NoProc() bool { return comm.Message(m).NoProc() }

// Mprobe waits for a message and sets it aside for the caller.
func (c *Comm) Mprobe(source, tag int) (Message, Status, error) {
	if trace.On() {
		defer trace.Begin("Mprobe", c).End()
	}
	m, status, _, err := c.inner().Probe("Mprobe", comm.Matched|comm.Blocking, source, tag)
	return Message(m), Status(status), err
}

// Improbe is Mprobe, but reports false instead of waiting.
func (c *Comm) Improbe(source, tag int) (Message, Status, bool, error) {
	if trace.On() {
		defer trace.Begin("Improbe", c).End()
	}
	m, status, found, err := c.inner().Probe("Improbe", comm.Matched, source, tag)
	return Message(m), Status(status), found, err
}

// Mrecv receives a message that was set aside. If the arguments are refused, the message can still be received.
func Mrecv[T any](m Message, buf []T, opts ...Option) (Status, error) {
	if trace.On() {
		defer trace.Begin("Mrecv", m.comm()).End()
	}
	return imrecv("Mrecv", comm.Message(m), buf, opts).Wait()
}

// Imrecv starts an [Mrecv].
func Imrecv[T any](m Message, buf []T, opts ...Option) Request {
	if trace.On() {
		defer trace.Begin("Imrecv", m.comm()).End()
	}
	return imrecv("Imrecv", comm.Message(m), buf, opts)
}

func (m Message) comm() *Comm { return (*Comm)(comm.Message(m).Comm()) }

func imrecv[T any](op string, m comm.Message, buf []T, opts []Option) Request {
	b, err := onlyBuffer(buf, recvSide, opts)
	if err != nil {
		return Message(m).comm().refuse(op, err)
	}
	return Request(m.Irecv(op, b))
}

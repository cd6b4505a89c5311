package mpi

import (
	"github.com/muster-mpi/muster/internal/request"
	"github.com/muster-mpi/muster/internal/trace"
)

// AttachBuffer limits the bytes that the communicator's buffered sends may hold while they wait to leave.
// A Bsend that does not fit fails with ErrBuffer. The library provides the memory, and a message has no overhead.
func (c *Comm) AttachBuffer(size int) error {
	return c.inner().AttachBuffer(c.inner().SendBuffer(), size)
}

// DetachBuffer waits until the buffered messages have left, lifts the limit and returns what it was.
func (c *Comm) DetachBuffer() (size int, err error) {
	if trace.On() {
		defer trace.Begin("DetachBuffer", c).End()
	}
	return c.inner().DetachBuffer(c.inner().SendBuffer())
}

// FlushBuffer waits until the messages that are now in the buffer which the communicator uses have left.
func (c *Comm) FlushBuffer() error {
	if trace.On() {
		defer trace.Begin("FlushBuffer", c).End()
	}
	_, err := c.inner().IflushBuffer("FlushBuffer", nil).Wait()
	return err
}

// IflushBuffer starts a [Comm.FlushBuffer].
func (c *Comm) IflushBuffer() Request { return Request(c.inner().IflushBuffer("IflushBuffer", nil)) }

// AttachBuffer is [Comm.AttachBuffer] for all the session's communicators that have no buffer of their own.
func (s *Session) AttachBuffer(size int) error {
	if err := s.inner().Check("AttachBuffer"); err != nil {
		return err
	}
	return s.inner().Self().AttachBuffer(s.inner().SendBuffer(), size)
}

// DetachBuffer waits until the messages in the session's buffer have left, lifts the limit and returns what it was.
func (s *Session) DetachBuffer() (size int, err error) {
	if trace.On() {
		defer trace.Begin("DetachBuffer", nil).End()
	}
	if err := s.inner().Check("DetachBuffer"); err != nil {
		return 0, err
	}
	return s.inner().Self().DetachBuffer(s.inner().SendBuffer())
}

// FlushBuffer waits until the messages that are now in the session's buffer have left.
func (s *Session) FlushBuffer() error {
	if trace.On() {
		defer trace.Begin("FlushBuffer", nil).End()
	}
	_, err := s.iflushBuffer("FlushBuffer").Wait()
	return err
}

// IflushBuffer starts a [Session.FlushBuffer].
func (s *Session) IflushBuffer() Request { return Request(s.iflushBuffer("IflushBuffer")) }

func (s *Session) iflushBuffer(op string) request.Handle {
	if err := s.inner().Check(op); err != nil {
		return request.Refused(err)
	}
	return s.inner().Self().IflushBuffer(op, s.inner().SendBuffer())
}

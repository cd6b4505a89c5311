package mpi

import "github.com/muster-mpi/muster/internal/trace"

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

package comm

import (
	"github.com/muster-mpi/muster/internal/bsend"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/request"
)

// bufferInUseLocked returns the first that is attached of the communicator's, the session's and the rank's buffer.
func (c *Comm) bufferInUseLocked() *bsend.Buffer {
	switch {
	case c.sendBuffer.Attached():
		return c.sendBuffer
	case c.session.sendBuffer.Attached():
		return &c.session.sendBuffer
	}
	return &c.owner.SendBuffer
}

func (c *Comm) startBufferedLocked(buf datatype.Buffer, dest int, envelope p2p.Envelope) (*request.Request, error) {
	room, err := c.bufferInUseLocked().Reserve(c.engine, buf.Size())
	if err != nil {
		return nil, err
	}
	r := c.owner.Messenger.Send(c.peers[dest], envelope, datatype.FromBytes(datatype.PackInto(nil, buf)), p2p.Standard)
	r.Complete()
	r.Observe(room)
	return r, nil
}

// SendBuffer returns the communicator's own buffer for buffered sends.
func (c *Comm) SendBuffer() *bsend.Buffer {
	if c.null() {
		return nil
	}
	c.engine.Lock()
	defer c.engine.Unlock()
	if c.sendBuffer == nil {
		c.sendBuffer = &bsend.Buffer{}
	}
	return c.sendBuffer
}

// SendBuffer returns the buffer that serves the session's communicators that have none of their own.
func (s *Session) SendBuffer() *bsend.Buffer { return &s.orZero().sendBuffer }

// AttachBuffer gives b, which belongs to c, its session or its rank, a size or bsend.Automatic.
func (c *Comm) AttachBuffer(b *bsend.Buffer, size int) error {
	const op = "AttachBuffer"
	if err := c.Lock(); err != nil {
		return c.Wrap(op, err)
	}
	defer c.engine.Unlock()
	return c.Wrap(op, b.Attach(size))
}

// DetachBuffer waits until the messages in b have left, and returns the size that it had.
func (c *Comm) DetachBuffer(b *bsend.Buffer) (int, error) {
	const op = "DetachBuffer"
	if err := c.Lock(); err != nil {
		return 0, c.Wrap(op, err)
	}
	defer c.engine.Unlock()
	if !b.Attached() {
		return 0, c.Wrap(op, errclass.New(errclass.Buffer, "no buffer is attached"))
	}
	return b.Detach(c.ctx, c.engine, c.Site(op))
}

// IflushBuffer returns a request that completes when the messages now in b have left.
// A nil b is the buffer that the communicator's buffered sends use.
func (c *Comm) IflushBuffer(op string, b *bsend.Buffer) request.Handle {
	if err := c.Lock(); err != nil {
		return request.Refused(c.Wrap(op, err))
	}
	defer c.engine.Unlock()
	if b == nil {
		b = c.bufferInUseLocked()
	}
	return b.Flush(c.engine, c.Site(op)).AbandonWith(c.ctx).Handle()
}

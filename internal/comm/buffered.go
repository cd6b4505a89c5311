package comm

import (
	"cmp"
	"math"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/request"
)

// Automatic is the size of a send buffer that grows as needed.
const Automatic = math.MaxInt

// A SendBuffer accounts for the buffered sends that have not left yet. The copies live on Go's heap, so the
// standard's buffer is only a limit, with no overhead for a message and no fragmentation.
type SendBuffer struct {
	attached   bool
	size, used int
	sent       uint64 // buffered sends so far
	held       int    // of which these are still on their way
	flushes    []*flush
}

// AutomaticBuffer returns a buffer that is attached and has no limit.
func AutomaticBuffer() SendBuffer { return SendBuffer{attached: true, size: Automatic} }

// A bufferedSend is the share of one message.
type bufferedSend struct {
	buffer *SendBuffer
	serial uint64
	size   int
}

// A flush waits for the messages that were in the buffer when it began.
type flush struct {
	request.Request
	last uint64
	left int
}

func (*flush) Cancel() error {
	return errclass.New(errclass.Request, "a buffer flush cannot be cancelled")
}
func (*flush) Recycle() {}

func (s *bufferedSend) Released(*request.Request) {
	b := s.buffer
	b.used -= s.size
	b.held--
	waiting := b.flushes[:0]
	for _, f := range b.flushes {
		if s.serial <= f.last {
			f.left--
		}
		if f.left == 0 {
			f.Finish()
		} else {
			waiting = append(waiting, f)
		}
	}
	b.flushes = waiting
}

// bufferInUse returns the first that is attached of the communicator's, the session's and the process's buffer.
func (c *Comm) bufferInUse() *SendBuffer {
	for _, b := range [...]*SendBuffer{c.sendBuffer, &c.scope.SendBuffer, &c.process.SendBuffer} {
		if b != nil && b.attached {
			return b
		}
	}
	return nil
}

func (c *Comm) startBuffered(buf datatype.Buffer, dest int, envelope p2p.Envelope) (*request.Request, error) {
	b, size := c.bufferInUse(), buf.Size()
	if b == nil {
		return nil, errclass.New(errclass.Buffer, "no buffer is attached for buffered sends")
	}
	if size > b.size-b.used {
		c.engine.Progress()
	}
	if size > b.size-b.used {
		return nil, errclass.New(errclass.Buffer,
			"message of %d bytes does not fit the attached buffer, which has %d of %d bytes free", size, b.size-b.used, b.size)
	}
	b.sent++
	b.held++
	b.used += size
	r := c.process.Messenger.Send(c.peers[dest], envelope, datatype.FromBytes(packInto(nil, buf)), p2p.Standard)
	r.Complete()
	r.Observe(&bufferedSend{b, b.sent, size})
	return r, nil
}

// SendBuffer returns the communicator's own buffer for buffered sends.
func (c *Comm) SendBuffer() *SendBuffer {
	if c.null() {
		return nil
	}
	c.engine.Lock()
	defer c.engine.Unlock()
	if c.sendBuffer == nil {
		c.sendBuffer = &SendBuffer{}
	}
	return c.sendBuffer
}

// AttachBuffer gives b, which belongs to c, its session or its process, a size or Automatic.
func (c *Comm) AttachBuffer(b *SendBuffer, size int) error {
	const op = "AttachBuffer"
	if err := c.enter(); err != nil {
		return c.Wrap(op, err)
	}
	defer c.engine.Unlock()
	switch {
	case size < 0:
		return c.Wrap(op, errclass.New(errclass.Arg, "the size %d is negative", size))
	case b.attached:
		return c.Wrap(op, errclass.New(errclass.Buffer, "a buffer is already attached"))
	}
	b.attached, b.size = true, size
	return nil
}

// DetachBuffer waits until the messages in b have left, and returns the size that it had.
func (c *Comm) DetachBuffer(b *SendBuffer) (int, error) {
	const op = "DetachBuffer"
	if err := c.enter(); err != nil {
		return 0, c.Wrap(op, err)
	}
	defer c.engine.Unlock()
	if !b.attached {
		return 0, c.Wrap(op, errclass.New(errclass.Buffer, "no buffer is attached"))
	}
	size := b.size
	b.attached = false
	_, err := c.startFlush(op, b).Await()
	return size, err
}

// IflushBuffer returns a request that completes when the messages now in b have left.
// A nil b is the buffer that the communicator's buffered sends use.
func (c *Comm) IflushBuffer(op string, b *SendBuffer) request.Handle {
	if err := c.enter(); err != nil {
		return request.Refused(c.Wrap(op, err))
	}
	return c.leaveWith(c.startFlush(op, cmp.Or(b, c.bufferInUse(), &c.process.SendBuffer)))
}

func (c *Comm) startFlush(op string, b *SendBuffer) *request.Request {
	f := &flush{last: b.sent, left: b.held}
	f.Init(c.engine, f)
	f.Begin()
	f.Site = c.Site(op)
	if f.left == 0 {
		f.Finish()
	} else {
		b.flushes = append(b.flushes, f)
	}
	return &f.Request
}

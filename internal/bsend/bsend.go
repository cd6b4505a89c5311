// Package bsend is the buffers of buffered sends. Everything here needs the engine's lock.
package bsend

import (
	"context"
	"math"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/progress"
	"github.com/muster-mpi/muster/internal/request"
)

// Automatic is the size of a buffer that grows as needed.
const Automatic = math.MaxInt

// A Buffer accounts for the buffered sends that have not left yet. The copies live on Go's heap, so the standard's
// buffer is only a limit, with no overhead for a message and no fragmentation. The zero Buffer is not attached.
type Buffer struct {
	attached   bool
	size, used int
	sent       uint64 // buffered sends so far
	held       int    // of which these are still on their way
	flushes    []*flush
}

// Unlimited returns a buffer that is attached and has no limit.
func Unlimited() Buffer { return Buffer{attached: true, size: Automatic} }

// Attached accepts nil.
func (b *Buffer) Attached() bool { return b != nil && b.attached }

// Attach gives the buffer a size, or Automatic.
func (b *Buffer) Attach(size int) error {
	switch {
	case size < 0:
		return errclass.New(errclass.Arg, "the size %d is negative", size)
	case b.attached:
		return errclass.New(errclass.Buffer, "a buffer is already attached")
	}
	b.attached, b.size = true, size
	return nil
}

// Detach waits until the messages in the buffer have left or ctx, which may be nil, ends. It returns the size that
// the buffer had.
func (b *Buffer) Detach(ctx context.Context, engine *progress.Engine, site errclass.Site) (int, error) {
	size := b.size
	b.attached = false
	_, err := b.Flush(engine, site).AbandonWith(ctx).Await()
	return size, err
}

// Reserve takes room for a message. The result must observe the message's request, and gives the room back.
func (b *Buffer) Reserve(engine *progress.Engine, size int) (request.Observer, error) {
	if !b.Attached() {
		return nil, errclass.New(errclass.Buffer, "no buffer is attached for buffered sends")
	}
	if size > b.size-b.used {
		engine.Progress()
	}
	if size > b.size-b.used {
		return nil, errclass.New(errclass.Buffer,
			"message of %d bytes does not fit the attached buffer, which has %d of %d bytes free", size, b.size-b.used, b.size)
	}
	b.sent++
	b.held++
	b.used += size
	return &reservation{b, b.sent, size}, nil
}

type reservation struct {
	buffer *Buffer
	serial uint64
	size   int
}

func (r *reservation) Released(*request.Request) {
	b := r.buffer
	b.used -= r.size
	b.held--
	waiting := b.flushes[:0]
	for _, f := range b.flushes {
		if r.serial <= f.last {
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

// Flush returns a request that finishes when the messages now in the buffer have left.
func (b *Buffer) Flush(engine *progress.Engine, site errclass.Site) *request.Request {
	f := &flush{last: b.sent, left: b.held}
	f.Init(engine, f)
	f.Begin()
	f.Site = site
	if f.left == 0 {
		f.Finish()
	} else {
		b.flushes = append(b.flushes, f)
	}
	return &f.Request
}

type flush struct {
	request.Request
	last uint64
	left int
}

func (*flush) Cancel() error {
	return errclass.New(errclass.Request, "a buffer flush cannot be cancelled")
}
func (*flush) Recycle() {}

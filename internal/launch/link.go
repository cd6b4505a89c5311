package launch

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

// A link carries messages and streams over one pair of pipes, and notices when the other side is gone or silent.
// Sending never blocks, and no stream can hold up another.
type link struct {
	control chan message
	failed  chan struct{}
	cause   error // of the failure
	fail    func(cause error)
	// deliver is given the messages of kindFrame, and must not block. They may be more than control holds.
	deliver func(message)

	heard     atomic.Bool
	suspended atomic.Bool // the user has suspended the other side, so its silence means nothing
	mustReply atomic.Bool // heartbeats no longer count: the other process itself must show life

	mu      sync.Mutex
	queue   []message
	queued  chan struct{}
	streams map[streamID]*stream
}

const beatsPerTimeout = 5

var (
	errClosed  = errors.New("the connection closed")
	errSilent  = errors.New("no sign of life")
	errGarbled = errors.New("the connection is garbled")
)

// newLink gives up on the other side after at most timeout without a byte from it, and so many beats more.
func newLink(r io.Reader, w io.Writer, timeout time.Duration, extraBeats int, deliver func(message)) *link {
	l := &link{
		control: make(chan message, 256), failed: make(chan struct{}), deliver: deliver,
		queued: make(chan struct{}, 1), streams: map[streamID]*stream{},
	}
	var once sync.Once
	l.fail = func(cause error) {
		once.Do(func() {
			l.cause = cause
			close(l.failed)
		})
	}
	go func() { l.fail(l.read(bufio.NewReader(&unescaper{Reader: r, onRead: l.noteRead}))) }()
	go l.write(escaper{w})
	go l.watch(timeout, extraBeats)
	return l
}

func (l *link) noteRead(onlyHeartbeats bool) {
	if !onlyHeartbeats || !l.mustReply.Load() {
		l.heard.Store(true)
	}
}

func (l *link) read(r io.Reader) error {
	for {
		m, err := readMessage(r)
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return errClosed
		} else if err != nil {
			return err
		}
		switch m.Kind {
		case kindPing:
		case kindFrame:
			l.deliver(m)
		case kindData, kindCredit:
			if err := l.stream(int(m.Stream.Kind), int(m.Stream.Number)).accept(m); err != nil {
				return err
			}
		default:
			select {
			case l.control <- m:
			case <-l.failed:
				return nil
			}
		}
	}
}

// write leaves it to read and watch to report a broken pipe, so that what has already arrived is not lost.
func (l *link) write(w io.Writer) {
	buffer := bufio.NewWriterSize(w, 2*chunkSize)
	for {
		select {
		case <-l.queued:
		case <-l.failed:
			return
		}
		l.mu.Lock()
		batch := l.queue
		l.queue = nil
		l.mu.Unlock()
		for _, m := range batch {
			_ = writeMessage(buffer, m)
			if m.written != nil {
				_ = buffer.Flush()
				close(m.written)
			}
		}
		_ = buffer.Flush()
	}
}

// watch counts beats and not seconds, so that time in which this process did not run is not held against the other.
func (l *link) watch(timeout time.Duration, extraBeats int) {
	for silent := 0; silent < beatsPerTimeout-1+extraBeats; {
		select {
		case <-time.After(timeout / beatsPerTimeout):
		case <-l.failed:
			return
		}
		if len(l.queued) == 0 {
			l.send(message{Kind: kindPing})
		}
		silent++
		if l.heard.Swap(false) || l.suspended.Load() {
			silent = 0
		}
	}
	l.fail(fmt.Errorf("%w within %v", errSilent, timeout))
}

func (l *link) send(m message) {
	l.mu.Lock()
	l.queue = append(l.queue, m)
	l.mu.Unlock()
	select {
	case l.queued <- struct{}{}:
	default:
	}
}

// receive returns the next message that belongs to no stream.
func (l *link) receive(ctx context.Context) (message, error) {
	select {
	case m := <-l.control:
		return m, nil
	case <-ctx.Done():
		return message{}, context.Cause(ctx)
	case <-l.failed:
		if len(l.control) > 0 {
			return <-l.control, nil
		}
		return message{}, l.cause
	}
}

// stream returns a stream, which comes into being when either side first uses it.
func (l *link) stream(kind, number int) *stream {
	id := streamID{int32(kind), int32(number)}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.streams[id] == nil {
		l.streams[id] = &stream{link: l, id: id, inbox: make(chan []byte, maxUnread+1), unread: make(chan struct{}, maxUnread)}
	}
	return l.streams[id]
}

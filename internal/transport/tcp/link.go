package tcp

import (
	"cmp"
	"context"
	"io"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/progress"
	"github.com/muster-mpi/muster/internal/transport"
)

// outboxLimit is the number of unwritten bytes from which a link is full.
const outboxLimit = 48 << 10

type linkState uint8

const (
	unused      linkState = iota
	dialling              // frames wait in the outbox
	writable              // the socket has taken all that it was offered
	blocked               // the socket is full
	writeFailed           // a write has failed; what the peer sent can still be read
	ended
)

// A link is both directions between this rank and one peer.
type link struct {
	t    *Transport
	peer *proc.Peer
	host string // the peer's, once it has been looked up
	// turn is held, without the engine's lock, from sending our proof until the answer has been acted on.
	turn sync.Mutex

	state        linkState
	stopDialling context.CancelFunc
	socket       int
	watchedFor   int16 // the events of poll(2) that the poller looks for
	writeErr     error
	in           parser
	encryption

	// What is to be written is outbox[:zeroCopyAt], then zeroCopy, then the rest of outbox.
	outbox     []byte
	zeroCopy   []byte
	zeroCopyAt int
	reserved   int
	burst

	unacknowledged bool // frames were sent since the last formAckRequest
	asked          bool
}

func (l *link) full() bool { return len(l.outbox) >= outboxLimit || l.state >= writeFailed }

func (l *link) Reserve(size int) ([]byte, bool) {
	if l.full() {
		return nil, false
	}
	l.reserved = size
	l.outbox = l.t.spares.grow(l.outbox, headerSize+padded(size))
	start := len(l.outbox) + headerSize
	return l.outbox[start : start+size], true
}

func (l *link) Commit(kind transport.Kind, header transport.Header) {
	start := len(l.outbox)
	l.outbox = l.outbox[:start+headerSize+padded(l.reserved)]
	frameHeader{l.reserved, formPlain, kind, header}.put(l.outbox[start:])
	l.unacknowledged, l.t.pacing.Active = true, true
	if l.state == writable && (l.full() || !l.gather()) {
		l.write()
	}
}

// Alert has only to get the frames out: the peer's doorbell rings for any frame that nobody polls for.
func (l *link) Alert() { l.flush() }

func (l *link) EagerLimit() int { return l.t.EagerLimit }

func (l *link) SendZeroCopy(kind transport.Kind, header transport.Header, data []byte) bool {
	if l.full() || l.zeroCopy != nil {
		return false
	}
	l.putHeader(frameHeader{len(data), formBulk, kind, header})
	l.zeroCopy, l.zeroCopyAt, l.unacknowledged = data, len(l.outbox), true
	l.flush()
	return true
}

func (l *link) HoldsBuffer() bool { return l.zeroCopy != nil }

// Acknowledged asks the peer and not the kernel, whose acknowledgements are delayed. Bytes that are merely written are
// not safe: a process that exits with unread input resets its connections, which discards them.
func (l *link) Acknowledged() bool {
	if l.state == ended {
		return true
	}
	if l.unacknowledged && !l.asked {
		l.unacknowledged, l.asked = false, true
		l.putHeader(frameHeader{form: formAckRequest})
		l.flush()
	}
	return !l.asked
}

func (l *link) signal(f form) {
	if f == formAck {
		l.asked = false
		return
	}
	l.putHeader(frameHeader{form: formAck})
	l.flush()
}

func (l *link) putHeader(h frameHeader) {
	var b [headerSize]byte
	h.put(b[:])
	l.outbox = append(l.t.spares.grow(l.outbox, headerSize), b[:]...)
}

func (l *link) flush() {
	if l.state == writable && len(l.outbox) > 0 {
		l.write()
	}
}

// write offers the socket all that waits, and reports whether anything changed.
func (l *link) write() bool {
	if l.channel != nil {
		return l.writeRecords()
	}
	var n int
	var errno unix.Errno
	if l.zeroCopy == nil {
		n, errno = send(l.socket, l.outbox)
	} else {
		n, errno = sendVector(l.socket, [...][]byte{l.outbox[:l.zeroCopyAt], l.zeroCopy, l.outbox[l.zeroCopyAt:]})
	}
	if !l.wrote(errno) {
		return true
	}
	l.written(n)
	if len(l.outbox) > 0 || l.zeroCopy != nil {
		l.become(blocked)
	} else {
		l.become(writable)
	}
	return n > 0
}

// wrote follows each write, and reports whether the connection is still good.
func (l *link) wrote(errno unix.Errno) bool {
	l.t.lastWrite, l.t.hasWritten, l.t.pacing.Active = progress.Now(), true, true
	if errno == 0 || isTransient(errno) {
		return true
	}
	l.writeErr = errno
	l.become(writeFailed)
	_ = unix.Shutdown(l.socket, unix.SHUT_RDWR) // So that reading comes to an end too.
	return false
}

func (l *link) written(n int) {
	if l.zeroCopy != nil {
		ofZeroCopy := min(max(n-l.zeroCopyAt, 0), len(l.zeroCopy))
		n -= ofZeroCopy
		l.zeroCopyAt = max(l.zeroCopyAt-n, 0)
		l.zeroCopy = l.zeroCopy[ofZeroCopy:]
		if len(l.zeroCopy) == 0 {
			l.zeroCopy = nil
		}
	}
	l.outbox = l.outbox[:copy(l.outbox, l.outbox[n:])]
	if len(l.outbox) == 0 {
		l.t.spares.release(&l.outbox)
	}
}

func (l *link) become(state linkState) {
	if l.state != state {
		l.state = state
		l.updateWatch()
	}
}

// read delivers what one call brings, and reports whether anything changed.
func (l *link) read() bool {
	space := l.t.records
	if l.channel == nil {
		space = l.in.space(l.t.inbox)
	}
	n, errno := receive(l.socket, space)
	switch {
	case n > 0:
		var err error
		if l.channel == nil {
			err = l.in.advance(l.t.inbox, n)
		} else {
			err = l.takeRecords(space[:n])
		}
		if err != nil {
			l.hangUp(err)
		}
	case isTransient(errno):
		return false
	case errno != 0:
		l.hangUp(errno)
	default:
		l.hangUp(cmp.Or(l.writeErr, io.EOF))
	}
	return true
}

func isTransient(errno unix.Errno) bool {
	return errno == unix.EAGAIN || errno == unix.EINTR || errno == unix.ENOBUFS || errno == unix.ENOMEM
}

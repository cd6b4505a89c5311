package launch

import (
	"bytes"
	"io"
	"sync"
	"time"

	"github.com/muster-mpi/muster/internal/pmi"
)

// A frame for several ranks of a host crosses the link once, and the process that has started them hands it out.
type frame struct {
	Kind    pmi.FrameKind
	Payload []byte
}

// A fanOut writes to the control sockets of this process's ranks. Any goroutine may use it, and none is held up by a
// rank that does not read.
type fanOut struct {
	mu        sync.Mutex
	conns     map[int]*controlConn // by rank: those that listen
	announced []frame              // for ranks that listen later
}

// A controlConn is the launcher's end of one rank's control socket.
type controlConn struct {
	fanOut  *fanOut
	rank    int
	socket  io.Reader
	control *pmi.Control
	heard   bool    // only Read uses it
	outbox  []frame // the fanOut's lock guards it; its first frame is being written
}

// connect returns what the rank writes.
func (f *fanOut) connect(rank int, socket io.ReadWriter) io.Reader {
	return &controlConn{fanOut: f, rank: rank, socket: socket, control: pmi.NewControl(socket)}
}

// Read notes when the rank starts to listen, which is what its first frame says, and when it has ended.
func (c *controlConn) Read(p []byte) (int, error) {
	n, err := c.socket.Read(p)
	if c.heard && err == nil {
		return n, nil
	}
	c.heard = true
	f := c.fanOut
	f.mu.Lock()
	defer f.mu.Unlock()
	if err != nil {
		delete(f.conns, c.rank)
		return n, err
	}
	if f.conns == nil {
		f.conns = map[int]*controlConn{}
	}
	f.conns[c.rank] = c
	for _, earlier := range f.announced {
		c.postLocked(earlier)
	}
	return n, nil
}

// send skips the ranks that do not listen.
func (f *fanOut) send(next frame, ranks ...int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, rank := range ranks {
		if c := f.conns[rank]; c != nil {
			c.postLocked(next)
		}
	}
}

func (f *fanOut) announce(next frame) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.announced = append(f.announced, next)
	for _, c := range f.conns {
		c.postLocked(next)
	}
}

// deliver hands out a message of kindFrame.
func (f *fanOut) deliver(m message) {
	if len(m.Ranks) == 0 {
		f.announce(m.Frame)
	} else {
		f.send(m.Frame, m.Ranks...)
	}
}

func (c *controlConn) postLocked(next frame) {
	c.outbox = append(c.outbox, next)
	if len(c.outbox) == 1 {
		go c.write()
	}
}

func (c *controlConn) write() {
	c.fanOut.mu.Lock()
	defer c.fanOut.mu.Unlock()
	for ; len(c.outbox) > 0; c.outbox = c.outbox[1:] {
		next := c.outbox[0]
		c.fanOut.mu.Unlock()
		_ = c.control.Send(next.Kind, next.Payload) // The exit status decides how the rank ended.
		c.fanOut.mu.Lock()
	}
}

// A frameBatcher sends frames to a helper's fanOut. The ranks are asked their questions one by one, so it waits a
// moment for others with the same one. Any goroutine may use it.
type frameBatcher struct {
	mu      sync.Mutex
	pending *message
}

func (b *frameBatcher) send(to *link, rank int, next frame) {
	const wait = time.Millisecond
	if next.Kind != pmi.FrameQuestion {
		to.send(message{Kind: kindFrame, Frame: next, Ranks: []int{rank}})
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.pending == nil || !bytes.Equal(b.pending.Frame.Payload, next.Payload) {
		batch := &message{Kind: kindFrame, Frame: next}
		b.pending = batch
		time.AfterFunc(wait, func() {
			b.mu.Lock()
			defer b.mu.Unlock()
			if b.pending == batch {
				b.pending = nil
			}
			to.send(*batch)
		})
	}
	b.pending.Ranks = append(b.pending.Ranks, rank)
}

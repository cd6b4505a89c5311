// Package local moves frames between ranks that are goroutines of one process, and from a rank to itself.
// It uses heap memory and locks only, so the race detector sees every hand-over.
package local

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/muster-mpi/muster/internal/fastpath"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/progress"
	"github.com/muster-mpi/muster/internal/transport"
)

const (
	// inboxLimit is the number of bytes in an inbox from which senders are held back.
	inboxLimit = 128 << 10
	frameCost  = 64
)

type frame struct {
	from       *proc.Peer
	kind       transport.Kind
	header     transport.Header
	start, end int
}

type batch struct {
	frames   []frame
	payloads []byte
}

// An Endpoint is one rank's inbox. One inbox for all senders keeps memory linear in the number of ranks.
type Endpoint struct {
	self     *proc.Peer
	engine   *progress.Engine
	receiver transport.Receiver

	// The engine's lock guards these.
	draining batch
	staged   []byte
	blocked  []*link

	load    atomic.Int64 // the cost of inbox; written under mu
	alerted atomic.Bool  // a sender has found the inbox full since the last Poll

	mu      sync.Mutex
	inbox   batch
	armed   bool
	starved []*Endpoint // senders asleep until there is room
}

// New returns the endpoint of a rank and adds it to the rank's engine. If other ranks will send to it, the engine must
// have fastpath.WorkAlways, since they cannot tell it of their frames.
func New(self *proc.Peer, engine *progress.Engine, receiver transport.Receiver) *Endpoint {
	e := &Endpoint{self: self, engine: engine, receiver: receiver}
	engine.AddReporting(e)
	return e
}

// LinkTo returns a link to another endpoint, or to e itself.
func (e *Endpoint) LinkTo(target *Endpoint) transport.Link { return &link{from: e, to: target} }

// Poll delivers what is in the inbox.
func (e *Endpoint) Poll() bool {
	if e.load.Load() == 0 {
		return false
	}
	e.engine.FastPath().Work &^= fastpath.WorkLocal
	e.mu.Lock()
	e.inbox, e.draining = batch{e.draining.frames[:0], e.draining.payloads[:0]}, e.inbox
	e.load.Store(0)
	e.alerted.Store(false)
	for _, sender := range e.starved {
		sender.engine.Wake()
	}
	e.starved = e.starved[:0]
	e.mu.Unlock()
	for _, f := range e.draining.frames {
		e.receiver.Deliver(f.from, f.kind, f.header, e.draining.payloads[f.start:f.end])
	}
	return true
}

// Arm asks to be woken by the next frame, and by room in the inboxes that were full.
func (e *Endpoint) Arm() bool {
	for len(e.blocked) > 0 {
		l := e.blocked[len(e.blocked)-1]
		e.blocked, l.blocked = e.blocked[:len(e.blocked)-1], false
		if !l.to.wakeWhenDrained(e) {
			return false
		}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.armed = true
	return len(e.inbox.frames) == 0
}

// wakeWhenDrained reports false if the inbox has room already.
func (e *Endpoint) wakeWhenDrained(sender *Endpoint) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.load.Load() < inboxLimit {
		return false
	}
	e.starved = append(e.starved, sender)
	e.engine.Wake()
	return true
}

// Disarm undoes Arm.
func (e *Endpoint) Disarm() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.armed = false
}

type link struct {
	from, to *Endpoint
	blocked  bool
}

func (l *link) Reserve(size int) ([]byte, bool) {
	from := l.from
	if l.to.load.Load() >= inboxLimit {
		if !l.blocked {
			l.blocked = true
			from.blocked = append(from.blocked, l)
		}
		if l.to != from && !l.to.alerted.Swap(true) { // A sender that loops on Test never gets as far as Arm.
			l.Alert()
		}
		return nil, false
	}
	from.staged = slices.Grow(from.staged[:0], size)[:size]
	return from.staged, true
}

func (l *link) Commit(kind transport.Kind, header transport.Header) {
	to, payload := l.to, l.from.staged
	if to == l.from {
		to.engine.FastPath().Work |= fastpath.WorkLocal
	}
	to.mu.Lock()
	defer to.mu.Unlock()
	inbox := &to.inbox
	start := len(inbox.payloads)
	padded := (len(payload) + 15) &^ 15
	if room := cap(inbox.payloads); start+padded > room {
		// In append's small steps, filling an inbox would allocate three times its size.
		inbox.payloads = slices.Grow(inbox.payloads, max(padded, min(4*room, inboxLimit+padded)-start))
	}
	inbox.payloads = inbox.payloads[:start+padded]
	copy(inbox.payloads[start:], payload)
	inbox.frames = append(inbox.frames, frame{l.from.self, kind, header, start, start + len(payload)})
	to.load.Add(int64(frameCost + padded))
	if to.armed {
		to.armed = false
		to.engine.Wake()
	}
}

func (l *link) Alert() { l.to.engine.Wake() }

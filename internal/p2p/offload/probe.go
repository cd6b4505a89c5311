package offload

import (
	"bytes"
	"time"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/request"
)

func statusOf(source, tag, size int) (status request.Status) {
	status.Set(source, tag, size)
	return status
}

func (a *unexpectedMessage) status() request.Status {
	return statusOf(int(a.header.Source), int(a.header.Tag), int(a.header.size))
}

// Probe describes the message that a receive would match now.
func (m *Messenger) Probe(envelope p2p.Envelope) (request.Status, bool) {
	if a := m.firstUnexpected(&envelope); a != nil {
		return a.status(), true
	}
	status, _, found := m.peek(&envelope)
	return status, found
}

// peek looks in the fabric. Where that cannot tell, a catch-all receive will bring the message to a later probe.
func (m *Messenger) peek(envelope *p2p.Envelope) (status request.Status, bits uint64, found bool) {
	c := m.byContext[envelope.Context]
	if c == nil && !m.layout.blind { // Nobody can send without an id.
		return request.Empty(), 0, false
	}
	// A catch-all receive or a held receive may have the first claim to what the fabric keeps.
	if m.peeker != nil && m.catchAll == nil && m.held.Empty() && m.layout.fits(envelope) {
		bits, size, found := m.peeker.Peek(m.layout.pattern(c.id, envelope))
		if !found {
			return request.Empty(), 0, false
		}
		if source, tag, exact := m.layout.decode(bits); exact {
			return statusOf(source, tag, int(size)), bits, true
		}
	}
	m.catchAllWanted = true
	return request.Empty(), 0, false
}

// Claim takes the message that Probe would describe out of matching, or returns nil.
func (m *Messenger) Claim(envelope p2p.Envelope) *request.Request {
	if a := m.firstUnexpected(&envelope); a != nil {
		m.removeUnexpected(a)
		r := m.newClaim(envelope, a.status())
		r.claim = a
		return &r.Request
	}
	status, bits, found := m.peek(&envelope)
	if !found {
		return nil
	}
	s := m.forPosted.top()
	if s == nil || !m.posting(m.peeker.Claim(s.op, bits, s.memory)) {
		m.catchAllWanted = true
		return nil
	}
	m.forPosted.pop(claiming)
	r := m.newClaim(envelope, status)
	s.receive, r.slot = r, s
	m.fetching++
	return &r.Request
}

func (m *Messenger) newClaim(envelope p2p.Envelope, status request.Status) *receive {
	r := m.newReceive(nil, envelope)
	r.Status = status
	r.enqueue(&m.claimed, r)
	return r
}

func (m *Messenger) claimArrived(s *slot, size int, err error) {
	r := s.receive
	r.slot = nil
	m.fetching--
	if h, data, p := m.open(s, size); err != nil {
		r.Status.SetErr(fabricError(err))
	} else if p == nil {
		r.Status.SetErr(errForeign)
	} else {
		r.claim = &unexpectedMessage{peer: p, header: *h, data: bytes.Clone(data)}
	}
	m.forPosted.push(s)
	if r.queue == nil {
		r.acceptClaim()
	}
}

// RecvClaimed receives a claimed message.
func (m *Messenger) RecvClaimed(claimed *request.Request, buf datatype.Buffer) {
	r := claimed.Operation().(*receive)
	r.dequeue()
	r.buf, r.capacity = buf, buf.Size()
	if r.slot == nil {
		r.acceptClaim()
	}
}

func (r *receive) acceptClaim() {
	a := r.claim
	r.claim = nil
	if a == nil {
		r.Finish()
	} else {
		r.accept(a.peer, &a.header, a.data)
	}
}

func (m *Messenger) discardClaimed(selected func(context uint64) bool) {
	for r := range m.claimed.All {
		if selected(r.envelope.Context) {
			m.RecvClaimed(&r.Request, datatype.Buffer{})
			r.Drop()
		}
	}
}

// BlockingProbe returns a request that finishes when a message that Probe would find comes in.
func (m *Messenger) BlockingProbe(from *proc.Peer, envelope p2p.Envelope) *request.Request {
	w := m.newWatcher()
	w.from, w.envelope = from, envelope
	if cause := m.lossOf(from); cause != nil {
		w.Fail(cause)
	} else {
		w.enqueue(&m.probers, w)
	}
	return &w.Request
}

// A watcher is a request that waits for a change in the messenger's state.
type watcher struct {
	request.Request
	queueEntry[watcher]
	from     *proc.Peer
	envelope p2p.Envelope

	// These serve Drain.
	cause    error
	asked    bool
	deadline time.Time
}

func (m *Messenger) newWatcher() *watcher {
	w := &watcher{}
	w.Init(m.engine, w)
	w.Begin()
	return w
}

func (w *watcher) release(err error) {
	w.dequeue()
	w.Fail(err)
}

// Cancel does nothing: a watcher only serves blocking calls, so the user never has its handle.
func (*watcher) Cancel() error { return nil }
func (*watcher) Recycle()      {}

package offload

import (
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/request"
)

// The catch-all receive accepts everything. It takes the oldest message that no receive in the fabric wants, and package
// match matches that. This stands in for whatever the fabric lacks: room for more receives or more kept messages,
// bits for a large tag, a way to wait for a message or to call one back.
//
// The order of matching holds because there is one catch-all at a time, and no receive is handed over behind it or ahead
// of an older one. So match's unexpected messages are older than those in the fabric, and its posted receives younger.
type catchAll struct {
	catching       bool // the fabric has it
	catchAllWanted bool // once
	catchAllPinned bool // it serves a receive that cannot be handed over, or has been cancelled already
	draining       int  // lost peers that may have messages in the fabric
}

func (m *Messenger) needsCatchAll() bool { return m.Watching() || m.retiring > 0 || m.draining > 0 }

// wantCatchAllIfKept is also called now and then: some fabrics stop when they keep too much, and markers must be found.
func (m *Messenger) wantCatchAllIfKept(pattern Pattern) bool {
	wanted := m.catching || m.catchAllWanted || m.peeker == nil || m.peeker.Peek(pattern)
	m.catchAllWanted = wanted
	return wanted
}

// updateCatchAll hands receives to the fabric, and posts or cancels the catch-all. It reports whether to poll again.
func (m *Messenger) updateCatchAll() bool {
	m.handOver()
	s, held := m.forCatchAll, m.OldestPosted()
	if !m.catching {
		if (held != nil || m.catchAllWanted || m.needsCatchAll()) && m.posting(m.fabric.Recv(s.op, m.layout.everything(), s.memory)) {
			s.role = catchingAll
			m.catching, m.catchAllWanted, m.catchAllPinned = true, false, held != nil
		}
		return m.catching
	}
	m.catchAllWanted = false
	if held == nil || m.catchAllPinned || m.needsCatchAll() || !m.layout.fits(new(held.Envelope())) {
		return false
	}
	m.catchAllPinned = true
	s.Cancel()
	return true
}

func (m *Messenger) caught(s *slot, size int, err error) {
	if h, payload, l := m.open(s, size); err == nil && l != nil {
		l.take(h, payload)
		m.catchAllWanted = true // There may be more behind it.
	}
	m.catching = false
}

// Probe describes the message that a receive would match now.
func (m *Messenger) Probe(envelope p2p.Envelope) (request.Status, bool) {
	// The message is brought out of the fabric, behind those that it has kept for longer.
	const mostPolls = 16
	status, found := m.Messenger.Probe(envelope)
	for polls := 0; !found && polls < mostPolls && m.mayKeep(&envelope) && m.Poll(); polls++ {
		status, found = m.Messenger.Probe(envelope)
	}
	return status, found
}

func (m *Messenger) mayKeep(envelope *p2p.Envelope) bool {
	c := m.byContext[envelope.Context]
	if c == nil { // Nobody can send without an id.
		return m.layout.blind && m.wantCatchAllIfKept(m.layout.everything())
	}
	return m.wantCatchAllIfKept(m.layout.pattern(c.id, envelope))
}

// Claim takes the message that Probe would describe out of matching, or returns nil.
func (m *Messenger) Claim(envelope p2p.Envelope) *request.Request {
	m.Probe(envelope)
	return m.Messenger.Claim(envelope)
}

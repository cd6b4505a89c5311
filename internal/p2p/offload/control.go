package offload

import (
	"github.com/muster-mpi/muster/internal/p2p/match"
	"github.com/muster-mpi/muster/internal/transport"
)

// All packets but messages and markers arrive in a ring of standing receives. Those match in the order in which they were
// posted but may complete in another, so each waits for the ones ahead of it.
type standingReceives struct {
	standing       []*slot
	oldestStanding int
	standingPosted int
}

func (m *Messenger) postStanding() {
	for ; m.standingPosted < len(m.standing); m.standingPosted++ {
		s := m.standing[(m.oldestStanding+m.standingPosted)%len(m.standing)]
		s.role = standing
		if !m.posting(m.fabric.Recv(s.op, Pattern{Bits: m.layout.aside}, s.memory)) {
			return
		}
	}
}

func (m *Messenger) controlled(s *slot, size int, err error) {
	s.ready, s.size = true, size
	if err != nil {
		s.size = 0 // Its sender is gone.
	}
	for s = m.standing[m.oldestStanding]; s.ready; s = m.standing[m.oldestStanding] {
		if h, payload, l := m.open(s, s.size); l != nil && l.lost == nil {
			l.take(h, payload)
		}
		s.ready = false
		m.oldestStanding = (m.oldestStanding + 1) % len(m.standing)
		m.standingPosted--
	}
}

// take handles a packet that no receive of the program's has matched.
func (l *link) take(h *header, payload []byte) {
	switch m := l.m; h.kind {
	case kindReleased:
		m.released(m.byContext[h.Context], l)
	case kindConfirm:
		l.sendControl(header{serial: h.serial, kind: kindConfirmed})
	case kindDrained:
		m.drained(h.word)
	case kindAsk:
		l.noteReceived(h)
		m.grant(ask{l, h.Context})
	case kindGrant:
		l.ids[h.Context] = h.word
		l.advance() // before the id can be retired again
	case kindRetire:
		delete(l.ids, h.Context)
		l.sendControl(header{Envelope: h.Envelope, kind: kindReleased})
	case kindRead:
		l.serveRead(h)
	case kindConfirmed:
		l.confirmed = h.serial
	case kindClose:
		l.state, l.closedAt = closedByPeer, h.epoch
		l.sendControl(header{kind: kindCloseAck})
	case kindCloseAck:
		if l.state == closing {
			l.state = unconnected
		}
	case kindHello:
	default:
		l.takeFrame(h, payload)
	}
}

func (l *link) takeFrame(h *header, payload []byte) {
	kind := transport.Kind(h.kind)
	switch match.ClassOf(kind) {
	case match.Message:
		l.arrive(h, payload, nil)
		return
	case match.Unasked:
		l.noteReceived(h)
	}
	l.m.Deliver(l.process, kind, transport.Header(h.Envelope), payload)
}

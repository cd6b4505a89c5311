package offload

import (
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/proc"
)

// Controls arrive in a ring of standing receives. Those match in the order in which they were posted but may
// complete in another, so each waits for the ones ahead of it.
type controls struct {
	standing       []*slot
	oldestStanding int
	standingPosted int
	handlers       p2p.Handlers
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
		if h, payload, p := m.open(s, s.size); p != nil && p.lost == nil {
			p.handleControl(h, payload)
		}
		s.ready = false
		m.oldestStanding = (m.oldestStanding + 1) % len(m.standing)
		m.standingPosted--
	}
}

func (p *peer) handleControl(h *header, payload []byte) {
	switch m := p.m; h.kind {
	case kindAsk:
		p.noteReceived(h.serial)
		m.grant(ask{p, h.Context})
	case kindGrant:
		p.ids[h.Context] = h.Label
		p.advance() // before the id can be retired again
	case kindRetire:
		delete(p.ids, h.Context)
		p.sendControl(header{Envelope: h.Envelope, kind: kindReleased}, nil)
	case kindCTS, kindFinish, kindCancelAck:
		if s := m.awaiting.get(h.serial); s != nil && s.peer == p {
			s.answered(h)
		}
	case kindCredit:
		p.credit += int(h.size)
	case kindActiveMessage:
		p.noteReceived(h.serial)
		m.handlers.Dispatch(p2p.Active(h.Tag), p.process, payload)
	case kindConfirmed:
		p.confirmed = h.serial
	case kindClose:
		p.closeState, p.closedAt = closedByPeer, h.serial
		p.sendControl(header{kind: kindCloseAck}, nil)
	case kindCloseAck:
		if p.closeState == closing {
			p.closeState = unconnected
		}
	}
}

func (s *send) answered(h *header) {
	switch h.kind {
	case kindCTS:
		s.handleCTS(h)
	case kindFinish:
		s.delivered()
	default:
		s.cancelAnswered(h.Tag != 0)
	}
}

// open sends a control that is no answer, and so may be the start of a conversation.
func (p *peer) open(h header, payload []byte) {
	p.m.serial++
	h.serial = p.m.serial
	if p.closeState != closedByPeer {
		p.closeState = connected
	}
	p.sendControl(h, payload)
}

// Handlers must be filled in before any peer is used.
func (m *Messenger) Handlers() *p2p.Handlers { return &m.handlers }

// SendActive sends an active message.
func (m *Messenger) SendActive(to *proc.Peer, kind p2p.Active, payload []byte) error {
	if err := p2p.CheckActive(payload); err != nil {
		return err
	}
	p := m.peer(to)
	if p == nil {
		return errOtherJob
	}
	p.open(header{Envelope: p2p.Envelope{Tag: int32(kind)}, kind: kindActiveMessage}, payload)
	return p.lost
}

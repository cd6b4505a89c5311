package offload

import (
	"errors"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/p2p/match"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/request"
	"github.com/muster-mpi/muster/internal/transport"
)

// A Scatterer puts the middle of a packet straight into the buffer of its receive. The lead, which holds all of an RTS,
// stays in the slot, and so does whatever the buffer has no room for.
const (
	lead           = 64
	smallestDirect = 1 << 10 // Below this size of buffer a copy is cheaper.
)

// Recv starts a receive, and hands it to the fabric unless a message waits for it here.
func (m *Messenger) Recv(from *proc.Peer, envelope p2p.Envelope, buf datatype.Buffer) *request.Request {
	r := m.Messenger.Recv(from, envelope, buf)
	m.handOver()
	return r
}

// RecvInto is Recv for a sink.
func (m *Messenger) RecvInto(from *proc.Peer, envelope p2p.Envelope, size int, sink p2p.Sink) *request.Request {
	r := m.Messenger.RecvInto(from, envelope, size, sink)
	m.handOver()
	return r
}

// handOver gives the fabric the posted receives in their order, as far as it takes them.
func (m *Messenger) handOver() {
	for r := m.OldestPosted(); r != nil && !m.catching && m.post(r); {
		r = m.OldestPosted()
	}
}

func (m *Messenger) post(r *match.Posted) bool {
	s, envelope := m.forPosted.top(), r.Envelope()
	if s == nil || !m.layout.fits(&envelope) {
		return false
	}
	c := m.openContext(envelope.Context)
	if c == nil {
		return false
	}
	var err error
	if pattern, memory := m.layout.pattern(c.id, &envelope), r.Memory(); m.scatterer != nil && len(memory) >= smallestDirect {
		s.direct = memory[:min(len(memory), mostEager)]
		err = m.scatterer.RecvScattered(s.op, pattern, s.memory[:headerSize+lead], s.direct[lead:], s.memory[headerSize+len(s.direct):])
	} else {
		err = m.fabric.Recv(s.op, pattern, s.memory)
	}
	if !m.posting(err) {
		s.direct = nil
		return false
	}
	m.forPosted.pop(posted)
	s.receive, s.context = r, c
	c.posted++
	r.Offload(s)
	return true
}

// posting takes the outcome of a call that posts a receive for a packet. A rank that cannot do that is deaf.
func (m *Messenger) posting(err error) bool {
	if err != nil && !errors.Is(err, ErrBusy) {
		m.engine.Fail(fabricError(err))
	}
	return err == nil
}

func (m *Messenger) received(s *slot, size int, err error) {
	s.context.posted--
	switch h, payload, l := m.open(s, size); {
	case errors.Is(err, ErrCancelled):
		s.receive.Withdrawn(nil)
	case err != nil:
		s.receive.Withdrawn(fabricError(err))
	case l == nil || !h.isMessage():
		s.receive.Withdrawn(errForeign)
	default:
		l.arrive(h, s.joined(payload), s.receive)
	}
	m.forPosted.push(s)
}

// joined returns a payload in one piece: in the receive's buffer, if that has most of it and room for the rest.
func (s *slot) joined(payload []byte) []byte {
	switch {
	case s.direct == nil || len(payload) <= lead:
	case len(payload) <= len(s.direct):
		copy(s.direct, payload[:lead])
		return s.direct[:len(payload)]
	default:
		copy(payload[lead:], s.direct[lead:])
	}
	return payload
}

func (l *link) arrive(h *header, payload []byte, matched *match.Posted) {
	l.noteReceived(h)
	l.m.Arrive(l.process, &match.Arrival{
		Kind: transport.Kind(h.kind), Envelope: h.Envelope, Serial: h.serial, ID: h.word, Payload: payload,
	}, matched)
}

package match

import (
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/fastpath"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/transport"
)

// An inline receive needs no request: it takes an eager message from the unexpected queue, or straight from a ring.

// inlineLooks at a ring take about a microsecond.
const inlineLooks = 2000

// TryRecv receives the oldest unexpected message with this envelope, or else the peer's next frame if no posted
// receive has a claim to it.
func (m *Messenger) TryRecv(from *proc.Peer, envelope p2p.Envelope, buf datatype.Buffer) (int, bool) {
	p := m.peers[from.Index]
	memory, contiguous := buf.Bytes()
	if p == nil || !contiguous {
		return 0, false
	}
	if m.fast.Unexpected != 0 {
		if a := m.unexpected.find(keyOf(envelope)); a != nil {
			return m.takeUnexpected(a, envelope.Label, memory)
		}
	}
	if p.fast.Slow&fastpath.SlowReceive != 0 || m.fast.Posted != 0 && m.posted.find(keyOf(envelope)) != nil {
		return 0, false
	}
	c := p.fast.In.Peek()
	switch {
	case c != nil || len(memory) > m.fast.EagerLimit:
	case m.engine.Pending(): // Other operations must not be kept waiting.
		m.engine.SpinWhileIdle()
		c = p.fast.In.Peek()
	case !m.engine.Oversubscribed():
		for looks := inlineLooks; c == nil && looks > 0; looks-- {
			c = p.fast.In.Peek()
		}
	}
	if c == nil || c.Kind != kindEager || c.Header != transport.Header(envelope) || int(c.Size) > len(memory) ||
		m.fast.Posted != 0 && m.engine.Armed() { // A wait spares the peer a doorbell for each message.
		return 0, false
	}
	size := int(c.Size)
	due := p.fast.Receive(&m.fast.Rank, c, memory)
	if due {
		m.Settle(p.fast)
	}
	return size, true
}

func (m *Messenger) takeUnexpected(a *unexpectedMessage, label uint64, memory []byte) (int, bool) {
	if !a.eager || a.rts.id != 0 || a.envelope.Label != label || len(a.data) > len(memory) {
		return 0, false
	}
	size := copy(memory, a.data)
	m.discard(a)
	return size, true
}

// Resolve returns the source and tag of the message that a receive with wildcards would match next. It waits for one
// only while nothing else has come, so that one busy peer cannot starve the others.
func (m *Messenger) Resolve(envelope p2p.Envelope) (source, tag int, ok bool) {
	wanted := keyOf(envelope)
	if a := m.unexpected.find(wanted); a != nil {
		return int(a.envelope.Source), int(a.envelope.Tag), true
	}
	if m.anyLost || !m.engine.SpinWhileIdle() {
		return 0, 0, false
	}
	for _, link := range m.fast.Inbound[:m.fast.Rings] {
		if c := link.Pointer().In.Peek(); c != nil && c.Kind == kindEager && wanted.accepts(keyOf(p2p.Envelope(c.Header))) {
			return int(c.Header.Source), int(c.Header.Tag), true
		}
	}
	return 0, 0, false
}

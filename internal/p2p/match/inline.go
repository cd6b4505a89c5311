package match

import (
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/fastpath"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/request"
	"github.com/muster-mpi/muster/internal/transport"
)

// An inline receive needs no request: it takes an eager message from the unexpected queue, or straight from a ring.

// inlineLooks at a ring take about a microsecond.
const inlineLooks = 2000

// TryRecv receives the oldest unexpected message with this envelope, or else the peer's next frame if no posted
// receive has a claim to it.
func (m *Messenger) TryRecv(from *proc.Peer, envelope p2p.Envelope, buf datatype.Buffer) (int, bool) {
	p, room := m.peers[from.Index], buf.Size()
	if p == nil {
		return 0, false
	}
	if m.fast.Unexpected != 0 {
		if a := m.unexpected.find(keyOf(envelope)); a != nil {
			return m.takeUnexpected(a, envelope.Label, buf)
		}
	}
	if m.fast.Posted != 0 && m.posted.find(keyOf(envelope)) != nil {
		return 0, false
	}
	if p.fast.Slow&fastpath.SlowReceive != 0 {
		return p.receiveFromLink(envelope, buf)
	}
	c := p.fast.In.Peek()
	switch {
	case c != nil || room > m.fast.EagerLimit:
	case m.engine.Pending(): // Other operations must not be kept waiting.
		m.engine.SpinWhileIdle()
		c = p.fast.In.Peek()
	case !m.engine.Oversubscribed():
		for looks := inlineLooks; c == nil && looks > 0; looks-- {
			c = p.fast.In.Peek()
		}
	}
	if c == nil || c.Header != transport.Header(envelope) ||
		m.fast.Posted != 0 && m.engine.Armed() { // A wait spares the peer a doorbell for each message.
		return 0, false
	}
	size := int(c.Size)
	memory, contiguous := buf.Bytes()
	if c.Kind != kindEager || size > room || !contiguous {
		return p.takeCell(c, buf)
	}
	due := p.fast.Receive(&m.fast.Rank, c, memory)
	if due {
		m.Settle(p.fast)
	}
	return size, true
}

// receiveFromLink is the end of TryRecv for a peer that has no ring.
func (p *peer) receiveFromLink(envelope p2p.Envelope, buf datatype.Buffer) (int, bool) {
	memory, contiguous := buf.Bytes()
	if p.inline == nil || !contiguous || len(memory) > p.eagerLimit {
		return 0, false
	}
	size, ok := p.inline.Receive(kindEager, transport.Header(envelope), memory)
	if ok {
		p.fast.Received++
		p.returnCredit(size)
	}
	return size, ok
}

// takeCell is the end of TryRecv for a synchronous message or a scattered buffer.
func (p *peer) takeCell(c *fastpath.Cell, buf datatype.Buffer) (int, bool) {
	size := int(c.Size)
	if c.Kind == kindSynchronous {
		size -= requestIDSize
	}
	if c.Kind > kindSynchronous || size > buf.Size() {
		return 0, false
	}
	payload := p.fast.In.Take(c)
	p.fast.Received++
	if c.Kind == kindSynchronous {
		p.sendControl(kindFinish, transport.Header{Context: decode[requestID](payload)}, nil)
	}
	unpack(buf, payload[len(payload)-size:])
	p.returnCredit(size)
	p.m.freeCells(p.fast)
	return size, true
}

// freeCells follows the reading of a frame behind the transport's back.
func (m *Messenger) freeCells(link *fastpath.Link) {
	if !link.In.ShouldPublish() {
		return
	}
	wakes := fastpath.Lower(link.In.Publish())
	if wakes {
		link.MustWake = 1
		m.Settle(link)
	}
}

func (m *Messenger) takeUnexpected(a *unexpectedMessage, label uint64, buf datatype.Buffer) (int, bool) {
	size := len(a.data)
	if !a.eager || a.rts.id != 0 || a.envelope.Label != label || size > buf.Size() {
		return 0, false
	}
	unpack(buf, a.data)
	m.discard(a)
	return size, true
}

// Resolve returns the source and tag of the message that a receive with wildcards would match next.
func (m *Messenger) Resolve(envelope p2p.Envelope) (source, tag int, ok bool) {
	m.deliverProbed()
	wanted := keyOf(envelope)
	if a := m.unexpected.find(wanted); a != nil {
		return int(a.envelope.Source), int(a.envelope.Tag), true
	}
	if _, c := m.awaitCell(wanted); c != nil {
		return int(c.Header.Source), int(c.Header.Tag), true
	}
	return 0, 0, false
}

// awaitCell returns an eager message at the head of a ring, or nil. It waits for one only while nothing else has come,
// and takes one that has come already only if it is alone, so that one busy peer cannot starve the others.
func (m *Messenger) awaitCell(wanted key) (from *fastpath.Link, found *fastpath.Cell) {
	if m.anyLost {
		return nil, nil
	}
	waited := m.engine.SpinWhileIdle()
	if !waited && (m.engine.Armed() || !m.fast.IdleButForRings()) {
		return nil, nil
	}
	for _, address := range m.fast.Inbound[:m.fast.Rings] {
		link := address.Pointer()
		c := link.In.Peek()
		if c == nil {
			continue
		}
		if found != nil || c.Kind != kindEager || !wanted.accepts(keyOf(p2p.Envelope(c.Header))) {
			return nil, nil
		}
		from, found = link, c
	}
	return from, found
}

// TryProbe describes a small message and leaves it in its ring, from where TryRecv takes it with one copy.
func (m *Messenger) TryProbe(envelope p2p.Envelope, status *request.Status) bool {
	m.deliverProbed()
	wanted := keyOf(envelope)
	if m.unexpected.find(wanted) != nil {
		return false
	}
	link, c := m.awaitCell(wanted)
	if c == nil || m.peers[link.Index] == nil || m.posted.find(keyOf(p2p.Envelope(c.Header))) != nil {
		return false
	}
	m.probed, m.probedAfter = link, link.Received
	status.Set(int(c.Header.Source), int(c.Header.Tag), int(c.Size))
	return true
}

// deliverProbed must come before anything that could put another peer's message ahead of the one that TryProbe has
// described: a program may size its buffer by the probe, and then receive from any source.
func (m *Messenger) deliverProbed() {
	if m.probed != nil {
		m.deliverProbedNow()
	}
}

func (m *Messenger) deliverProbedNow() {
	link := m.probed
	m.probed = nil
	if link.Received == m.probedAfter && link.Slow&fastpath.SlowReceive == 0 {
		m.DeliverNext(link)
	}
}

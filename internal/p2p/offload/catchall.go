package offload

import (
	"bytes"

	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/p2p/list"
)

// The catch-all receive accepts everything. It takes the oldest message that no posted receive wants, and the layer
// matches that itself. This stands in for whatever the fabric lacks: room for more receives or more kept messages,
// bits for a large tag, a way to peek or to wait for a message.
//
// The order of matching holds because there is one catch-all at a time, and no receive is posted behind it or ahead of
// one that is held. So the layer's unexpected messages are older than those in the fabric, and held receives younger.
type softwareMatcher struct {
	catchAll       *slot // nil unless the fabric has it
	catchAllWanted bool  // once
	catchAllPinned bool  // it serves a held receive that cannot be posted, or has been cancelled already

	unexpected    map[uint64]*list.List[unexpectedMessage] // the messages that left the fabric before their receive, by context
	allUnexpected table[messageID, unexpectedMessage]      // the same, for cancels and revocations
	held          list.List[receive]                       // the receives that the fabric does not have
	probers       list.List[watcher]                       // the watchers of blocking probes
	inlineReceive inlineReceive
	draining      int // lost peers that may have messages in the fabric
}

// An unexpectedMessage is a message that has left the fabric before its receive came.
type unexpectedMessage struct {
	queueEntry[unexpectedMessage]
	inAllUnexpected list.Node[unexpectedMessage]
	peer            *peer
	header          header
	data            []byte
}

// A messageID is a message's sender and its serial number there.
type messageID struct {
	peer   *peer
	serial uint64
}

func (m *Messenger) needsCatchAll() bool {
	return !m.probers.Empty() || !m.flushes.Empty() || m.retiring > 0 || m.draining > 0
}

// wantCatchAllIfKept is called now and then. Some fabrics stop when they keep too much, and markers must be found.
func (m *Messenger) wantCatchAllIfKept() {
	if m.catchAll != nil || m.catchAllWanted {
		return
	}
	m.catchAllWanted = m.peeker == nil
	if m.peeker != nil {
		_, _, m.catchAllWanted = m.peeker.Peek(m.layout.everything())
	}
}

// updateCatchAll hands held receives to the fabric, and posts or cancels the catch-all. It reports whether to poll again.
func (m *Messenger) updateCatchAll() bool {
	if m.catchAll != nil {
		m.catchAllWanted = false
		if m.held.Empty() || m.catchAllPinned || m.needsCatchAll() || !m.layout.fits(&m.held.First().envelope) {
			return false
		}
		m.catchAllPinned = true
		m.fabric.Cancel(m.catchAll.op)
		return true
	}
	for r := range m.held.All {
		if !r.post() {
			break
		}
		r.dequeue()
	}
	if !m.held.Empty() || m.catchAllWanted || m.needsCatchAll() {
		m.postCatchAll()
	}
	return m.catchAll != nil
}

func (m *Messenger) postCatchAll() {
	if s := m.forCatchAll; m.posting(m.fabric.Recv(s.op, m.layout.everything(), s.memory)) {
		s.role = catchingAll
		m.catchAll, m.catchAllWanted, m.catchAllPinned = s, false, !m.held.Empty()
	}
}

func (m *Messenger) caught(s *slot, size int, err error) {
	if h, data, p := m.open(s, size); err == nil && p != nil && !m.inlineReceive.take(p, h, data) {
		m.dispatch(p, h, data)
	}
	m.catchAll = nil
}

func (m *Messenger) dispatch(p *peer, h *header, data []byte) {
	switch {
	case h.kind.isMessage():
		for r := range m.held.All {
			if accepts(&r.envelope, &h.Envelope) {
				r.dequeue()
				r.accept(p, h, data)
				return
			}
		}
		m.addUnexpected(&unexpectedMessage{peer: p, header: *h, data: bytes.Clone(data)})
	case h.kind == kindCancel:
		m.answerCancel(p, h)
	case h.kind == kindConfirm:
		p.sendControl(header{serial: h.serial, kind: kindConfirmed}, nil)
	case h.kind == kindReleased:
		m.released(m.byContext[h.Context], p)
	case h.kind == kindDrained && uint(h.Source) < uint(len(m.peers)):
		m.peerAt(int(h.Source)).drain()
	}
	m.catchAllWanted = true // There may be more behind it.
}

func (m *Messenger) addUnexpected(a *unexpectedMessage) {
	unexpected := m.unexpected[a.header.Context]
	if unexpected == nil {
		unexpected = &list.List[unexpectedMessage]{}
		m.unexpected[a.header.Context] = unexpected
	}
	a.enqueue(unexpected, a)
	m.allUnexpected.put(messageID{a.peer, a.header.serial}, &a.inAllUnexpected, a)
	for w := range m.probers.All {
		if accepts(&w.envelope, &a.header.Envelope) {
			w.release(nil)
		}
	}
}

// firstUnexpected returns the oldest unexpected message that a receive accepts, or nil.
func (m *Messenger) firstUnexpected(envelope *p2p.Envelope) *unexpectedMessage {
	if len(m.unexpected) == 0 {
		return nil
	}
	if queue := m.unexpected[envelope.Context]; queue != nil {
		for a := range queue.All {
			if accepts(envelope, &a.header.Envelope) {
				return a
			}
		}
	}
	return nil
}

func (m *Messenger) removeUnexpected(a *unexpectedMessage) {
	m.allUnexpected.remove(messageID{a.peer, a.header.serial})
	unexpected := a.queue
	a.dequeue()
	if unexpected.Empty() {
		delete(m.unexpected, a.header.Context)
	}
}

func (m *Messenger) discard(a *unexpectedMessage) {
	m.removeUnexpected(a)
	if a.header.kind.hasData() {
		a.peer.returnCredit(len(a.data))
	}
}

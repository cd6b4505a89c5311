package offload

import (
	"bytes"

	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/p2p/list"
)

// A sweep is a receive that accepts everything. It takes the oldest message that no posted receive wants, and the
// layer matches that itself. This stands in for whatever the fabric lacks: room for more receives or more kept
// messages, bits for a large tag, a way to peek or to wait for an arrival.
//
// The order of matching holds because there is one sweep at a time, and no receive is posted behind it or ahead of
// one that is held. So early messages are older than those in the fabric, and held receives younger.
type sweeper struct {
	sweep       *slot // nil unless the fabric has it
	sweepWanted bool  // once
	sweepPinned bool  // it serves a held receive that cannot be posted, or has been cancelled already

	early    map[uint64]*list.List[arrival] // the arrivals that were swept before their receive, by context
	allEarly table[messageID, arrival]      // the same, for cancels and revocations
	held     list.List[receive]             // the receives that the fabric does not have
	arrivals list.List[watcher]             // the watchers of blocking probes
	hope     hope
	draining int // lost peers that may have messages in the fabric
}

// An arrival is a message that has left the fabric before its receive came.
type arrival struct {
	place[arrival]
	inAllEarly list.Node[arrival]
	peer       *peer
	header     header
	data       []byte
}

// A messageID is a message's sender and its serial number there.
type messageID struct {
	peer   *peer
	serial uint64
}

func (m *Messenger) mustSweep() bool {
	return !m.arrivals.Empty() || !m.flushes.Empty() || m.retiring > 0 || m.draining > 0
}

// sweepIfKept is called now and then. Some fabrics stop when they keep too much, and markers must be found.
func (m *Messenger) sweepIfKept() {
	if m.sweep != nil || m.sweepWanted {
		return
	}
	if m.sweepWanted = m.peeker == nil; m.peeker != nil {
		_, _, m.sweepWanted = m.peeker.Peek(m.layout.everything())
	}
}

// tendSweep hands held receives to the fabric, and posts or cancels the sweep. It reports whether to poll again.
func (m *Messenger) tendSweep() bool {
	if m.sweep != nil {
		m.sweepWanted = false
		if m.held.Empty() || m.sweepPinned || m.mustSweep() || !m.layout.fits(&m.held.First().envelope) {
			return false
		}
		m.sweepPinned = true
		m.fabric.Cancel(m.sweep.op)
		return true
	}
	for r := range m.held.All {
		if !r.post() {
			break
		}
		r.leave()
	}
	if !m.held.Empty() || m.sweepWanted || m.mustSweep() {
		m.postSweep()
	}
	return m.sweep != nil
}

func (m *Messenger) postSweep() {
	if s := m.forSweep; m.posting(m.fabric.Recv(s.op, m.layout.everything(), s.memory)) {
		s.role = sweeping
		m.sweep, m.sweepWanted, m.sweepPinned = s, false, !m.held.Empty()
	}
}

func (m *Messenger) swept(s *slot, size int, err error) {
	if h, data, p := m.open(s, size); err == nil && p != nil && !m.hope.fulfil(p, h, data) {
		m.sort(p, h, data)
	}
	m.sweep = nil
}

func (m *Messenger) sort(p *peer, h *header, data []byte) {
	switch {
	case h.kind.isMessage():
		for r := range m.held.All {
			if accepts(&r.envelope, &h.Envelope) {
				r.leave()
				r.accept(p, h, data)
				return
			}
		}
		m.addEarly(&arrival{peer: p, header: *h, data: bytes.Clone(data)})
	case h.kind == kindCancel:
		m.judgeCancel(p, h)
	case h.kind == kindConfirm:
		p.tell(header{serial: h.serial, kind: kindConfirmed}, nil)
	case h.kind == kindReleased:
		m.released(m.byContext[h.Context], p)
	case h.kind == kindDrained && uint(h.Source) < uint(len(m.peers)):
		m.peerAt(int(h.Source)).drain()
	}
	m.sweepWanted = true // There may be more behind it.
}

func (m *Messenger) addEarly(a *arrival) {
	early := m.early[a.header.Context]
	if early == nil {
		early = &list.List[arrival]{}
		m.early[a.header.Context] = early
	}
	a.enter(early, a)
	m.allEarly.put(messageID{a.peer, a.header.serial}, &a.inAllEarly, a)
	for w := range m.arrivals.All {
		if accepts(&w.envelope, &a.header.Envelope) {
			w.release(nil)
		}
	}
}

// firstEarly returns the oldest early message that a receive accepts, or nil.
func (m *Messenger) firstEarly(envelope *p2p.Envelope) *arrival {
	if len(m.early) == 0 {
		return nil
	}
	if queue := m.early[envelope.Context]; queue != nil {
		for a := range queue.All {
			if accepts(envelope, &a.header.Envelope) {
				return a
			}
		}
	}
	return nil
}

func (m *Messenger) removeEarly(a *arrival) {
	m.allEarly.remove(messageID{a.peer, a.header.serial})
	early := a.queue
	if a.leave(); early.Empty() {
		delete(m.early, a.header.Context)
	}
}

func (m *Messenger) discard(a *arrival) {
	if m.removeEarly(a); a.header.kind.hasData() {
		a.peer.refund(len(a.data))
	}
}

package offload

import "github.com/muster-mpi/muster/internal/p2p"

// A 64-bit context does not fit a fabric's bits, so each rank gives short ids to the contexts that it receives on. A
// sender asks for the id before its first message there, and becomes one of its holders.
//
// An id is retired when its communicator is freed or ids run short, and is free again when each holder's
// kindReleased has left the fabric, since no message with the id is behind that. Nothing is lost: the messages that
// have left the fabric are known by their whole context, which gets a new id if it is used again.
type contexts struct {
	byContext map[uint64]*context
	byID      []*context // nil where the id is free
	freeIDs   []uint64
	mostIDs   int
	hand      int // the id that was last retired for lack of free ones
	retiring  int
	asks      []ask // that wait for a retirement to end
	observer  ContextObserver
}

type context struct {
	whole, id uint64
	posted    int // receives in the fabric
	holders   map[*link]bool
	retiring  bool
}

type ask struct {
	from    *link
	context uint64
}

func (m *Messenger) initContexts() {
	m.byContext, m.byID = map[uint64]*context{}, []*context{nil}
	m.mostIDs = 1<<min(m.limits.ContextBits, 16) - 1
	m.observer, _ = m.fabric.(ContextObserver)
}

// openContext returns a context with its id, or nil if that has to wait for a retirement to end.
func (m *Messenger) openContext(whole uint64) *context {
	if c := m.byContext[whole]; c != nil {
		if c.retiring {
			return nil
		}
		return c
	}
	if len(m.byContext)-m.retiring >= m.mostIDs-m.mostIDs/8-1 {
		m.retireNext()
	}
	c := &context{whole: whole, id: uint64(len(m.byID)), holders: map[*link]bool{}}
	if last := len(m.freeIDs) - 1; last >= 0 {
		c.id, m.freeIDs = m.freeIDs[last], m.freeIDs[:last]
	} else if len(m.byID) <= m.mostIDs {
		m.byID = append(m.byID, nil)
	} else {
		return nil
	}
	m.byContext[whole], m.byID[c.id] = c, c
	if m.observer != nil {
		m.observer.OpenContext(c.id)
	}
	return c
}

func (m *Messenger) retireNext() {
	for range m.byID {
		m.hand = (m.hand + 1) % len(m.byID)
		if m.retire(m.byID[m.hand]) {
			return
		}
	}
}

// Forget retires the id of a context that is not expected to be used again.
func (m *Messenger) Forget(context uint64) { m.retire(m.byContext[context]) }

// retire reports false if c is nil, or its id cannot be retired now.
func (m *Messenger) retire(c *context) bool {
	if c == nil || c.retiring || c.posted > 0 {
		return false
	}
	c.retiring = true
	m.retiring++
	for l := range c.holders {
		l.sendControl(header{Envelope: p2p.Envelope{Context: c.whole}, kind: kindRetire})
	}
	m.closeIfReleased(c)
	return true
}

// released notes that a peer has no message with c's id in the fabric, and will send none.
func (m *Messenger) released(c *context, l *link) {
	if c == nil {
		return
	}
	delete(c.holders, l)
	if m.closeIfReleased(c) {
		asks := m.asks
		m.asks = nil
		for _, a := range asks {
			m.grant(a)
		}
	}
}

func (m *Messenger) closeIfReleased(c *context) bool {
	if !c.retiring || len(c.holders) > 0 {
		return false
	}
	m.retiring--
	delete(m.byContext, c.whole)
	m.byID[c.id], m.freeIDs = nil, append(m.freeIDs, c.id)
	if m.observer != nil {
		m.observer.CloseContext(c.id)
	}
	return true
}

func (m *Messenger) grant(a ask) {
	if a.from.lost != nil {
		return
	}
	c := m.openContext(a.context)
	if c == nil {
		m.asks = append(m.asks, a)
		return
	}
	c.holders[a.from] = true
	a.from.sendControl(header{Envelope: p2p.Envelope{Context: c.whole}, word: c.id, kind: kindGrant})
}

// idFor returns the peer's id for a context, or asks for it and returns zero.
func (l *link) idFor(context uint64) uint64 {
	if l.m.layout.blind {
		return 1 // It does not travel.
	}
	id, asked := l.ids[context]
	if !asked {
		l.ids[context] = 0
		l.noteSent(false)
		l.sendControl(header{Envelope: p2p.Envelope{Context: context}, kind: kindAsk})
	}
	return id
}

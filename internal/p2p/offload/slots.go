package offload

import "github.com/muster-mpi/muster/internal/p2p/match"

// A role is what a slot's operation is for.
type role uint8

const (
	idle role = iota
	posted
	catchingAll
	standing
	sending
	reading
)

// A slot is an Op with the memory of one packet. The fabric only ever refers to slots, so a slot outlives a request
// that fails while its peer is gone, and keeps the buffer alive.
type slot struct {
	fabric Fabric
	op     Op
	role   role
	memory []byte

	receive *match.Posted
	context *context
	direct  []byte // the part of the receive's buffer that a packet may fill

	link     *link
	read     *read
	piece    []byte // of long data
	orphaned bool   // its peer is lost, so it may never complete

	// A standing receive waits here for those ahead of it.
	size  int
	ready bool
}

// Cancel asks the fabric for the slot's receive.
func (s *slot) Cancel() { s.fabric.Cancel(s.op) }

const (
	mostSends, mostPosted = 256, 1024
	standingSlots         = 4
	readsAtOnce           = 8
	reservedReceives      = standingSlots + readsAtOnce + 1 // and the catch-all receive
	leastReceives         = reservedReceives + 1
)

// Each use has slots of its own, so that none can starve another.
type slots struct {
	all                           []slot
	forSends, forPosted, forReads stack
	sendsPerPeer                  int
	forCatchAll                   *slot
	scratch                       []byte // where a packet is put together for Inject
}

type stack []*slot

// top returns the slot to try, or nil. It is only taken, by pop, if its operation starts.
func (s stack) top() *slot {
	if len(s) == 0 {
		return nil
	}
	return s[len(s)-1]
}

func (s *stack) pop(r role) {
	s.top().role = r
	*s = (*s)[:len(*s)-1]
}

func (s *stack) push(slot *slot) {
	slot.role, slot.receive, slot.direct, slot.read = idle, nil, nil, nil
	*s = append(*s, slot)
}

func (m *Messenger) initSlots() error {
	sends := min(m.limits.Sends, mostSends)
	// A posted receive keeps its context's id from being recycled, so some ids must stay free of them.
	receives := min(m.limits.Receives-reservedReceives, mostPosted, m.mostIDs/2)
	m.all = make([]slot, sends+receives+reservedReceives)
	memory, err := m.fabric.Prepare(len(m.all), (len(m.all)+1)*MaxPacket)
	if err != nil {
		return err
	}
	next := 0
	take := func(n int) (taken stack) {
		for ; n > 0; n, next = n-1, next+1 {
			m.all[next] = slot{fabric: m.fabric, op: Op(next), memory: memory[next*MaxPacket:][:MaxPacket:MaxPacket]}
			taken = append(taken, &m.all[next])
		}
		return taken
	}
	m.forSends, m.forPosted, m.forReads = take(sends), take(receives), take(readsAtOnce)
	m.standing, m.forCatchAll = take(standingSlots), take(1)[0]
	m.scratch, m.sendsPerPeer = memory[next*MaxPacket:], max(sends/4, 1)
	return nil
}

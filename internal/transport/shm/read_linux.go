package shm

import (
	"slices"

	"github.com/muster-mpi/muster/internal/fastpath"
	"github.com/muster-mpi/muster/internal/proc"
)

const (
	framesPerTurn   = 32 // from the queue or one ring; then the others get their turn
	framesReadAhead = 6  // when several receives are posted, as in a halo exchange

	// A host with up to this many ranks has a ring for each pair, from its first frame.
	fewNeighbours = fastpath.MostRings
	// Otherwise a peer earns one by writing so many frames in one lap of the queue. Counting by laps keeps the rings for
	// those who stand out: an all-to-all on a large host gives away none.
	framesForRing = 16
)

// Poll delivers the frames that have come.
func (t *Transport) Poll() bool {
	worked := false
	for _, l := range t.rings {
		if c := l.fast.In.Peek(); c != nil {
			l.drainRing(c)
			worked = true
		}
	}
	if c := t.reader.peek(&t.inbox.queue); c != nil {
		t.drainQueue(c)
		worked = true
	}
	return worked
}

func (l *link) drainRing(c *fastpath.Cell) {
	t, in := l.t, &l.fast.In
	if t.fast.Posted > 1 {
		in.ReadAhead(c, min(t.fast.Posted-1, framesReadAhead))
	}
	for frames := 1; c != nil; frames++ {
		t.Receiver.Deliver(l.peer, c.Kind, c.Header, in.Take(c))
		if in.ShouldPublish() && fastpath.Lower(in.Publish()) {
			t.ring(l.token)
		}
		if frames == framesPerTurn || t.Engine.Satisfied() {
			return
		}
		c = in.Peek()
	}
}

func (t *Transport) drainQueue(c *queueCell) {
	q := &t.inbox.queue
	for frames := 1; c != nil; frames++ {
		t.reader.step(q, c)
		t.showQueue()
		if c.use != void {
			t.writerOf(int(c.port)).take(c)
		}
		if t.reader.publish(q) {
			t.wakeWriters()
		}
		if frames == framesPerTurn || t.Engine.Satisfied() {
			return
		}
		c = t.reader.peek(q)
	}
}

// showQueue tells fastpath.Rank.Idle which cell comes next.
func (t *Transport) showQueue() {
	next := t.reader.next.Cells
	t.fast.QueueFlag, t.fast.QueueSeq = fastpath.AddressOf(&t.inbox.cell(next).seq), next+1
}

func (t *Transport) wakeWriters() {
	for _, p := range t.inbox.usedPorts {
		if fastpath.Lower(&p.asleep) {
			t.ring(p.token)
		}
	}
}

// writerOf returns the link of an open or attached port.
func (t *Transport) writerOf(index int) *link {
	if index < len(t.byPort) && t.byPort[index] != nil {
		return t.byPort[index]
	}
	p := &t.inbox.ports[index]
	l := t.linkLocked(t.Table.Find(proc.Name{Job: p.job, Rank: int(p.rank)}), p.token)
	l.inPort = p
	t.byPort = append(t.byPort, make([]*link, max(index+1-len(t.byPort), 0))...)
	t.byPort[index] = l
	p.state.Store(portAttached)
	return l
}

// take handles one of the link's cells in the queue.
func (l *link) take(c *queueCell) {
	t := l.t
	switch {
	case l.peer == nil:
	case c.use == startsRing:
		l.fast.Slow &^= fastpath.NoRingIn
		t.setRings(append(t.rings, l))
	default:
		if l.earnsRing() {
			l.grantRing()
		}
		t.Receiver.Deliver(l.peer, c.kind, c.header, t.inbox.payload(c))
	}
}

// isAmongFew reports whether each direction of the link gets a large ring at once.
func (l *link) isAmongFew() bool {
	return l.t.Neighbours <= fewNeighbours && !l.t.Table.IsRemote(l.peer)
}

// earnsRing counts a frame.
func (l *link) earnsRing() bool {
	t := l.t
	if lap := t.reader.next.Cells / queueCells; lap != l.lap {
		l.lap, l.framesInLap = lap, 0
	}
	l.framesInLap++
	if l.isAmongFew() {
		return l.framesInLap == 1
	}
	return l.framesInLap == framesForRing
}

// grantRing prepares a ring if there is a place and memory for it. The writer changes over at its next frame.
func (l *link) grantRing() {
	t := l.t
	place := slices.Index(t.ringOwners[:], nil)
	if place < 0 || l.fast.In.Control != 0 {
		return
	}
	size := fastpath.ControlSize + smallBulk
	if t.Neighbours <= fewNeighbours {
		size = fastpath.ControlSize + largeBulk
	}
	memory := t.memory[ringsOffset+place*ringStride:][:size]
	if commit(memory) != nil {
		return
	}
	clear(memory[:fastpath.ControlSize]) // An earlier owner's cells would pass for frames.
	t.ringOwners[place], l.fast.In = l, fastpath.Reader{Ring: fastpath.NewRing(memory)}
	l.inPort.ring.Store(uint64(place)<<32 | uint64(size))
}

func (t *Transport) setRings(rings []*link) {
	t.rings, t.fast.Rings = rings, uint32(len(rings))
	for i, l := range rings {
		t.fast.Inbound[i] = fastpath.AddressOf(l.fast)
	}
}

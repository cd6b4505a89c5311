package shm

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/fastpath"
	"github.com/muster-mpi/muster/internal/transport/sockets"
)

// A connection to each peer would tell of its death at once, but cost a descriptor. So one goroutine looks, at each
// tick, whether the doorbells of some of the peers still exist. It never takes the engine's lock: whoever has that may
// be waiting for the dead process.
const (
	tick         = 200 * time.Millisecond
	peersPerTick = 64
)

// A detector is the state of that goroutine.
type detector struct {
	mu      sync.Mutex
	watched []*link // the next to look at comes first

	notes     []uint64    // that dead writers have left in their ports, and that are not settled yet
	attaching atomic.Bool // a goroutine is about to attach the open ports
}

func (d *detector) startWatching(links ...*link) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.watched = append(d.watched, links...)
}

// takeWatched fills a buffer with the links whose turn it is.
func (d *detector) takeWatched(buffer []*link) []*link {
	d.mu.Lock()
	defer d.mu.Unlock()
	n := copy(buffer, d.watched)
	d.watched = slices.Delete(d.watched, 0, n)
	return buffer[:n]
}

// watch allocates nothing in a tick: on a large host the garbage would soon be half of a rank's memory.
func (t *Transport) watch() {
	ticker, buffer := time.NewTicker(tick), make([]*link, peersPerTick)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-t.life.Done():
			return
		}
		links, deaths := t.takeWatched(buffer), 0
		for _, l := range links {
			if !t.isAlive(l.token) {
				deaths++
				l.dead.Store(true)
				t.goroutines.Go(l.reportDeath)
			}
		}
		t.startWatching(slices.DeleteFunc(links, func(l *link) bool { return l.dead.Load() })...)
		t.checkPorts()
		// A writer may have died or been stopped after it had lowered a flag or raised alerted, and before it rang.
		// The other writers take that to mean that they need not ring.
		unanswered := t.inbox.asleep.Load() == 0 && fastpath.Lower(&t.armed) || t.inbox.alerted.Load() != 0
		if deaths > 0 || len(t.notes) > 0 || unanswered {
			t.notes = slices.DeleteFunc(t.notes, t.inbox.abandon)
			t.ring(t.token)
		}
	}
}

// checkPorts collects the notes of dead writers, and has new writers watched even if this rank does not poll.
func (t *Transport) checkPorts() {
	for _, p := range t.inbox.usedPorts {
		// A port with a note is not freed, so its token stays.
		if p.claim.Load() != 0 && !t.isAlive(p.token) {
			if note := p.claim.Swap(0); note != 0 {
				t.notes = append(t.notes, note)
			}
		}
		if p.state.Load() == portOpen && !t.attaching.Swap(true) {
			t.goroutines.Go(func() {
				t.Engine.Lock()
				defer t.Engine.Unlock()
				t.attaching.Store(false)
				t.attachPortsLocked()
			})
		}
	}
}

func (t *Transport) attachPortsLocked() {
	for index, p := range t.inbox.usedPorts {
		if p.state.Load() == portOpen {
			t.writerOf(index)
		}
	}
}

func (l *link) reportDeath() {
	t := l.t
	grace, isRemote := t.DeathGrace, l.peer != nil && t.Table.IsRemote(l.peer)
	if isRemote {
		grace = t.RemoteGrace
	}
	if !sockets.Sleep(t.life, grace) {
		return
	}
	if isRemote {
		t.OnRemoteDeath(l.peer)
	}
	end := fastpath.PositionOf(t.inbox.tail.Load()).Cells
	for !l.tryToLose(end) && sockets.Sleep(t.life, retryPause) {
		continue
	}
}

// tryToLose reports the death after the peer's last frame, which lies before the given cell of the queue or in its ring.
// It reports false if the queue cannot be read that far yet.
func (l *link) tryToLose(end uint32) bool {
	t := l.t
	t.Engine.Lock()
	defer t.Engine.Unlock()
	defer t.Engine.Wake()
	t.attachPortsLocked()
	for int32(end-t.reader.next.Cells) > 0 {
		c := t.reader.peek(&t.inbox.queue)
		if c == nil {
			return false
		}
		t.drainQueue(c)
	}
	if l.inPort != nil && l.inPort.claim.Load() != 0 {
		return false
	}
	if l.peer != nil {
		for l.fast.Slow&fastpath.NoRingIn == 0 && l.fast.In.Peek() != nil {
			l.drainRing(l.fast.In.Peek())
		}
		t.Receiver.Lose(l.peer, errclass.New(errclass.ProcAborted, "%s has ended", t.Table.Describe(l.peer)))
	}
	if l.peer == nil || t.Table.IsRemote(l.peer) {
		l.forgetLocked() // A rank may outlive any number of other jobs.
	}
	return true
}

// forgetLocked gives back the link's memory, its port and its ring.
func (l *link) forgetLocked() {
	t := l.t
	isThis := func(other *link) bool { return other == l }
	t.blocked = slices.DeleteFunc(t.blocked, isThis)
	t.setRings(slices.DeleteFunc(t.rings, isThis))
	if place := slices.Index(t.ringOwners[:], l); place >= 0 {
		t.ringOwners[place] = nil
	}
	if index := slices.Index(t.byPort, l); index >= 0 && l.dead.Load() {
		t.byPort[index] = nil
		l.inPort.ring.Store(0)
		l.inPort.asleep.Store(0)
		l.inPort.state.Store(portFree)
	}
	if l.fast != nil {
		l.fast.Slow |= fastpath.NoRingIn | fastpath.NoRingOut
	}
	delete(t.links, l.token)
	l.isForgotten = true
	l.unmap()
}

package shm

import (
	"context"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/fastpath"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/transport"
)

// A Transport is one rank's end of the shared-memory links.
type Transport struct {
	Config
	*Heap
	address  string
	listener *os.File

	life       context.Context
	end        context.CancelFunc
	goroutines sync.WaitGroup

	// The engine's lock guards these.
	links   map[*proc.Peer]*link
	inbound []*link
	blocked []*link
	sockets map[*os.File]bool // nil once closed
}

// A link is both directions between this rank and one peer. Either ring may not exist yet.
type link struct {
	t    *Transport
	peer *proc.Peer

	fast     *fastpath.Link
	in       mapping
	inSocket int

	out       mapping
	outSocket int
	isBlocked bool
	fullAt    fastpath.Position // how far the peer had read at fullSince
	fullSince time.Time

	watchers int // the goroutines that will report the peer's death, and have not yet

	peerMemory
}

// Poll delivers the frames that have come.
func (t *Transport) Poll() bool {
	worked := false
	for _, l := range t.inbound {
		if c := l.fast.In.Peek(); c != nil {
			l.drain(c)
			worked = true
		}
	}
	return worked
}

func (l *link) drain(c *fastpath.Cell) {
	const mostFrames = 32 // then the other peers get their turn
	for frames := 1; c != nil; frames++ {
		l.t.Receiver.Deliver(l.peer, c.Kind, c.Header, l.fast.In.Take(c))
		if l.fast.In.ShouldPublish() && fastpath.Lower(l.fast.In.Publish()) {
			ringDoorbell(l.inSocket)
		}
		if frames == mostFrames || l.t.Engine.Satisfied() {
			return
		}
		c = l.fast.In.Peek()
	}
}

// Arm asks the peers to ring for their next frame, and for room in the rings that were full.
func (t *Transport) Arm() bool {
	for len(t.blocked) > 0 {
		l := t.blocked[len(t.blocked)-1]
		t.blocked, l.isBlocked = t.blocked[:len(t.blocked)-1], false
		l.fast.Out.Control.Pointer().WriterAsleep.Store(1)
		if l.fast.Out.Refresh() {
			return false
		}
		l.Alert()
	}
	for _, l := range t.inbound {
		set(&l.in.readerAsleep, 1)
		if l.fast.In.Peek() != nil {
			return false
		}
	}
	return true
}

// Disarm undoes Arm.
func (t *Transport) Disarm() {
	for _, l := range t.inbound {
		set(&l.in.readerAsleep, 0)
	}
}

func (l *link) Reserve(size int) ([]byte, bool) {
	if l.out.control == nil {
		return nil, false // The ring is still to be made.
	}
	space, ok := l.fast.Out.Reserve(size)
	if !ok {
		l.noteFull()
	}
	return space, ok
}

// noteFull alerts a reader that has stopped reading. A writer that loops on Test never gets as far as Arm.
func (l *link) noteFull() {
	// A reader that polls frees space sooner than this, and a doorbell would only slow it.
	const longestStall = 200 * time.Microsecond
	if !l.isBlocked {
		l.isBlocked = true
		l.t.blocked = append(l.t.blocked, l)
	}
	if l.fullAt != l.fast.Out.Read {
		l.fullAt, l.fullSince = l.fast.Out.Read, time.Now()
	} else if time.Since(l.fullSince) > longestStall {
		l.Alert()
	}
}

func (l *link) Commit(kind transport.Kind, header transport.Header) {
	l.fast.Out.Commit(kind, header)
	if fastpath.Lower(&l.out.readerAsleep) {
		ringDoorbell(l.outSocket)
	}
}

func (l *link) Alert() {
	if l.out.control != nil && l.out.alerted.Swap(1) == 0 {
		ringDoorbell(l.outSocket)
	}
}

var doorbell = []byte{0}

// ringDoorbell ignores errors: a full socket will wake the peer anyway, and a dead peer is noticed by watch.
func ringDoorbell(socket int) {
	_ = unix.Sendto(socket, doorbell, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL, nil)
}

func (t *Transport) link(peer *proc.Peer) *link {
	l := t.links[peer]
	if l == nil {
		l = &link{t: t, peer: peer, fast: t.Engine.FastPath().Link(peer.Index), inSocket: -1, outSocket: -1}
		l.denied.Store(!t.CrossProcessCopy)
		t.links[peer] = l
	}
	return l
}

func (l *link) unmap() {
	unmap(l.in.memory)
	unmap(l.out.memory)
	l.closeHeap()
}

// Close ends the transport, once its engine has stopped. It must be called without the lock.
func (t *Transport) Close() {
	t.end()
	t.listener.Close()
	sockets := map[*os.File]bool(nil)
	if t.Engine != nil {
		t.Engine.Lock()
		sockets, t.sockets = t.sockets, nil
		t.Engine.Unlock()
	}
	for socket := range sockets {
		socket.Close()
	}
	t.goroutines.Wait()
	for _, l := range t.links {
		l.unmap()
	}
	t.close()
}

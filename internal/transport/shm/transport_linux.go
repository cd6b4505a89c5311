package shm

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/fastpath"
	"github.com/muster-mpi/muster/internal/proc"
)

// A Transport is one rank's end of the shared-memory links.
type Transport struct {
	Config
	*Heap
	token    token
	inbox    *inbox
	memory   []byte // the inbox with its rings
	inboxFD  int
	listener *os.File
	doorbell
	detector

	life       context.Context
	end        context.CancelFunc
	goroutines sync.WaitGroup
	turns      chan struct{} // see takeTurn
	armed      atomic.Uint32 // inbox.asleep was raised, and watch has not rung for that since

	// The engine's lock guards these.
	fast       *fastpath.State
	reader     queueReader
	links      map[token]*link
	byPort     []*link
	rings      []*link // as fast.Inbound
	ringOwners [fastpath.MostRings]*link
	blocked    []*link
	dialogue   dialogue
}

// Listen makes a transport that peers can dial from now on. It serves them after Start.
func Listen() (_ *Transport, err error) {
	t := &Transport{token: token([]byte(rand.Text())), links: map[token]*link{}, turns: make(chan struct{}, 2)}
	if t.Heap, err = newHeap(heapName(t.token)); err != nil {
		return nil, err
	}
	if t.inboxFD, t.memory, err = createMemory(inboxName(t.token), inboxSize, wholePages(portsOffset+1)); err != nil {
		t.close()
		return nil, errclass.New(errclass.NoMem, "creating shared memory: %w", err)
	}
	t.inbox = inboxIn(t.memory)
	t.inbox.version = inboxVersion
	if t.listener, err = listenAt(string(t.token[:])); err == nil {
		t.doorbell, err = newDoorbell(t.token)
	}
	if err != nil {
		t.listener.Close()
		t.releaseMemory()
		return nil, fmt.Errorf("listening for the ranks of this host: %w", err)
	}
	t.life, t.end = context.WithCancel(context.Background())
	return t, nil
}

// Start adds the transport to its engine, whose lock must be held.
func (t *Transport) Start(config Config) {
	t.Config, t.fast = config, config.Engine.FastPath()
	t.showQueue()
	t.Engine.AddReporting(t)
	t.Engine.SetNeighbours(t)
	t.goroutines.Go(t.answerDoorbell)
	t.goroutines.Go(t.watch)
	t.goroutines.Go(func() {
		t.fail("accepting a rank of this host", serveDescriptors(t.listener, t.retryShortage, t.inboxFD, t.fd))
	})
}

// linkLocked returns the link to a transport, and makes it on first use. The peer is nil for a process that the table
// does not have, whose frames are dropped.
func (t *Transport) linkLocked(peer *proc.Peer, token token) *link {
	l := t.links[token]
	if l == nil {
		l = &link{t: t, token: token}
		l.denied.Store(!t.CrossProcessCopy)
		t.links[token] = l
		defer t.startWatching(l)
	}
	if l.fast == nil && peer != nil {
		l.peer, l.fast = peer, t.fast.Link(peer.Index)
	}
	return l
}

// Arm asks the peers to ring for their next frame, and for room in the queues and rings that were full.
func (t *Transport) Arm() bool {
	for len(t.blocked) > 0 {
		l := t.blocked[len(t.blocked)-1]
		t.blocked, l.isBlocked = t.blocked[:len(t.blocked)-1], false
		if !l.askForRoom() {
			return false
		}
		l.Alert()
	}
	set(&t.inbox.asleep, 1)
	set(&t.armed, 1)
	for _, l := range t.rings {
		if l.fast.In.Peek() != nil {
			return false
		}
	}
	return t.reader.peek(&t.inbox.queue) == nil
}

// Disarm undoes Arm.
func (t *Transport) Disarm() {
	set(&t.armed, 0)
	set(&t.inbox.asleep, 0)
}

// Close ends the transport, once its engine has stopped. It must be called without the lock.
func (t *Transport) Close() {
	t.end()
	t.listener.Close()
	t.ring(t.token)
	t.goroutines.Wait()
	if t.Engine != nil {
		t.Engine.Lock()
		defer t.Engine.Unlock()
		for _, l := range t.links {
			l.forgetLocked()
		}
		t.fast.QueueFlag = 0
		t.Engine.SetNeighbours(nil)
	}
	t.bell.Close()
	unix.Close(t.livingFD)
	t.releaseMemory()
}

func (t *Transport) releaseMemory() {
	unix.Close(t.inboxFD)
	unmap(t.memory)
	t.close()
}

package shm

import (
	"os"
	"slices"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/transport/sockets"
)

// watch answers the doorbells of one socket until the peer is gone. inbound is the ring that the socket brought.
func (l *link) watch(socket *os.File, inbound *control) {
	var bells [64]byte
	for {
		if _, err := socket.Read(bells[:]); err != nil {
			break
		}
		if inbound != nil {
			inbound.alerted.Store(0)
		}
		l.t.Engine.Wake()
	}
	// This is apart from the report, which must not wait for the lock.
	l.t.goroutines.Go(func() { l.closeSocket(socket, inbound != nil) })
	l.reportDeath()
}

// closeSocket gives descriptors back as soon as the peer has ended. A rank may spawn many jobs within one grace period.
func (l *link) closeSocket(socket *os.File, inbound bool) {
	t := l.t
	t.Engine.Lock()
	defer t.Engine.Unlock()
	if inbound {
		l.inSocket = -1
		l.heapFile.Close()
	} else {
		l.outSocket = -1
	}
	delete(t.sockets, socket)
	socket.Close()
}

func (l *link) reportDeath() {
	t := l.t
	l.dead.Store(true)
	grace, isRemote := t.DeathGrace, t.Table.IsRemote(l.peer)
	if isRemote {
		grace = t.RemoteGrace
	}
	if !sockets.Sleep(t.life, grace) {
		return
	}
	if isRemote {
		t.OnRemoteDeath(l.peer)
	}
	t.Engine.Lock()
	defer t.Engine.Unlock()
	for l.in.control != nil && l.fast.In.Peek() != nil {
		l.drain(l.fast.In.Peek())
	}
	t.Receiver.Lose(l.peer, errclass.New(errclass.ProcAborted, "%s has ended", t.Table.Describe(l.peer)))
	l.watchers--
	if l.watchers == 0 && isRemote {
		l.forgetLocked()
	}
	t.Engine.Wake()
}

// forgetLocked gives back the memory of the link to a lost peer: a rank may outlive any number of other jobs.
func (l *link) forgetLocked() {
	t := l.t
	isThis := func(other *link) bool { return other == l }
	t.inbound, t.blocked = slices.DeleteFunc(t.inbound, isThis), slices.DeleteFunc(t.blocked, isThis)
	delete(t.links, l.peer)
	l.unmap()
}

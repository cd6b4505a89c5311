// Package tcp moves frames between hosts.
//
// A pair of ranks shares one connection, which either makes on first use. Goroutines dial, accept and shake hands
// without the engine's lock, and then take the socket out of the runtime's poller: from there on, whoever polls the
// engine makes nonblocking calls on it, and an arriving message wakes no thread unless the doorbell is armed.
// Package secure authenticates each connection, and encrypts those that may leave the host.
//
// The package does without package net, which would make every program that uses MPI dynamically linked.
package tcp

import (
	"context"
	"iter"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/progress"
	"github.com/muster-mpi/muster/internal/transport"
	"github.com/muster-mpi/muster/internal/transport/secure"
)

// Config connects a transport to the rest of its rank.
type Config struct {
	// Tolerant says that the job outlives its ranks.
	Tolerant bool
	Engine   *progress.Engine
	Table    *proc.Table
	Receiver transport.BulkReceiver
	Lookup   Lookup
	// Encryption says which connections are encrypted. All are authenticated.
	Encryption param.Encryption
	// Watched yields, with the lock held, the peers whose loss must be noticed even if nothing is sent to them.
	Watched iter.Seq[*proc.Peer]
	// EagerLimit is at most transport.MaxNetworkEager.
	EagerLimit int
	// Timeout bounds the silence of a peer's host, and a shortage of descriptors or memory.
	Timeout time.Duration
	// DeathGrace delays the news of a peer's death, so that the launcher blames that peer and not us.
	DeathGrace time.Duration
}

// A Transport is one rank's end of the TCP links.
type Transport struct {
	Config
	acceptor
	identity identity
	poller   *poller

	// The engine's lock guards these.
	links     map[*proc.Peer]*link
	connected []*link
	inbox     []byte // all links read into it, and keep only an incomplete frame for themselves
	records   []byte // encrypted links read into this instead, and decrypt into the inbox
	spares    spares
	polls     uint64
	gathering
	pacing transport.Pacing
	doorbell
}

// Start adds the transport to its engine, whose lock must be held.
func (t *Transport) Start(config Config) {
	t.Config = config
	t.identity.Name, t.identity.encryption = config.Table.Self.Name(), config.Encryption
	t.inbox = make([]byte, inboxSize)
	t.rearmTimer = time.AfterFunc(rearmDelay, t.rearmIfIdle)
	t.Engine.Add(t)
	t.open(len(config.Table.World), t.Timeout, t.serve, t.failToAccept)
	t.goroutines.Go(t.answerDoorbell)
	t.goroutines.Go(t.watchPeers)
}

// PublicKey returns what peers know the transport by.
func (t *Transport) PublicKey() secure.PublicKey { return t.identity.key.Public() }

// Dial returns the link to a peer. Frames can be written at once: they wait in the link for the connection.
func (t *Transport) Dial(peer *proc.Peer) transport.Link {
	l := t.link(peer)
	if l.state == unused {
		l.state = dialling
		ctx, stop := context.WithCancel(t.life)
		l.stopDialling = stop
		t.goroutines.Go(func() {
			defer stop()
			l.dial(ctx)
		})
	}
	return l
}

func (t *Transport) link(peer *proc.Peer) *link {
	l := t.links[peer]
	if l == nil {
		l = &link{t: t, peer: peer, in: parser{from: peer, receiver: t.Receiver, spares: &t.spares}}
		l.in.signals = l
		t.links[peer] = l
	}
	return l
}

// locked runs f with the engine's lock, unless the transport is closed.
func (t *Transport) locked(f func()) {
	t.Engine.Lock()
	defer t.Engine.Unlock()
	if t.life.Err() == nil {
		f()
	}
}

// Close ends the transport, once its engine has stopped. It must be called without the lock.
func (t *Transport) Close() {
	t.end()
	closeAll(t.listeners)
	if t.Engine != nil {
		t.Engine.Lock()
		t.rearmTimer.Stop()
		t.flushGathered()
		for _, l := range t.connected {
			unix.Close(l.socket)
		}
		t.Engine.Unlock()
	}
	t.poller.close()
	t.goroutines.Wait()
}

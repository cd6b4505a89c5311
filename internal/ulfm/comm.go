package ulfm

import (
	"context"
	"errors"
	"slices"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/group"
	"github.com/muster-mpi/muster/internal/p2p/list"
	"github.com/muster-mpi/muster/internal/proc"
)

// A Comm is what one communicator has gathered from its rank's State.
type Comm struct {
	state *State
	// These point into the communicator, which a nonblocking constructor fills in later.
	context *uint64
	ranks   *group.Ranks

	// checked exceeds the number of revocations if the communicator was found intact after the last of them.
	checked      int
	deathsSeen   int
	dead         []*proc.Peer // of both groups, in the order of the news
	acknowledged int          // the first so many of dead
	agreements   uint64       // started so far
	parent       *Comm        // while it is under construction
	wildcards    list.List[wildcard]
}

// Init binds c to its communicator. It needs no lock.
func (c *Comm) Init(state *State, context *uint64, ranks *group.Ranks) {
	c.state, c.context, c.ranks = state, context, ranks
}

// Register lets a revocation find the communicator's ranks, until Unregister.
func (c *Comm) Register() {
	c.state.comms[*c.context] = c
	_ = c.Revoked() // An earlier revocation learns them now.
}

// Unregister undoes Register.
func (c *Comm) Unregister() {
	if c.state.comms[*c.context] == c {
		c.Dead()
		delete(c.state.comms, *c.context)
	}
}

// Dead returns the dead ranks of both groups, in the order in which the caller learnt of them.
func (c *Comm) Dead() []*proc.Peer {
	for deaths := c.state.deaths; c.deathsSeen < len(deaths); c.deathsSeen++ {
		if peer := deaths[c.deathsSeen]; c.ranks.All.Has(peer) {
			c.dead, c.state.disrupted = append(c.dead, peer), true
		}
	}
	return slices.Clip(c.dead)
}

// Acknowledged returns the start of Dead that Acknowledge has covered.
func (c *Comm) Acknowledged() []*proc.Peer { return slices.Clip(c.dead[:c.acknowledged]) }

// Acknowledge covers the first count of Dead, and returns how many now are.
func (c *Comm) Acknowledge(count int) int {
	c.acknowledged = max(c.acknowledged, min(count, len(c.Dead())))
	c.checkWildcards()
	return c.acknowledged
}

// blame returns an error that names a dead rank.
func (c *Comm) blame(class errclass.Class, dead *proc.Peer) error {
	return &errclass.Error{Class: class, Peer: c.ranks.Peers.RankOf(dead), Err: errors.New(c.state.Table.Lost(dead).Error())}
}

// Failed returns an error if a rank of the communicator is known to have died.
func (c *Comm) Failed() error {
	if dead := c.Dead(); len(dead) > 0 {
		return c.blame(errclass.ProcFailed, dead[0])
	}
	return nil
}

// Err says why no collective can succeed any more. Any death counts, also one that the collective could do without:
// a live rank that it waits for may have given up already. A nil Comm has no such reason.
func (c *Comm) Err() error {
	if c == nil || !c.state.faulty {
		return nil
	}
	return c.revokedOrFailed()
}

func (c *Comm) revokedOrFailed() error {
	if cause := c.Revoked(); cause != nil {
		return cause
	}
	return c.Failed()
}

// A canceller ends a wait that no request stands for.
type canceller struct {
	comm   *Comm
	cancel context.CancelFunc
}

func (l *canceller) OnFault() {
	if l.comm.Err() != nil {
		l.cancel()
	}
}

// UntilErr returns a context that is cancelled once Err is not nil. It and stop take the lock.
func (c *Comm) UntilErr() (ctx context.Context, stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	l, s := &canceller{c, cancel}, c.state
	s.Engine.Lock()
	defer s.Engine.Unlock()
	s.Listen(l)
	l.OnFault()
	return ctx, func() {
		s.Engine.Lock()
		defer s.Engine.Unlock()
		s.Unlisten(l)
		cancel()
	}
}

package comm

import (
	"cmp"
	"encoding/binary"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/proc"
)

// The rank that revokes tells all the others. It may die halfway, so each rank that has acted on the news tells all
// the others again if its informant dies. Thus either no survivor sees the revocation or all do, and without a death
// it costs one message a rank.

const revocationService p2p.Service = 'R'

var errRevoked = errclass.New(errclass.Revoked, "the communicator has been revoked")

type revocation struct {
	cause error
	// informant is the rank that answers for telling the others, or nil once there is nothing to tell.
	informant *proc.Peer
	ranks     []*proc.Peer // nil until a communicator with the context has seen the revocation
	inter     bool
}

// revocation says why a context is no longer in use, or returns nil. It needs the lock.
func (p *Process) revocation(context uint64) error {
	if r := p.faults.revoked[context-context%contextSpan]; r != nil && context%contextSpan != partingContext {
		return r.cause
	}
	return nil
}

// revocation says why the communicator carries no more messages, or returns nil. It needs the lock.
func (c *Comm) revocation() error {
	if c.vetted > c.process.faults.revocations {
		return nil
	}
	return c.vet()
}

func (c *Comm) vet() error {
	f := &c.process.faults
	context := c.context - c.context%contextSpan
	r := f.revoked[context]
	switch {
	case r == nil && !c.freed && c.context != 0 && c.checker == nil:
		c.vetted = f.revocations + 1
		return nil
	case r == nil:
		return nil
	case r.ranks == nil:
		r.ranks, r.inter = c.all(), c.inter
		r.passOn(c.process, context)
	}
	return r.cause
}

func (r *revocation) passOn(p *Process, context uint64) {
	self := p.Table.Self
	if r.informant == nil || r.ranks == nil || r.informant != self && p.Table.Lost(r.informant) == nil {
		return
	}
	r.informant = nil
	payload := append(binary.LittleEndian.AppendUint64(nil, context), byte(flag(r.inter)))
	for _, peer := range r.ranks {
		if peer != self {
			_ = p.Messenger.Notify(peer, revocationService, payload) // A peer that is gone waits for nothing.
		}
	}
	p.Engine.Leave()
}

func (p *Process) hearRevocation(from *proc.Peer, payload []byte) {
	p.noteRevocation(binary.LittleEndian.Uint64(payload), payload[8] != 0, errRevoked, from)
}

// noteRevocation takes effect on pending operations in the next poll.
func (p *Process) noteRevocation(context uint64, inter bool, cause error, informant *proc.Peer) {
	f := &p.faults
	if f.revoked[context] != nil {
		return
	}
	if f.revoked[context] = (&revocation{cause: cause, informant: informant}); inter {
		f.revoked[context+contextSpan] = &revocation{cause: cause} // that of the companion
	}
	f.revocations = len(f.revoked)
	p.alarm()
}

// relayRevocations keeps the promise to those whom a dead informant may not have reached.
func (p *Process) relayRevocations() {
	for context, r := range p.faults.revoked {
		if c := p.faults.used[context]; c != nil {
			_ = c.revocation() // It lends its ranks.
		}
		r.passOn(p, context)
	}
}

// sweep ends the messages of revoked contexts, and discards those that have come since the last time.
func (p *Process) sweep() {
	if p.faults.revocations > 0 {
		p.Messenger.Revoke(errRevoked, func(context uint64) bool { return p.revocation(context) != nil })
	}
}

// Revoke ends the communicator's messages and collectives at all its ranks, and waits for none of them.
func (c *Comm) Revoke() error {
	if err := c.enter(); err != nil {
		return c.Wrap("Revoke", err)
	}
	defer c.engine.Unlock()
	c.process.noteRevocation(c.context, c.inter, errRevoked, c.process.Table.Self)
	_ = c.revocation() // It tells the others.
	c.engine.Progress()
	c.engine.Leave()
	return nil
}

// IsRevoked reports whether the news of a Revoke has reached the caller.
func (c *Comm) IsRevoked() (bool, error) {
	if err := c.enter(); err != nil {
		return false, c.Wrap("IsRevoked", err)
	}
	defer c.engine.Unlock()
	c.engine.Progress()
	c.engine.Leave()
	return c.revocation() != nil, nil
}

// Collapse is for the hidden communicator of a window or file, which the program cannot revoke. After the death of one
// of its ranks, it revokes the communicator here and returns why; every other rank does so for itself. It needs the
// lock, and must not be called from a transport.
func (c *Comm) Collapse() error {
	return c.revokeHere(c.Damage())
}

// revokeHere does nothing for nil, and returns its argument.
func (c *Comm) revokeHere(cause error) error {
	if cause != nil && c.revocation() == nil {
		c.process.noteRevocation(c.context, false, cause, nil)
		c.process.Messenger.Revoke(cause, func(context uint64) bool { return context-context%contextSpan == c.context })
	}
	return cause
}

// A newborn is a communicator on which its own constructor still works. It shares the revocation of its parent, since
// that may have kept some ranks from getting as far.
type newborn Comm

func (n *newborn) Troubled() { _ = (*Comm)(n).revokeHere(n.parent.revocation()) }

// bornOf makes c a newborn until Establish. It takes the lock.
func (c *Comm) bornOf(parent *Comm) *Comm {
	c.engine.Lock()
	defer c.engine.Unlock()
	c.parent = parent
	c.process.Watch((*newborn)(c))
	(*newborn)(c).Troubled()
	return c
}

// Establish ends a constructor that has worked on c itself, and returns its outcome. It takes the lock.
func (c *Comm) Establish(err error) error {
	c.engine.Lock()
	defer c.engine.Unlock()
	c.process.Unwatch((*newborn)(c))
	c.parent = nil
	return cmp.Or(err, c.revocation())
}

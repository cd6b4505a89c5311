package ulfm

import (
	"github.com/muster-mpi/muster/internal/cid"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/wire"
)

// Revocation is a lazy reliable broadcast. The rank that revokes tells all the others. It may die halfway, so each
// rank that has acted on the news tells all the others again if its informant dies. Thus either no survivor sees the
// revocation or all do, and without a death it costs one message a rank.

var errRevoked = errclass.New(errclass.Revoked, "the communicator has been revoked")

type revocations struct {
	revoked map[uint64]*revocation // by the communicator's context
	count   int                    // len(revoked), for the message path
	// unrelayed holds those that must be sent on if their informant dies, and recent those that have just come.
	unrelayed  map[uint64]*revocation
	recent     []uint64
	deathsSeen int      // by RelayRevocations
	untold     []uint64 // the contexts that the messenger has not been told of
}

type revocation struct {
	cause error
	// informant is the rank that answers for telling the others, or nil once there is nothing to tell.
	informant *proc.Peer
	ranks     []*proc.Peer // nil until a communicator with the context has seen the revocation
	inter     bool
}

type revokeMessage struct {
	Context uint64
	Inter   bool
}

// Revoked says why a context is no longer in use, or returns nil.
func (s *State) Revoked(context uint64) error {
	if r := s.revoked[cid.Base(context)]; r != nil && context%cid.Span != cid.Finalize {
		return r.cause
	}
	return nil
}

// Intact reports, at the least cost, that the communicator is not revoked. False only means that Revoked must be asked.
func (c *Comm) Intact() bool { return c.checked > c.state.count }

// Revoked says why the communicator carries no more messages, or returns nil.
func (c *Comm) Revoked() error {
	if c.Intact() {
		return nil
	}
	return c.recheck()
}

func (c *Comm) recheck() error {
	s, context := c.state, cid.Base(*c.context)
	r := s.revoked[context]
	if r == nil {
		if context != 0 {
			c.checked = s.count + 1
		}
		return nil
	}
	if r.informant != nil && r.ranks == nil {
		r.ranks, r.inter = c.ranks.All.Members, c.ranks.Inter
		s.unrelayed[context] = r
		s.relayIfDue(context, r)
	}
	return r.cause
}

// Revoke ends the communicator's messages and collectives at all its ranks, from the next poll.
func (c *Comm) Revoke() {
	c.state.recordRevocation(*c.context, c.ranks.Inter, errRevoked, c.state.Table.Self)
	_ = c.Revoked() // It tells the others.
}

// HandleRevocation is the handler of p2p.Revocation.
func (s *State) HandleRevocation(from *proc.Peer, payload []byte) {
	var m revokeMessage
	if decode(s, payload, &m) {
		s.recordRevocation(m.Context, m.Inter, errRevoked, from)
	}
}

func decode[T any](s *State, payload []byte, into *T) bool {
	err := wire.Unmarshal(payload, into)
	if err != nil {
		s.Engine.Fail(err)
	}
	return err == nil
}

func (s *State) recordRevocation(context uint64, inter bool, cause error, informant *proc.Peer) {
	if s.revoked[context] != nil {
		return
	}
	s.revoked[context] = &revocation{cause: cause, informant: informant}
	s.untold = appendRevocable(s.untold, context)
	if inter {
		s.untold = appendRevocable(s.untold, context+cid.Span)
		s.revoked[context+cid.Span] = &revocation{cause: cause} // that of its hidden intracommunicator
	}
	s.count, s.recent = len(s.revoked), append(s.recent, context)
	s.Engine.FastPath().Epoch++
	s.schedule()
}

// appendRevocable appends those contexts of a communicator that a revocation ends.
func appendRevocable(contexts []uint64, base uint64) []uint64 {
	for kind := range uint64(cid.Span) {
		if kind != cid.Finalize {
			contexts = append(contexts, base+kind)
		}
	}
	return contexts
}

// RelayRevocations keeps the promise to those whom a dead informant may not have reached.
func (s *State) RelayRevocations() {
	for _, context := range s.recent {
		if c := s.comms[context]; c != nil {
			_ = c.Revoked() // The revocation learns its ranks.
		}
	}
	s.recent = s.recent[:0]
	if s.deathsSeen < len(s.deaths) {
		s.deathsSeen = len(s.deaths)
		for context, r := range s.unrelayed {
			s.relayIfDue(context, r)
		}
	}
}

func (s *State) relayIfDue(context uint64, r *revocation) {
	self := s.Table.Self
	if r.informant != self && s.Table.Lost(r.informant) == nil {
		return
	}
	ranks, payload := r.ranks, wire.Marshal(revokeMessage{context, r.inter})
	r.informant, r.ranks = nil, nil
	delete(s.unrelayed, context)
	for _, peer := range ranks {
		if peer != self {
			_ = s.Messenger.SendActive(peer, p2p.Revocation, payload) // A peer that is gone waits for nothing.
		}
	}
}

// DiscardRevoked ends the messages of revoked contexts, and discards those that have come since the last time.
func (s *State) DiscardRevoked() {
	if s.count > 0 {
		contexts := s.untold
		s.untold = nil
		s.Messenger.Revoke(errRevoked, contexts)
	}
}

// RevokeIfFailed is for the hidden communicator of a window or file, which the program cannot revoke. After the death
// of one of its ranks, it revokes the communicator here and returns why; every other rank does so for itself. It must
// not be called from a transport.
func (c *Comm) RevokeIfFailed() error {
	cause := c.Failed()
	c.revokeLocally(cause)
	return cause
}

// revokeLocally does nothing for nil.
func (c *Comm) revokeLocally(cause error) {
	if cause != nil && c.Revoked() == nil {
		c.state.recordRevocation(*c.context, false, cause, nil)
		c.state.Messenger.Revoke(cause, appendRevocable(nil, *c.context))
	}
}

// Inherit makes a communicator on which its own constructor still works share the revocation of its parent, which may
// have kept some ranks from getting as far. Disinherit ends that.
func (c *Comm) Inherit(parent *Comm) {
	c.parent = parent
	c.state.Listen((*child)(c))
	(*child)(c).OnFault()
}

// Disinherit undoes Inherit.
func (c *Comm) Disinherit() {
	c.state.Unlisten((*child)(c))
	c.parent = nil
}

type child Comm

func (c *child) OnFault() { (*Comm)(c).revokeLocally(c.parent.Revoked()) }

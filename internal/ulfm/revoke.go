package ulfm

import (
	"cmp"
	"slices"

	"github.com/muster-mpi/muster/internal/cid"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/group"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/wire"
)

// Revocation is a reliable broadcast: either no survivor sees it or all do.
//
// In a large communicator it floods the tree of live ranks. Each rank tells its neighbours, and those that it gains by a
// death, so no rank sends more than a few messages however many revoke at once. A rank in the middle may have freed the
// communicator or not made it yet, so the message lists the members.
//
// Where the tree is a star, or that list would not fit or span jobs, the rank that revokes tells all the others. It may
// die halfway, so each rank that has acted on the news tells all the others again if its informant dies.

var errRevoked = errclass.New(errclass.Revoked, "the communicator has been revoked")

type revocations struct {
	revoked map[uint64]*revocation // by the communicator's context
	count   int                    // len(revoked), for the message path
	// unrelayed holds those that may have to be sent on after a death, and recent those that have just come.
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
	flood     *flood // in place of informant and ranks
}

// A flood is a rank's part in a revocation that goes along the tree.
type flood struct {
	revokeMessage       // as this rank got it
	informed      []int // neighbours
}

// mostRuns is the length of the longest list of members that fits a message.
const mostRuns = 500

type revokeMessage struct {
	Context uint64
	Inter   bool
	// In a flood, these are the members, and the ranks among them of the sender and the receiver.
	Members  []group.Run
	From, To int
}

// member returns the rank in the job of a member.
func (m *revokeMessage) member(rank int) int {
	runs := m.Members
	for ; rank >= runs[0].Count; runs = runs[1:] {
		rank -= runs[0].Count
	}
	return runs[0].First + rank*runs[0].Stride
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
	if all := c.ranks.All; all.Size() > c.state.radix+1 && !all.SpansJobs() && len(all.Runs()) <= mostRuns {
		c.state.joinFlood(revokeMessage{*c.context, c.ranks.Inter, all.Runs(), noRank, c.ranks.RankInAll()})
		return
	}
	c.state.recordRevocation(*c.context, c.ranks.Inter, errRevoked, c.state.Table.Self)
	_ = c.Revoked() // It tells the others.
}

// HandleRevocation is the handler of p2p.Revocation.
func (s *State) HandleRevocation(from *proc.Peer, payload []byte) {
	var m revokeMessage
	switch {
	case !decode(s, payload, &m):
	case len(m.Members) > 0:
		s.joinFlood(m)
	default:
		s.recordRevocation(m.Context, m.Inter, errRevoked, from)
	}
}

func (s *State) joinFlood(m revokeMessage) {
	s.recordRevocation(m.Context, m.Inter, errRevoked, nil)
	if r := s.revoked[m.Context]; r.flood == nil {
		r.flood, s.unrelayed[m.Context] = &flood{m, []int{m.From}}, r
		s.spread(r.flood)
	}
}

// spread tells the neighbours that may not know yet.
func (s *State) spread(f *flood) {
	peer := func(rank int) *proc.Peer { return s.Table.World[f.member(rank)] }
	t := tree{radix: s.radix, isDead: func(rank int) bool { return s.Table.Lost(peer(rank)) != nil }}
	for _, run := range f.Members {
		t.size += run.Count
	}
	parent, children := t.neighbours(f.To)
	for _, rank := range append(children, parent) {
		if rank != noRank && !slices.Contains(f.informed, rank) {
			f.informed = append(f.informed, rank)
			payload := wire.Marshal(revokeMessage{f.Context, f.Inter, f.Members, f.To, rank})
			_ = s.Messenger.SendActive(peer(rank), p2p.Revocation, payload) // A death is news of its own.
		}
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

// RecentlyRevoked returns the contexts that have been revoked since the last RelayRevocations.
func (s *State) RecentlyRevoked() []uint64 { return s.recent }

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
			if r.flood != nil {
				s.spread(r.flood)
			} else {
				s.relayIfDue(context, r)
			}
		}
	}
}

func (s *State) relayIfDue(context uint64, r *revocation) {
	self := s.Table.Self
	if r.informant != self && s.Table.Lost(r.informant) == nil {
		return
	}
	ranks, payload := r.ranks, wire.Marshal(revokeMessage{Context: context, Inter: r.inter})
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

// RevokeIfFailed is for the hidden communicator of a window or file. After the death of one of its ranks, it revokes
// the communicator here; every other rank does so for itself. It returns why the communicator has failed or been
// revoked, and must not be called from a transport.
func (c *Comm) RevokeIfFailed() error {
	cause := c.Failed()
	c.revokeLocally(cause)
	return cmp.Or(cause, c.Revoked())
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

package ulfm

import (
	"maps"
	"slices"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/request"
	"github.com/muster-mpi/muster/internal/wire"
)

// An agreement is a uniform consensus with a rotating coordinator: all ranks that finish it have the same outcome, even
// those that die afterwards. It relies on a perfect failure detector: every death becomes known everywhere, no live
// rank is taken for dead, and nothing more is heard from a rank once its death is known.
//
// The root of the tree of live ranks is the coordinator. Votes are summed on their way up, and it proposes the sum. The
// proposal goes down, and a rank confirms it when it has adopted it and its children have confirmed it. Then the
// coordinator commits, which goes down too. So before any rank finishes, every live one has adopted the outcome. The next
// coordinator proposes what it has adopted, and needs new votes only if that is nothing, in which case nobody has finished.
//
// A rank whose parent dies repeats its vote and confirmation to the next one, and a parent gives its proposal to each
// child that it gains. A vote may thus be counted twice, which does not change a sum.
//
// Nothing is kept of a finished agreement. A rank that has adopted a proposal knows that all live ranks have made the
// call, so if it writes to one that has no such agreement, that one has finished, and answers "commit".
type agreement struct {
	request.Request
	comm  *Comm
	id    agreementID
	ranks []*proc.Peer // of both groups
	rank  int          // in ranks
	// conclude hands the outcome to the caller.
	conclude func(Outcome) error

	parent   int
	children []int
	partners map[int]*partner // by rank

	sum       votes // this rank's, and those that it was sent
	summed    bool  // it covers all the rank's descendants
	adopted   *votes
	author    int // of the adopted proposal
	committed bool
}

// A partner is a rank that is or was a neighbour in the tree, by its own knowledge or this rank's.
type partner struct {
	heard              bool // so it may be waiting for this rank
	hasVoted, sentVote bool
	// The authors of the latest proposal that it has confirmed, that it was sent, and that was confirmed to it.
	hasConfirmed, sentProposal, sentConfirmation int
}

// mostAgreeing is the number of ranks of which any set fits a message.
const mostAgreeing = 128000

type agreementID struct{ Context, Serial uint64 }

type messageKind uint8

const (
	vote     messageKind = iota
	reminder             // the vote of a rank that has adopted a proposal
	proposal
	confirmation
	commit
)

type message struct {
	ID     agreementID
	Kind   messageKind
	From   int
	Author int   // in a proposal or confirmation
	Votes  votes // in a vote, reminder or proposal
}

func (s *State) sendMessage(to *proc.Peer, m message) {
	_ = s.Messenger.SendActive(to, p2p.Agreement, wire.Marshal(m)) // A death is news of its own.
}

// HandleAgreement is the handler of p2p.Agreement.
func (s *State) HandleAgreement(from *proc.Peer, payload []byte) {
	var m message
	if !decode(s, payload, &m) {
		return
	}
	switch a := s.agreements[m.ID]; {
	case a != nil:
		a.receive(m)
	case m.Kind == vote:
		s.earlyVotes[m.ID] = append(s.earlyVotes[m.ID], m)
	case m.Kind == reminder, m.Kind == proposal:
		s.sendMessage(from, message{ID: m.ID, Kind: commit, From: noRank})
	}
}

// Agree starts an agreement on the AND of the ranks' flags, and on who has died. The request fails with what conclude
// returns. It works on a revoked communicator too.
func (c *Comm) Agree(site errclass.Site, flag uint32, conclude func(Outcome) error) (*request.Request, error) {
	s, size := c.state, c.ranks.All.Size()
	if size > mostAgreeing {
		return nil, errclass.New(errclass.Size, "%d ranks cannot agree: the limit is %d", size, mostAgreeing)
	}
	a := &agreement{
		comm: c, id: agreementID{*c.context, c.agreements}, ranks: c.ranks.All.Members, rank: c.ranks.RankInAll(),
		conclude: conclude, sum: c.ownVote(flag), author: noRank, partners: map[int]*partner{},
	}
	c.agreements++
	a.Init(s.Engine, a)
	a.Begin()
	a.Site = site
	s.agreements[a.id] = a
	s.ListenForDeaths(a)
	a.findNeighbours()
	for _, m := range s.earlyVotes[a.id] {
		a.receive(m)
	}
	delete(s.earlyVotes, a.id)
	a.advance()
	return &a.Request, nil
}

func (a *agreement) findNeighbours() {
	s := a.comm.state
	isDead := func(rank int) bool { return s.Table.Lost(a.ranks[rank]) != nil }
	a.parent, a.children = tree{len(a.ranks), s.radix, isDead}.neighbours(a.rank)
}

func (a *agreement) partner(rank int) *partner {
	p := a.partners[rank]
	if p == nil {
		p = &partner{hasConfirmed: noRank, sentProposal: noRank, sentConfirmation: noRank}
		a.partners[rank] = p
	}
	return p
}

func (a *agreement) send(to int, kind messageKind, v votes) {
	a.comm.state.sendMessage(a.ranks[to], message{a.id, kind, a.rank, a.author, v})
}

func (a *agreement) receive(m message) {
	switch {
	case m.Kind == commit:
		a.commit(m.From)
		return
	case a.committed:
		a.send(m.From, commit, votes{})
		return
	}
	from := a.partner(m.From)
	from.heard = true
	switch {
	case m.Kind == confirmation:
		from.hasConfirmed = max(from.hasConfirmed, m.Author)
	case m.Kind != proposal:
		from.hasVoted = true
		a.sum.add(m.Votes)
	case m.Author > a.author:
		a.adopted, a.author = &m.Votes, m.Author
	}
	a.advance()
}

func (a *agreement) OnFault() {
	a.findNeighbours()
	a.advance()
}

// advance sends whatever the rank's state calls for and it has not sent yet.
func (a *agreement) advance() {
	if a.committed || a.comm.state.Engine.Failure() != nil {
		return
	}
	if !a.summed && !a.allChildren(func(p *partner) bool { return p.hasVoted }) {
		return
	}
	a.summed = true
	if a.parent == noRank {
		a.propose()
	} else if parent := a.partner(a.parent); !parent.sentVote {
		parent.sentVote = true
		a.vote()
	}
	if a.adopted == nil {
		return
	}
	for _, rank := range a.children {
		if child := a.partner(rank); child.sentProposal < a.author {
			child.sentProposal = a.author
			a.send(rank, proposal, *a.adopted)
		}
	}
	if !a.allChildren(func(p *partner) bool { return p.hasConfirmed >= a.author }) {
		return
	}
	if a.parent == noRank {
		a.commit(noRank)
	} else if parent := a.partner(a.parent); parent.sentConfirmation < a.author {
		parent.sentConfirmation = a.author
		a.send(a.parent, confirmation, votes{})
	}
}

func (a *agreement) allChildren(have func(*partner) bool) bool {
	return !slices.ContainsFunc(a.children, func(rank int) bool { return !have(a.partner(rank)) })
}

func (a *agreement) vote() {
	a.sum.addDeaths(a.comm.setOf(a.comm.Dead()))
	if a.adopted != nil {
		a.send(a.parent, reminder, a.sum)
	} else {
		a.send(a.parent, vote, a.sum)
	}
}

// propose makes the coordinator the author of what it has adopted, or else of the sum once it has every child's vote.
func (a *agreement) propose() {
	if a.adopted == nil {
		if !a.allChildren(func(p *partner) bool { return p.hasVoted }) {
			return
		}
		sum := a.sum
		sum.addDeaths(a.comm.setOf(a.comm.Dead()))
		sum.Context, a.adopted = a.comm.state.Contexts.NewPair(), &sum
	}
	a.author = a.rank
}

// commit passes the word on to each rank that may be waiting for this one.
func (a *agreement) commit(informant int) {
	if a.committed {
		return
	}
	a.committed = true
	for _, rank := range slices.Sorted(maps.Keys(a.partners)) {
		if rank != informant && a.partners[rank].heard {
			a.send(rank, commit, votes{})
		}
	}
	a.comm.state.Engine.Defer(a)
}

// Run finishes the agreement. The deaths in its outcome become this rank's own knowledge first.
func (a *agreement) Run() {
	s := a.comm.state
	delete(s.agreements, a.id)
	s.Unlisten(a)
	if a.adopted == nil || slices.Contains(a.adopted.Dead.ranks(), a.rank) {
		a.Fail(errclass.New(errclass.ProcAborted, "the other ranks have taken this one for dead"))
		return
	}
	for _, rank := range a.adopted.Dead.ranks() {
		peer := a.ranks[rank]
		s.Messenger.Lose(peer, errclass.New(errclass.ProcAborted, "%s has ended", s.Table.Describe(peer)))
	}
	s.DiscardRevoked() // What the others had sent before they saw a revocation is here by now.
	a.Fail(a.conclude(Outcome{a.comm, *a.adopted}))
}

func (*agreement) Cancel() error {
	return errclass.New(errclass.Request, "an agreement cannot be cancelled")
}
func (*agreement) Recycle() {}

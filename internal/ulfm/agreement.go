package ulfm

import (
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
// The lowest rank that is not known to be dead is the coordinator. It collects a vote from every live rank and proposes
// their sum. Each rank adopts the proposal and confirms it, and when all have, the coordinator tells them to commit. So
// before any rank finishes, every live one has adopted the outcome. The next coordinator proposes what it has adopted,
// and needs new votes only if that is nothing, in which case nobody has finished.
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

	sum         votes // this rank's, and those that it was sent
	adopted     *votes
	author      int // of the adopted proposal
	coordinator int // as last acted on
	answered    rankSet
	awaited     int  // the first rank that the coordinator may still need an answer from
	reminded    bool // a rank has turned to this one as its coordinator
	proposing   bool
	committed   bool
}

// mostAgreeing is the number of ranks whose two sets fit a message.
const mostAgreeing = 64000

type agreementID struct{ Context, Serial uint64 }

type messageKind uint8

const (
	vote     messageKind = iota
	reminder             // stands for the vote of a rank that has adopted a proposal
	proposal
	confirmation
	commit
)

type message struct {
	ID    agreementID
	Kind  messageKind
	From  int
	Votes votes // in a vote or proposal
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
		s.sendMessage(from, message{ID: m.ID, Kind: commit})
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
		conclude: conclude, sum: c.ownVote(flag), author: -1, coordinator: -1, answered: newRankSet(size),
	}
	c.agreements++
	a.Init(s.Engine, a)
	a.Begin()
	a.Site = site
	s.agreements[a.id] = a
	s.Listen(a)
	for _, m := range s.earlyVotes[a.id] {
		a.receive(m)
	}
	delete(s.earlyVotes, a.id)
	a.advance()
	return &a.Request, nil
}

func (a *agreement) isDead(rank int) bool { return a.comm.state.Table.Lost(a.ranks[rank]) != nil }

func (a *agreement) send(to int, kind messageKind, v votes) {
	a.comm.state.sendMessage(a.ranks[to], message{a.id, kind, a.rank, v})
}

func (a *agreement) broadcast(kind messageKind, v votes) {
	for to := a.rank + 1; to < len(a.ranks); to++ {
		a.send(to, kind, v)
	}
}

func (a *agreement) receive(m message) {
	switch m.Kind {
	case vote, reminder:
		a.reminded = true
		if a.committed {
			a.send(m.From, commit, votes{})
		} else if a.adopted == nil {
			a.sum.add(m.Votes)
			a.answered.put(m.From)
		}
	case proposal:
		if m.From > a.author {
			a.adopted, a.author = &m.Votes, m.From
			a.send(m.From, confirmation, votes{})
		}
	case confirmation:
		a.answered.put(m.From)
	case commit:
		a.commit()
	}
	a.advance()
}

func (a *agreement) OnFault() { a.advance() }

func (a *agreement) advance() {
	if a.committed || a.comm.state.Engine.Failure() != nil {
		return
	}
	coordinator := max(a.coordinator, 0)
	for a.isDead(coordinator) {
		coordinator++
	}
	changed := coordinator != a.coordinator
	a.coordinator = coordinator
	if coordinator == a.rank {
		a.coordinate()
	} else if changed {
		a.vote()
	}
}

func (a *agreement) addDeaths() {
	for _, peer := range a.comm.Dead() {
		a.sum.Dead.put(a.comm.ranks.All.RankOf(peer))
	}
}

func (a *agreement) vote() {
	a.addDeaths()
	if a.adopted != nil {
		a.send(a.coordinator, reminder, a.sum)
	} else {
		a.send(a.coordinator, vote, a.sum)
	}
}

func (a *agreement) coordinate() {
	if a.adopted == nil && a.allAnswered() {
		a.addDeaths()
		a.sum.Context, a.adopted = a.comm.state.Contexts.NewPair(), &a.sum
	}
	if a.adopted != nil && !a.proposing {
		a.proposing, a.author, a.awaited = true, a.rank, 0
		clear(a.answered)
		a.broadcast(proposal, *a.adopted)
	}
	if a.proposing && a.allAnswered() {
		a.commit()
	}
}

func (a *agreement) allAnswered() bool {
	for a.awaited = max(a.awaited, a.rank+1); a.awaited < len(a.ranks); a.awaited++ {
		if !a.answered.has(a.awaited) && !a.isDead(a.awaited) {
			return false
		}
	}
	return true
}

// commit passes the word on if any rank may be waiting for this one to coordinate.
func (a *agreement) commit() {
	if a.committed {
		return
	}
	a.committed = true
	if a.proposing || a.reminded {
		a.broadcast(commit, votes{})
	}
	a.comm.state.Engine.Defer(a)
}

// Run finishes the agreement. The deaths in its outcome become this rank's own knowledge first.
func (a *agreement) Run() {
	s := a.comm.state
	delete(s.agreements, a.id)
	s.Unlisten(a)
	if a.adopted == nil || a.adopted.Dead.has(a.rank) {
		a.Fail(errclass.New(errclass.ProcAborted, "the other ranks have taken this one for dead"))
		return
	}
	for rank, peer := range a.ranks {
		if a.adopted.Dead.has(rank) {
			s.Messenger.Lose(peer, errclass.New(errclass.ProcAborted, "%s has ended", s.Table.Describe(peer)))
		}
	}
	s.DiscardRevoked() // What the others had sent before they saw a revocation is here by now.
	a.Fail(a.conclude(Outcome{a.comm, *a.adopted}))
}

func (*agreement) Cancel() error {
	return errclass.New(errclass.Request, "an agreement cannot be cancelled")
}
func (*agreement) Recycle() {}

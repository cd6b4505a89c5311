package comm

import (
	"encoding/binary"
	"slices"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/request"
)

// An agreement is a uniform consensus: all ranks that finish it have the same outcome, even those that die afterwards.
// It relies on every death becoming known everywhere, on no live rank being taken for dead, and on nothing more being
// heard from a rank once its death is known.
//
// The lowest rank that is not known to be dead presides. It collects a vote from every live rank and proposes their
// sum. Each rank adopts the proposal and confirms it, and when all have, the president tells them to commit. So before
// any rank finishes, every live one has adopted the outcome. The next president proposes what it has adopted, and
// needs new votes only if that is nothing, in which case nobody has finished.
//
// Nothing is kept of a finished agreement. A rank that has adopted a proposal knows that all live ranks have made the
// call, so if it writes to one that has no such agreement, that one has finished, and answers "commit".

const agreementService p2p.Service = 'A'

// mostAgreeing is the number of ranks whose two sets fit a motion.
const mostAgreeing = 64000

type agreementID struct{ Context, Serial uint64 }

type motionKind uint32

const (
	vote     motionKind = iota
	reminder            // stands for the vote of a rank that has adopted a proposal
	proposal
	confirmation
	commit
)

// A tally is a vote or a sum of votes.
type tally struct {
	flags              [2]uint32 // the AND over each group; an intracommunicator has only the first
	context            uint64    // a new pair, in a proposal
	dead, acknowledged rankSet   // as known to any voter, and by all of them
}

func (t *tally) add(other tally) {
	t.flags[0] &= other.flags[0]
	t.flags[1] &= other.flags[1]
	for i := range t.dead {
		t.dead[i] |= other.dead[i]
		t.acknowledged[i] &= other.acknowledged[i]
	}
}

// A rankSet has a bit for each place in Comm.all.
type rankSet []byte

func newRankSet(size int) rankSet    { return make(rankSet, (size+7)/8) }
func (s rankSet) has(place int) bool { return s[place/8]>>(place%8)&1 != 0 }
func (s rankSet) put(place int)      { s[place/8] |= 1 << (place % 8) }

// A motion is a message of an agreement.
type motion struct {
	kind motionKind
	from int
	tally
}

// A motionHeader is followed by the two sets, in a vote or proposal.
type motionHeader struct {
	ID      agreementID
	Kind    motionKind
	From    uint32
	Flags   [2]uint32
	Context uint64
}

func (p *Process) sendMotion(to *proc.Peer, id agreementID, m motion) {
	payload, _ := binary.Append(nil, binary.LittleEndian, motionHeader{id, m.kind, uint32(m.from), m.flags, m.context})
	_ = p.Messenger.Notify(to, agreementService, slices.Concat(payload, m.dead, m.acknowledged)) // A death is news of its own.
}

func (p *Process) hearMotion(from *proc.Peer, payload []byte) {
	var h motionHeader
	size, _ := binary.Decode(payload, binary.LittleEndian, &h)
	sets := slices.Clone(payload[size:])
	m := motion{h.Kind, int(h.From), tally{h.Flags, h.Context, sets[:len(sets)/2], sets[len(sets)/2:]}}
	switch a := p.faults.agreements[h.ID]; {
	case a != nil:
		a.hear(m)
	case m.kind == vote:
		p.faults.early[h.ID] = append(p.faults.early[h.ID], m)
	case m.kind == reminder, m.kind == proposal:
		p.sendMotion(from, h.ID, motion{kind: commit})
	}
}

type agreement struct {
	request.Request
	comm  *Comm
	id    agreementID
	ranks []*proc.Peer
	place int
	// conclude hands the outcome to the caller.
	conclude func(outcome tally) error

	sum       tally // of this rank's vote and those that it was sent
	adopted   *tally
	author    int // of the adopted proposal
	president int // as last acted on
	answered  rankSet
	awaited   int  // the first place that the president may still need an answer from
	reminded  bool // a rank has turned to this one as its president
	proposing bool
	committed bool
}

// startAgreement needs the lock.
func (c *Comm) startAgreement(op string, flag uint32, conclude func(tally) error) (*request.Request, error) {
	ranks := c.all()
	if len(ranks) > mostAgreeing {
		return nil, errclass.New(errclass.Size, "%d ranks cannot agree: the limit is %d", len(ranks), mostAgreeing)
	}
	p := c.process
	a := &agreement{
		comm: c, id: agreementID{c.context, c.agreements}, ranks: ranks, place: slices.Index(ranks, p.Table.Self),
		conclude: conclude, author: -1, president: -1, answered: newRankSet(len(ranks)),
		sum: tally{flags: [2]uint32{^uint32(0), ^uint32(0)}, dead: newRankSet(len(ranks)), acknowledged: newRankSet(len(ranks))},
	}
	c.agreements++
	a.sum.flags[c.side()] = flag
	for _, peer := range c.failures()[:c.acknowledged] {
		a.sum.acknowledged.put(slices.Index(ranks, peer))
	}
	a.Init(c.engine, a)
	a.Begin()
	a.Site = c.Site(op)
	p.faults.agreements[a.id] = a
	p.Watch(a)
	for _, m := range p.faults.early[a.id] {
		a.hear(m)
	}
	delete(p.faults.early, a.id)
	a.advance()
	return &a.Request, nil
}

// side returns the place of the local group in a tally's flags.
func (c *Comm) side() int {
	if c.inter && !c.sides.first {
		return 1
	}
	return 0
}

func (a *agreement) isDead(place int) bool { return a.comm.process.Table.Lost(a.ranks[place]) != nil }

func (a *agreement) send(to int, kind motionKind, t tally) {
	a.comm.process.sendMotion(a.ranks[to], a.id, motion{kind, a.place, t})
}

func (a *agreement) tellAll(kind motionKind, t tally) {
	for to := a.place + 1; to < len(a.ranks); to++ {
		a.send(to, kind, t)
	}
}

func (a *agreement) hear(m motion) {
	switch m.kind {
	case vote, reminder:
		if a.reminded = true; a.committed {
			a.send(m.from, commit, tally{})
		} else if a.adopted == nil {
			a.sum.add(m.tally)
			a.answered.put(m.from)
		}
	case proposal:
		if m.from > a.author {
			a.adopted, a.author = &m.tally, m.from
			a.send(m.from, confirmation, tally{})
		}
	case confirmation:
		a.answered.put(m.from)
	case commit:
		a.commit()
	}
	a.advance()
}

// Troubled follows a death.
func (a *agreement) Troubled() { a.advance() }

func (a *agreement) advance() {
	if a.committed || a.comm.engine.Failure() != nil {
		return
	}
	president := max(a.president, 0)
	for a.isDead(president) {
		president++
	}
	if president != a.president {
		if a.president = president; president != a.place {
			a.vote()
		}
	}
	if president == a.place {
		a.preside()
	}
}

func (a *agreement) noteDeaths() {
	for _, peer := range a.comm.failures() {
		a.sum.dead.put(slices.Index(a.ranks, peer))
	}
}

func (a *agreement) vote() {
	kind := vote
	if a.noteDeaths(); a.adopted != nil {
		kind = reminder
	}
	a.send(a.president, kind, a.sum)
}

func (a *agreement) preside() {
	if a.adopted == nil && a.allAnswered() {
		a.noteDeaths()
		a.sum.context, a.adopted = a.comm.process.newContextPair(), &a.sum
	}
	if a.adopted != nil && !a.proposing {
		a.proposing, a.author, a.awaited = true, a.place, 0
		clear(a.answered)
		a.tellAll(proposal, *a.adopted)
	}
	if a.proposing && a.allAnswered() {
		a.commit()
	}
}

func (a *agreement) allAnswered() bool {
	for a.awaited = max(a.awaited, a.place+1); a.awaited < len(a.ranks); a.awaited++ {
		if !a.answered.has(a.awaited) && !a.isDead(a.awaited) {
			return false
		}
	}
	return true
}

// commit passes the word on if any rank may be waiting for this one to preside.
func (a *agreement) commit() {
	if a.committed {
		return
	}
	if a.committed = true; a.proposing || a.reminded {
		a.tellAll(commit, tally{})
	}
	a.comm.engine.Defer(a)
}

// Run finishes the agreement. The deaths in its outcome become this rank's own knowledge first.
func (a *agreement) Run() {
	p := a.comm.process
	delete(p.faults.agreements, a.id)
	p.Unwatch(a)
	if a.adopted == nil || a.adopted.dead.has(a.place) {
		a.Fail(errclass.New(errclass.ProcAborted, "the other ranks have taken this one for dead"))
		return
	}
	for place, peer := range a.ranks {
		if a.adopted.dead.has(place) {
			p.Messenger.Lose(peer, errclass.New(errclass.ProcAborted, "%s has ended", p.Table.Describe(peer)))
		}
	}
	p.sweep() // What the others had sent before they saw a revocation is here by now.
	a.Fail(a.conclude(*a.adopted))
}

func (*agreement) Cancel() error {
	return errclass.New(errclass.Request, "an agreement cannot be cancelled")
}
func (*agreement) Recycle() {}

package comm

import (
	"cmp"
	"slices"

	"github.com/muster-mpi/muster/internal/coll"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/request"
)

// A ballot is what a rank tells all the others in a constructor that sorts them into parts.
type ballot struct {
	Context    uint64
	Fault      fault
	Color, Key int
	Place      place // for SplitType
}

// vote returns the ballots of c.everyone(), unless a rank has a problem.
func (c *Comm) vote(op string, own ballot, problem error) (ballots []ballot, err error) {
	if own.Context, err = c.proposeContext(); err != nil {
		return nil, err
	}
	own.Fault = c.faultOf(problem)
	all := c.everyone()
	ballots = make([]ballot, all.Size())
	ballots[all.rank] = own
	if err := all.Collective(op, &coll.Call{Kind: coll.Allgather, InPlace: true, Recv: coll.One(plainBuffer(ballots[:1]))}); err != nil {
		return nil, err
	}
	for _, b := range ballots {
		if b.Fault != 0 {
			return nil, b.Fault.explain(problem)
		}
	}
	return ballots, nil
}

// part returns the communicator of the ranks that have the caller's color, in the order of their keys. It is nil
// for the color Undefined, and where one side of an intercommunicator would be empty. The parts have no rank in
// common, so one context id serves them all.
func (c *Comm) part(ballots []ballot) *Comm {
	color, context := ballots[c.everyone().rank].Color, ballots[0].Context
	if color == request.Undefined {
		return nil
	}
	if !c.inter {
		return c.scope.newIntra(context, chosen(c.members, ballots, color))
	}
	local, remote := c.bySide(ballots)
	members, peers := chosen(c.members, local, color), chosen(c.peers, remote, color)
	if len(peers) == 0 {
		return nil
	}
	return c.scope.newInter(context, members, peers)
}

func chosen(from []*proc.Peer, ballots []ballot, color int) []*proc.Peer {
	var ranks []int
	for rank, b := range ballots {
		if b.Color == color {
			ranks = append(ranks, rank)
		}
	}
	slices.SortStableFunc(ranks, func(a, b int) int { return cmp.Compare(ballots[a].Key, ballots[b].Key) })
	return pick(from, ranks)
}

// pick returns the members with the given ranks, and shares the slice if that is all of it.
func pick(from []*proc.Peer, ranks []int) []*proc.Peer {
	if len(ranks) == len(from) && slices.IsSorted(ranks) {
		return from
	}
	members := make([]*proc.Peer, len(ranks))
	for i, rank := range ranks {
		members[i] = from[rank]
	}
	return members
}

// newIntra returns nil if the caller is not a member.
func (s *Scope) newIntra(context uint64, members []*proc.Peer) *Comm {
	rank := slices.Index(members, s.Process.Table.Self)
	if rank < 0 {
		return nil
	}
	return New(s, context, members, rank).forUser()
}

// Split returns the communicator of the ranks that give the same color, or nil for Undefined.
func (c *Comm) Split(color, key int) (*Comm, error) {
	const op = "Split"
	var problem error
	if color < 0 && color != request.Undefined {
		problem = errclass.New(errclass.Arg, "the color %d is negative and not Undefined", color)
	}
	ballots, err := c.vote(op, ballot{Color: color, Key: key}, problem)
	if err != nil {
		return nil, c.Wrap(op, err)
	}
	return c.part(ballots), nil
}

// Create returns the communicator of a subgroup, or nil outside it. The ranks of an intracommunicator may give
// different groups that have no member in common; those of an intercommunicator give their side's.
func (c *Comm) Create(g *Group) (*Comm, error) {
	const op = "Create"
	if err := c.check(); err != nil {
		return nil, c.Wrap(op, err)
	}
	own, problem := ballot{Color: request.Undefined, Key: g.Rank()}, c.checkSubgroup(g)
	switch {
	case own.Key == request.Undefined:
	case c.inter:
		own.Color = 0
	default:
		own.Color = int(digest(jobRanks(g.members)) >> 1)
	}
	ballots, err := c.vote(op, own, problem)
	if err != nil {
		return nil, c.Wrap(op, err)
	}
	made := c.part(ballots)
	if made == nil {
		return nil, nil
	}
	if !slices.Equal(made.members, g.members) {
		return nil, c.Wrap(op, errclass.New(errclass.Group, "the members of the group did not all give the same group"))
	}
	if made.members = g.members; !made.inter {
		made.peers = g.members
	}
	return made, nil
}

func (c *Comm) checkSubgroup(g *Group) error {
	if g == nil {
		return errNullGroup
	}
	if outside := filter(g.members, false, c.members); len(outside) > 0 {
		return errclass.New(errclass.Group, "the group holds rank %d of the job, which is not in the communicator's", outside[0].Rank)
	}
	return nil
}

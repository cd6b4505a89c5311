package comm

import (
	"cmp"
	"slices"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/group"
	"github.com/muster-mpi/muster/internal/info"
	"github.com/muster-mpi/muster/internal/request"
	"github.com/muster-mpi/muster/internal/topo"
)

// A splitEntry is what a rank tells all the others in a constructor that sorts them into parts.
type splitEntry struct {
	context    uint64
	failed     bool
	color, key int
	affinity   topo.Affinity // for SplitType
}

// gatherEntries returns those of c.everyone(), unless a rank has a problem.
func (c *Comm) gatherEntries(op string, own splitEntry, problem error) (entries []splitEntry, err error) {
	if own.context, err = c.proposeContext(); err != nil {
		return nil, err
	}
	own.failed = problem != nil
	if entries, err = Allgather(c.everyone(), op, own); err != nil {
		return nil, err
	}
	if culprit := slices.IndexFunc(entries, func(e splitEntry) bool { return e.failed }); culprit >= 0 {
		return nil, c.everyone().shareProblem(op, culprit, problem)
	}
	return entries, nil
}

// part returns the communicator of the ranks that have the caller's color, in the order of their keys. It is nil
// for the color Undefined, and where one side of an intercommunicator would be empty. The parts have no rank in
// common, so one context id serves them all.
func (c *Comm) part(entries []splitEntry) *Comm {
	color, context := entries[c.ranks.RankInAll()].color, entries[0].context
	if color == request.Undefined {
		return nil
	}
	if !c.ranks.Inter {
		return c.session.newIntra(context, withColor(c.ranks.Local, entries, color))
	}
	local, remote := group.BySide(&c.ranks, entries)
	peers := withColor(c.ranks.Peers, remote, color)
	if peers.Size() == 0 {
		return nil
	}
	return c.session.newInter(context, withColor(c.ranks.Local, local, color), peers)
}

func withColor(from *group.Group, entries []splitEntry, color int) *group.Group {
	var ranks []int
	for rank, e := range entries {
		if e.color == color {
			ranks = append(ranks, rank)
		}
	}
	slices.SortStableFunc(ranks, func(a, b int) int { return cmp.Compare(entries[a].key, entries[b].key) })
	return from.Pick(ranks)
}

// newIntra returns nil if the caller is not a member.
func (s *Session) newIntra(context uint64, members *group.Group) *Comm {
	rank := slices.Index(members.Members, s.owner.Table.Self) // One look-up is not worth the group's inverse.
	if rank < 0 {
		return nil
	}
	return s.newHidden(context, group.Intra(members, rank)).forProgram()
}

// Split returns the communicator of the ranks that give the same color, or nil for Undefined.
func (c *Comm) Split(color, key int) (*Comm, error) {
	const op = "Split"
	var problem error
	if color < 0 && color != request.Undefined {
		problem = errclass.New(errclass.Arg, "the color %d is negative and not Undefined", color)
	}
	entries, err := c.gatherEntries(op, splitEntry{color: color, key: key}, problem)
	if err != nil {
		return nil, c.Wrap(op, err)
	}
	return c.part(entries), nil
}

// SplitType returns the communicator of the ranks that share hardware or a process set with the caller. It is nil if
// the hints name nothing that is known, or the caller may run on several pieces of that hardware. An unguided split
// stores the kind of hardware that it chose in hints, unless that is nil.
func (c *Comm) SplitType(kind topo.SplitKind, key int, hints info.Info) (*Comm, error) {
	const op = "SplitType"
	resource, badKind := topo.ResourceOf(kind, hints)
	known, badHints := hints.ForComm()
	own := splitEntry{color: int(resource), key: key, affinity: resource.OwnAffinity()}
	entries, err := c.gatherEntries(op, own, cmp.Or(badKind, badHints))
	if err != nil || resource == request.Undefined {
		return nil, c.Wrap(op, err)
	}
	var candidates []topo.Candidate
	for rank, e := range entries {
		if e.color == own.color {
			candidates = append(candidates, topo.Candidate{Rank: rank, Host: c.ranks.All.Members[rank].Host, Affinity: e.affinity})
		}
		entries[rank].color = request.Undefined
	}
	sharers, resource := resource.Sharers(candidates, c.ranks.RankInAll())
	for _, rank := range sharers {
		entries[rank].color = 0
	}
	made := c.part(entries)
	if made == nil {
		return nil, nil
	}
	made.hints = known
	if kind == topo.SplitHardwareUnguided && hints != nil {
		hints[topo.ResourceKey] = resource.String()
	}
	return made, nil
}

// Create returns the communicator of a subgroup, or nil outside it. The ranks of an intracommunicator may give
// different groups that have no member in common; those of an intercommunicator give their side's.
func (c *Comm) Create(g *Group) (*Comm, error) {
	const op = "Create"
	if err := c.Check(); err != nil {
		return nil, c.Wrap(op, err)
	}
	own := splitEntry{key: g.Rank()}
	if own.key == request.Undefined {
		own.color = request.Undefined
	} else if !c.ranks.Inter {
		own.color = int(g.members.Digest() >> 1)
	}
	entries, err := c.gatherEntries(op, own, c.CheckSubgroup(g))
	if err != nil {
		return nil, c.Wrap(op, err)
	}
	made := c.part(entries)
	if made != nil && made.ranks.Local.Compare(g.members) != group.Ident {
		return nil, c.Wrap(op, errclass.New(errclass.Group, "the members of the group did not all give the same group"))
	}
	return made, nil
}

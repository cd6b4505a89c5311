package comm

import (
	"cmp"
	"slices"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/request"
)

// A Group is an ordered set of processes. It never changes. The zero Group is the empty one, and methods accept nil.
type Group struct {
	scope   *Scope // nil only if there are no members
	members []*proc.Peer
}

// A Similarity is the result of a comparison, numbered as in the standard ABI.
type Similarity int

// The similarities, from the closest.
const (
	Ident Similarity = 201 + iota
	Congruent
	Similar
	Unequal
)

var errNullGroup = errclass.New(errclass.Group, "the group is nil")

// Size returns the number of members, or 0 for a nil group.
func (g *Group) Size() int {
	if g == nil {
		return 0
	}
	return len(g.members)
}

// Rank returns the caller's rank, or Undefined if it is not a member.
func (g *Group) Rank() int {
	if g.Size() > 0 {
		if rank := slices.Index(g.members, g.scope.Process.Table.Self); rank >= 0 {
			return rank
		}
	}
	return request.Undefined
}

// Scope returns the session that the group comes from, or nil.
func (g *Group) Scope() *Scope {
	if g == nil {
		return nil
	}
	return g.scope
}

func (g *Group) wrap(op string, err error) error { return g.Scope().Wrap(op, err) }

func checkRankIn(members []*proc.Peer, rank int) error {
	if uint(rank) >= uint(len(members)) {
		return errclass.New(errclass.Rank, "there is no rank %d in a group of %d", rank, len(members))
	}
	return nil
}

func ranksOf(members []*proc.Peer) map[*proc.Peer]int {
	ranks := make(map[*proc.Peer]int, len(members))
	for rank, p := range members {
		ranks[p] = rank
	}
	return ranks
}

// filter returns those of members that are, or are not, among others.
func filter(members []*proc.Peer, among bool, others []*proc.Peer) []*proc.Peer {
	ranks := ranksOf(others)
	return slices.DeleteFunc(slices.Clone(members), func(p *proc.Peer) bool {
		_, found := ranks[p]
		return found != among
	})
}

// TranslateRanks returns the ranks in other of the given members of g: Undefined for those that it lacks.
func (g *Group) TranslateRanks(ranks []int, other *Group) ([]int, error) {
	const op = "TranslateRanks"
	if g == nil || other == nil {
		return nil, g.wrap(op, errNullGroup)
	}
	inOther, translated := ranksOf(other.members), slices.Clone(ranks)
	for i, rank := range ranks {
		if rank == request.ProcNull {
			continue
		}
		if err := checkRankIn(g.members, rank); err != nil {
			return nil, g.wrap(op, err)
		}
		var found bool
		if translated[i], found = inOther[g.members[rank]]; !found {
			translated[i] = request.Undefined
		}
	}
	return translated, nil
}

// Compare returns Ident, Similar or Unequal.
func (g *Group) Compare(other *Group) (Similarity, error) {
	if g == nil || other == nil {
		return Unequal, g.wrap("Compare", errNullGroup)
	}
	return compareMembers(g.members, other.members), nil
}

func compareMembers(a, b []*proc.Peer) Similarity {
	switch {
	case slices.Equal(a, b):
		return Ident
	case len(a) == len(b) && len(filter(a, false, b)) == 0:
		return Similar
	}
	return Unequal
}

// Union returns the members of g, and then the other members of other.
func (g *Group) Union(other *Group) (*Group, error) {
	return g.combine("Union", other, func(a, b []*proc.Peer) []*proc.Peer { return slices.Concat(a, filter(b, false, a)) })
}

// Intersection returns the members of g that are in other.
func (g *Group) Intersection(other *Group) (*Group, error) {
	return g.combine("Intersection", other, func(a, b []*proc.Peer) []*proc.Peer { return filter(a, true, b) })
}

// Difference returns the members of g that are not in other.
func (g *Group) Difference(other *Group) (*Group, error) {
	return g.combine("Difference", other, func(a, b []*proc.Peer) []*proc.Peer { return filter(a, false, b) })
}

func (g *Group) combine(op string, other *Group, rule func(a, b []*proc.Peer) []*proc.Peer) (*Group, error) {
	if g == nil || other == nil {
		return nil, g.wrap(op, errNullGroup)
	}
	return &Group{cmp.Or(g.scope, other.scope), rule(g.members, other.members)}, nil
}

// Incl returns the members with the given ranks, in that order.
func (g *Group) Incl(ranks []int) (*Group, error) { return g.subgroup("Incl", true, ranks) }

// Excl returns the members without the given ranks.
func (g *Group) Excl(ranks []int) (*Group, error) { return g.subgroup("Excl", false, ranks) }

// RangeIncl is Incl for ranks given as first, last and stride.
func (g *Group) RangeIncl(ranges [][3]int) (*Group, error) {
	return g.subgroupOfRanges("RangeIncl", true, ranges)
}

// RangeExcl is Excl for ranks given as first, last and stride.
func (g *Group) RangeExcl(ranges [][3]int) (*Group, error) {
	return g.subgroupOfRanges("RangeExcl", false, ranges)
}

func (g *Group) subgroup(op string, include bool, ranks []int) (*Group, error) {
	if g == nil {
		return nil, g.wrap(op, errNullGroup)
	}
	named, members := make([]bool, len(g.members)), make([]*proc.Peer, len(ranks))
	for i, rank := range ranks {
		if err := checkRankIn(g.members, rank); err != nil {
			return nil, g.wrap(op, err)
		}
		if named[rank] {
			return nil, g.wrap(op, errclass.New(errclass.Rank, "rank %d is named twice", rank))
		}
		named[rank], members[i] = true, g.members[rank]
	}
	if !include {
		members = filter(g.members, false, members)
	}
	return &Group{g.scope, members}, nil
}

func (g *Group) subgroupOfRanges(op string, include bool, ranges [][3]int) (*Group, error) {
	var ranks []int
	for _, r := range ranges {
		first, last, stride := r[0], r[1], r[2]
		if stride == 0 || first != last && first < last != (stride > 0) {
			return nil, g.wrap(op, errclass.New(errclass.Arg, "a stride of %d does not lead from %d to %d", stride, first, last))
		}
		// One rank more than the group has is enough for subgroup to find the fault, however long the range.
		for rank := first; len(ranks) <= g.Size(); rank += stride {
			if ranks = append(ranks, rank); uint(rank) >= uint(g.Size()) || (last-rank)/stride == 0 {
				break
			}
		}
	}
	return g.subgroup(op, include, ranks)
}

// Group returns the local group.
func (c *Comm) Group() (*Group, error) {
	if err := c.check(); err != nil {
		return nil, c.Wrap("Group", err)
	}
	return &Group{c.scope, c.members}, nil
}

// Compare returns Ident for the same communicator, and otherwise how alike the groups are.
func (c *Comm) Compare(other *Comm) (Similarity, error) {
	switch err := cmp.Or(c.check(), other.check()); {
	case err != nil:
		return Unequal, c.Wrap("Compare", err)
	case c == other:
		return Ident, nil
	}
	return max(Congruent, compareMembers(c.members, other.members), compareMembers(c.peers, other.peers)), nil
}

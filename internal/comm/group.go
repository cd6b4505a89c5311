package comm

import (
	"cmp"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/group"
	"github.com/muster-mpi/muster/internal/request"
)

// A Group is a group.Group as the program holds it: it comes from a session. The zero Group is the empty one, and
// methods accept nil.
type Group struct {
	session *Session // nil only if there are no members
	members *group.Group
}

// ErrNullGroup is the error of a call that is given a nil group.
var ErrNullGroup = errclass.New(errclass.Group, "the group is nil")

// group is the end of a call that makes one.
func (s *Session) group(op string, members *group.Group, err error) (*Group, error) {
	if err != nil {
		return nil, s.Wrap(op, err)
	}
	return &Group{s, members}, nil
}

// Members returns the processes: none for a nil group.
func (g *Group) Members() *group.Group {
	if g == nil || g.members == nil {
		return group.Empty
	}
	return g.members
}

// Session returns the session that the group comes from, or nil.
func (g *Group) Session() *Session {
	if g == nil {
		return nil
	}
	return g.session
}

// Size returns the number of members.
func (g *Group) Size() int { return g.Members().Size() }

// Rank returns the caller's rank, or Undefined if it is not a member.
func (g *Group) Rank() int {
	if g.Size() == 0 {
		return request.Undefined
	}
	return g.members.RankOf(g.session.owner.Table.Self)
}

// TranslateRanks returns the ranks in other of the given members of g: Undefined for those that it lacks.
func (g *Group) TranslateRanks(ranks []int, other *Group) ([]int, error) {
	const op = "TranslateRanks"
	if g == nil || other == nil {
		return nil, g.Session().Wrap(op, ErrNullGroup)
	}
	translated, err := g.Members().Translate(ranks, other.Members())
	return translated, g.session.Wrap(op, err)
}

// Compare returns Ident, Similar or Unequal.
func (g *Group) Compare(other *Group) (group.Similarity, error) {
	if g == nil || other == nil {
		return group.Unequal, g.Session().Wrap("Compare", ErrNullGroup)
	}
	return g.Members().Compare(other.Members()), nil
}

// Combine applies the union, intersection or difference of package group.
func (g *Group) Combine(op string, rule func(a, b *group.Group) *group.Group, other *Group) (*Group, error) {
	if g == nil || other == nil {
		return nil, g.Session().Wrap(op, ErrNullGroup)
	}
	return &Group{cmp.Or(g.session, other.session), rule(g.Members(), other.Members())}, nil
}

// Subgroup applies one of package group's inclusions and exclusions.
func Subgroup[T any](g *Group, op string, rule func(*group.Group, T) (*group.Group, error), ranks T) (*Group, error) {
	if g == nil {
		return nil, g.Session().Wrap(op, ErrNullGroup)
	}
	members, err := rule(g.Members(), ranks)
	return g.session.group(op, members, err)
}

// Group returns the local group.
func (c *Comm) Group() (*Group, error) {
	if err := c.Check(); err != nil {
		return nil, c.Wrap("Group", err)
	}
	return &Group{c.session, c.ranks.Local}, nil
}

// Compare returns Ident for the same communicator, and otherwise how alike the groups are.
func (c *Comm) Compare(other *Comm) (group.Similarity, error) {
	switch err := cmp.Or(c.Check(), other.Check()); {
	case err != nil:
		return group.Unequal, c.Wrap("Compare", err)
	case c.self == other.self:
		return group.Ident, nil
	}
	return max(group.Congruent, c.ranks.Local.Compare(other.ranks.Local), c.ranks.Peers.Compare(other.ranks.Peers)), nil
}

// CheckSubgroup says why g is no part of the local group.
func (c *Comm) CheckSubgroup(g *Group) error {
	if g == nil {
		return ErrNullGroup
	}
	if g.members == c.ranks.Local {
		return nil
	}
	for _, p := range g.Members().Members {
		if !c.ranks.Local.Has(p) {
			return errclass.New(errclass.Group, "the group holds rank %d of the job, which is not in the communicator's", p.Rank)
		}
	}
	return nil
}

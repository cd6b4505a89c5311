package mpi

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/group"
)

// A Group is an ordered set of processes. It never changes and is garbage collected, and no call on it
// communicates. The zero Group is the empty one.
type Group comm.Group

func (g *Group) inner() *comm.Group { return (*comm.Group)(g) }

func publicGroup(g *comm.Group, err error) (*Group, error) { return (*Group)(g), err }

// Group returns the communicator's ranks; for an intercommunicator, those of the caller's side.
func (c *Comm) Group() (*Group, error) { return publicGroup(c.inner().Group()) }

// Size returns the number of members.
func (g *Group) Size() int { return g.inner().Size() }

// Rank returns the caller's rank, or Undefined if it is not a member.
func (g *Group) Rank() int { return g.inner().Rank() }

// String lists the members by their ranks in the job, as in "group of 5 (world ranks 0-3, 7)". A long list is cut short.
func (g *Group) String() string {
	const mostRuns = 16
	switch {
	case g == nil:
		return "nil group"
	case g.Size() == 0:
		return "empty group"
	}
	members, table := g.inner().Members().Members, g.inner().Session().Owner().Table
	var runs []string
	for len(members) > 0 && len(runs) < mostRuns {
		first, n := members[0], 1
		for n < len(members) && members[n].Job == first.Job && members[n].Rank == first.Rank+n {
			n++
		}
		run := strconv.Itoa(first.Rank)
		if n > 1 {
			run += "-" + strconv.Itoa(first.Rank+n-1)
		}
		if first.Job != table.Self.Job {
			run += " of another job"
		}
		runs, members = append(runs, run), members[n:]
	}
	if len(members) > 0 {
		runs = append(runs, "...")
	}
	return fmt.Sprintf("group of %d (world ranks %s)", g.Size(), strings.Join(runs, ", "))
}

// TranslateRanks returns the ranks that the given members of g have in other, with Undefined for those that have
// none. ProcNull stays ProcNull.
func (g *Group) TranslateRanks(ranks []int, other *Group) ([]int, error) {
	return g.inner().TranslateRanks(ranks, other.inner())
}

// Union returns the members of g, followed by the rest of other.
func (g *Group) Union(other *Group) (*Group, error) {
	return publicGroup(g.inner().Combine("Union", (*group.Group).Union, other.inner()))
}

// Intersection returns the members of g that are in other, in g's order.
func (g *Group) Intersection(other *Group) (*Group, error) {
	return publicGroup(g.inner().Combine("Intersection", (*group.Group).Intersection, other.inner()))
}

// Difference returns the members of g that are not in other, in g's order.
func (g *Group) Difference(other *Group) (*Group, error) {
	return publicGroup(g.inner().Combine("Difference", (*group.Group).Difference, other.inner()))
}

// Incl returns the members with the given ranks, in that order. No rank may be named twice.
func (g *Group) Incl(ranks ...int) (*Group, error) {
	return publicGroup(comm.Subgroup(g.inner(), "Incl", (*group.Group).Incl, ranks))
}

// Excl returns g without the given ranks. No rank may be named twice.
func (g *Group) Excl(ranks ...int) (*Group, error) {
	return publicGroup(comm.Subgroup(g.inner(), "Excl", (*group.Group).Excl, ranks))
}

// RangeIncl is [Group.Incl] for ranges, each a first rank, a last one and a stride. The stride may be negative.
func (g *Group) RangeIncl(ranges ...[3]int) (*Group, error) {
	return publicGroup(comm.Subgroup(g.inner(), "RangeIncl", (*group.Group).RangeIncl, ranges))
}

// RangeExcl is [Group.Excl] for ranges, each a first rank, a last one and a stride.
func (g *Group) RangeExcl(ranges ...[3]int) (*Group, error) {
	return publicGroup(comm.Subgroup(g.inner(), "RangeExcl", (*group.Group).RangeExcl, ranges))
}

// A Similarity says how alike two groups or communicators are.
type Similarity int

// The similarities. The values are those of the standard ABI.
const (
	Ident     = Similarity(group.Ident)     // the same communicator, or groups with the same members in the same order
	Congruent = Similarity(group.Congruent) // two communicators with the same members in the same order
	Similar   = Similarity(group.Similar)   // the same members in another order
	Unequal   = Similarity(group.Unequal)   // other members
)

// String returns the constant's name.
func (s Similarity) String() string {
	if s < Ident || s > Unequal {
		return "Similarity(" + strconv.Itoa(int(s)) + ")"
	}
	return [...]string{"Ident", "Congruent", "Similar", "Unequal"}[s-Ident]
}

// Compare returns Ident, Similar or Unequal.
func (g *Group) Compare(other *Group) (Similarity, error) {
	s, err := g.inner().Compare(other.inner())
	return Similarity(s), err
}

// Compare says how alike two communicators are. For intercommunicators, the less alike side counts.
func (c *Comm) Compare(other *Comm) (Similarity, error) {
	s, err := c.inner().Compare(other.inner())
	return Similarity(s), err
}

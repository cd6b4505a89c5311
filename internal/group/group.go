// Package group is ordered sets of processes, and the arithmetic on them.
package group

import (
	"slices"
	"sync"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/request"
)

// A Group is an ordered set of processes. It never changes, so communicators share it and it needs no lock.
type Group struct {
	// Members must not be changed.
	Members []*proc.Peer

	inverting sync.Once
	ranks     map[*proc.Peer]int // the inverse of Members, made on first use
}

// Empty has no members.
var Empty = Of()

// Of returns the group of the members, which it keeps.
func Of(members ...*proc.Peer) *Group { return &Group{Members: members} }

// Size returns the number of members.
func (g *Group) Size() int { return len(g.Members) }

// RankOf returns the rank of a process, or Undefined if it is not a member.
func (g *Group) RankOf(p *proc.Peer) int {
	if p.Rank < len(g.Members) && g.Members[p.Rank] == p { // A group in the world's order needs no inverse.
		return p.Rank
	}
	const mostScanned = 32
	if len(g.Members) <= mostScanned {
		if rank := slices.Index(g.Members, p); rank >= 0 {
			return rank
		}
		return request.Undefined
	}
	g.inverting.Do(func() {
		g.ranks = make(map[*proc.Peer]int, len(g.Members))
		for rank, member := range g.Members {
			g.ranks[member] = rank
		}
	})
	if rank, found := g.ranks[p]; found {
		return rank
	}
	return request.Undefined
}

// Has reports whether a process is a member.
func (g *Group) Has(p *proc.Peer) bool { return g.RankOf(p) != request.Undefined }

// CheckRank says why rank names no member.
func (g *Group) CheckRank(rank int) error {
	if uint(rank) >= uint(len(g.Members)) {
		return errclass.New(errclass.Rank, "there is no rank %d in a group of %d", rank, len(g.Members))
	}
	return nil
}

// Translate returns the ranks in other of the given members of g: Undefined for those that it lacks.
func (g *Group) Translate(ranks []int, other *Group) ([]int, error) {
	translated := slices.Clone(ranks)
	for i, rank := range ranks {
		if rank == request.ProcNull {
			continue
		}
		if err := g.CheckRank(rank); err != nil {
			return nil, err
		}
		translated[i] = other.RankOf(g.Members[rank])
	}
	return translated, nil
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

// Compare returns Ident, Similar or Unequal.
func (g *Group) Compare(other *Group) Similarity {
	switch {
	case g == other || slices.Equal(g.Members, other.Members):
		return Ident
	case g.Size() == other.Size() && g.Difference(other).Size() == 0:
		return Similar
	}
	return Unequal
}

// Without returns the members that drop does not pick.
func (g *Group) Without(drop func(*proc.Peer) bool) *Group {
	return Of(slices.DeleteFunc(slices.Clone(g.Members), drop)...)
}

// Union returns the members of g, and then the other members of other.
func (g *Group) Union(other *Group) *Group {
	return Of(slices.Concat(g.Members, other.Difference(g).Members)...)
}

// Intersection returns the members of g that are in other.
func (g *Group) Intersection(other *Group) *Group {
	return g.Without(func(p *proc.Peer) bool { return !other.Has(p) })
}

// Difference returns the members of g that are not in other.
func (g *Group) Difference(other *Group) *Group { return g.Without(other.Has) }

// First returns the first size members.
func (g *Group) First(size int) *Group { return Of(g.Members[:size]...) }

// Pick returns the members with the given ranks, which must be valid and distinct.
func (g *Group) Pick(ranks []int) *Group {
	if len(ranks) == g.Size() && slices.IsSorted(ranks) {
		return g
	}
	members := make([]*proc.Peer, len(ranks))
	for i, rank := range ranks {
		members[i] = g.Members[rank]
	}
	return Of(members...)
}

// Incl is Pick for ranks that the program gave.
func (g *Group) Incl(ranks []int) (*Group, error) {
	named := make([]bool, g.Size())
	for _, rank := range ranks {
		if err := g.CheckRank(rank); err != nil {
			return nil, err
		}
		if named[rank] {
			return nil, errclass.New(errclass.Rank, "rank %d is named twice", rank)
		}
		named[rank] = true
	}
	return g.Pick(ranks), nil
}

// Excl returns the members without the given ranks.
func (g *Group) Excl(ranks []int) (*Group, error) {
	excluded, err := g.Incl(ranks)
	if err != nil {
		return nil, err
	}
	return g.Difference(excluded), nil
}

// RangeIncl is Incl for ranks given as first, last and stride.
func (g *Group) RangeIncl(ranges [][3]int) (*Group, error) { return g.byRanges(ranges, g.Incl) }

// RangeExcl is Excl for ranks given as first, last and stride.
func (g *Group) RangeExcl(ranges [][3]int) (*Group, error) { return g.byRanges(ranges, g.Excl) }

func (g *Group) byRanges(ranges [][3]int, subgroup func([]int) (*Group, error)) (*Group, error) {
	var ranks []int
	for _, r := range ranges {
		first, last, stride := r[0], r[1], r[2]
		if stride == 0 || first != last && first < last != (stride > 0) {
			return nil, errclass.New(errclass.Arg, "a stride of %d does not lead from %d to %d", stride, first, last)
		}
		// One rank more than the group has is enough for subgroup to find the fault, however long the range.
		for rank := first; len(ranks) <= g.Size(); rank += stride {
			ranks = append(ranks, rank)
			if uint(rank) >= uint(g.Size()) || (last-rank)/stride == 0 {
				break
			}
		}
	}
	return subgroup(ranks)
}

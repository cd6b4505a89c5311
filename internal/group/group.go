// Package group is ordered sets of processes, and the arithmetic on them.
package group

import (
	"slices"
	"sync"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/request"
)

// A Group is an ordered set of processes. It never changes, so communicators share it and it needs no lock. What takes a
// pass over the members is worked out on first use, and kept.
type Group struct {
	// Members must not be changed.
	Members []*proc.Peer

	stride int // between the indexes of neighbouring members, or zero if that varies

	ranks   cached[map[*proc.Peer]int] // the inverse of Members, where there is no stride
	digest  cached[uint64]
	hosts   cached[*Hosts]
	indexes cached[[]int32]
	runs    cached[[]Run]
}

type cached[T any] struct {
	once  sync.Once
	value T
}

func (c *cached[T]) get(compute func() T) T {
	c.once.Do(func() { c.value = compute() })
	return c.value
}

// Empty has no members.
var Empty = Of()

// Of returns the group of the members, which it keeps.
func Of(members ...*proc.Peer) *Group {
	g := &Group{Members: members, stride: 1}
	if len(members) > 1 {
		g.stride = members[1].Index - members[0].Index
	}
	for i := 2; i < len(members) && g.stride != 0; i++ {
		if members[i].Index-members[i-1].Index != g.stride {
			g.stride = 0
		}
	}
	return g
}

// Size returns the number of members.
func (g *Group) Size() int { return len(g.Members) }

// RankOf returns the rank of a process, or Undefined if it is not a member.
func (g *Group) RankOf(p *proc.Peer) int {
	const mostScanned = 32
	rank := -1
	switch {
	case g.Size() == 0:
	case g.stride != 0:
		rank = (p.Index - g.Members[0].Index) / g.stride
	case g.Size() <= mostScanned:
		rank = slices.Index(g.Members, p)
	default:
		rank = g.ranks.get(g.invert)[p]
	}
	if uint(rank) >= uint(g.Size()) || g.Members[rank] != p {
		return request.Undefined
	}
	return rank
}

func (g *Group) invert() map[*proc.Peer]int {
	ranks := make(map[*proc.Peer]int, g.Size())
	for rank, member := range g.Members {
		ranks[member] = rank
	}
	return ranks
}

// Indexes returns the members' places in the process table. It must not be changed.
func (g *Group) Indexes() []int32 {
	return g.indexes.get(func() []int32 {
		indexes := make([]int32, g.Size())
		for rank, p := range g.Members {
			indexes[rank] = int32(p.Index)
		}
		return indexes
	})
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
	if !slices.ContainsFunc(g.Members, drop) {
		return g
	}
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
func (g *Group) First(size int) *Group { return g.slice(0, size) }

// slice returns the members from one rank up to another, in g's memory.
func (g *Group) slice(from, to int) *Group {
	switch {
	case to-from == g.Size():
		return g
	case g.stride != 0:
		return &Group{Members: g.Members[from:to:to], stride: g.stride}
	}
	return Of(g.Members[from:to:to]...)
}

// Pick returns the members with the given ranks, which must be valid and distinct.
func (g *Group) Pick(ranks []int) *Group {
	if n := len(ranks); n > 0 && ranks[n-1]-ranks[0] == n-1 && slices.IsSorted(ranks) {
		return g.slice(ranks[0], ranks[0]+n)
	}
	members := make([]*proc.Peer, len(ranks))
	for i, rank := range ranks {
		members[i] = g.Members[rank]
	}
	return Of(members...)
}

// Incl is Pick for ranks that the program gave.
func (g *Group) Incl(ranks []int) (*Group, error) {
	for _, rank := range ranks {
		if err := g.CheckRank(rank); err != nil {
			return nil, err
		}
	}
	sorted := ranks
	if !slices.IsSorted(ranks) {
		sorted = slices.Sorted(slices.Values(ranks))
	}
	for i := 1; i < len(sorted); i++ {
		if sorted[i] == sorted[i-1] {
			return nil, errclass.New(errclass.Rank, "rank %d is named twice", sorted[i])
		}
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
func (g *Group) RangeIncl(ranges [][3]int) (*Group, error) {
	if len(ranges) == 1 {
		if first, last, stride := ranges[0][0], ranges[0][1], ranges[0][2]; stride == 1 && 0 <= first && first <= last && last < g.Size() {
			return g.slice(first, last+1), nil
		}
	}
	return g.byRanges(ranges, g.Incl)
}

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

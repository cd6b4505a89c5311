//go:build cgo && linux

package main

import (
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/group"
)

var groups = newTable[*comm.Group]("group", MPI_GROUP_NULL, "MPI_GROUP_NULL", errclass.Group)

func init() { groups.define(MPI_GROUP_EMPTY, &comm.Group{}) }

func groupHandle(g *comm.Group) Handle {
	switch {
	case g == nil:
		return MPI_GROUP_NULL
	case g.Size() == 0:
		return MPI_GROUP_EMPTY
	}
	return groups.add(g)
}

// GroupFree also takes MPI_GROUP_EMPTY, which any constructor may have returned.
func GroupFree(c *Call, h *Handle) error {
	if *h == MPI_GROUP_EMPTY {
		*h = MPI_GROUP_NULL
	} else if groups.get(c, *h) != nil {
		groups.free(h)
	}
	return c.refusal
}

func GroupCompare(a, b *comm.Group) (int, error) {
	similarity, err := a.Compare(b)
	return int(similarity), err
}

func GroupTranslateRanks(a *comm.Group, ranks []int, b *comm.Group) ([]int, error) {
	return a.TranslateRanks(ranks, b)
}

func GroupRank(g *comm.Group) int { return g.Rank() }
func GroupSize(g *comm.Group) int { return g.Size() }

func GroupUnion(a, b *comm.Group) (*comm.Group, error) {
	return a.Combine("Union", (*group.Group).Union, b)
}
func GroupIntersection(a, b *comm.Group) (*comm.Group, error) {
	return a.Combine("Intersection", (*group.Group).Intersection, b)
}
func GroupDifference(a, b *comm.Group) (*comm.Group, error) {
	return a.Combine("Difference", (*group.Group).Difference, b)
}

func GroupIncl(g *comm.Group, ranks []int) (*comm.Group, error) {
	return comm.Subgroup(g, "Incl", (*group.Group).Incl, ranks)
}
func GroupExcl(g *comm.Group, ranks []int) (*comm.Group, error) {
	return comm.Subgroup(g, "Excl", (*group.Group).Excl, ranks)
}

func GroupRangeIncl(g *comm.Group, ranges [][3]int) (*comm.Group, error) {
	return comm.Subgroup(g, "RangeIncl", (*group.Group).RangeIncl, ranges)
}
func GroupRangeExcl(g *comm.Group, ranges [][3]int) (*comm.Group, error) {
	return comm.Subgroup(g, "RangeExcl", (*group.Group).RangeExcl, ranges)
}

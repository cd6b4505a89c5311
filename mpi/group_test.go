package mpi_test

import (
	"math"
	"testing"

	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

func TestGroupOperationsKeepTheStandardsOrder(t *testing.T) {
	mpitest.Run(t, 8, func(t *testing.T, world *mpi.Comm) {
		all, a, b := must.Get(world.Group())(t), subgroup(t, world, 5, 1, 3, 0), subgroup(t, world, 0, 7, 5, 2)
		members := func(g *mpi.Group, err error) []int {
			must.Do(t, err)
			return must.Get(g.TranslateRanks([]int{0, 1, 2, 3, 4, 5, 6, 7}[:g.Size()], all))(t)
		}
		wantSame(t, "Union", members(a.Union(b)), []int{5, 1, 3, 0, 7, 2})
		wantSame(t, "Union with nothing", members(new(mpi.Group).Union(b)), []int{0, 7, 5, 2})
		wantSame(t, "Intersection", members(a.Intersection(b)), []int{5, 0})
		wantSame(t, "Difference", members(b.Difference(a)), []int{7, 2})
		wantSame(t, "Excl", members(a.Excl(3, 1)), []int{5, 3})
		wantSame(t, "RangeIncl", members(all.RangeIncl([3]int{7, 2, -2}, [3]int{0, 8, 6}, [3]int{1, 1, -9})), []int{7, 5, 3, 0, 6, 1})
		wantSame(t, "RangeExcl", members(all.RangeExcl([3]int{0, 7, 3}, [3]int{1, math.MaxInt, math.MaxInt})), []int{2, 4, 5, 7})
		wantSame(t, "TranslateRanks", must.Get(a.TranslateRanks([]int{0, 1, mpi.ProcNull, 0}, b))(t), []int{2, mpi.Undefined, mpi.ProcNull, 2})
		wantSame(t, "Rank", a.Rank(), []int{3, 1, mpi.Undefined, 2, mpi.Undefined, 0, mpi.Undefined, mpi.Undefined}[world.Rank()])
		for other, want := range map[*mpi.Group]mpi.Similarity{
			subgroup(t, world, 5, 1, 3, 0): mpi.Ident, subgroup(t, world, 0, 1, 3, 5): mpi.Similar, b: mpi.Unequal, all: mpi.Unequal,
		} {
			wantSame(t, "Compare", must.Get(a.Compare(other))(t), want)
		}
		wantSame(t, "Compare when empty", must.Get(must.Get(a.Difference(a))(t).Compare(new(mpi.Group)))(t), mpi.Ident)
	})
}

func TestBadRanksAndRangesOfAGroupAreRefused(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		g := must.Get(world.Group())(t)
		must.Fail(t, must.Err(g.Incl(0, 3)), mpi.ErrRank, "Incl", "no rank 3")
		must.Fail(t, must.Err(g.Excl(1, 1)), mpi.ErrRank, "twice")
		must.Fail(t, must.Err(g.TranslateRanks([]int{-1}, g)), mpi.ErrRank)
		must.Fail(t, must.Err(g.RangeIncl([3]int{0, 2, 0})), mpi.ErrArg, "stride")
		must.Fail(t, must.Err(g.RangeIncl([3]int{2, 0, 1})), mpi.ErrArg, "stride")
		must.Fail(t, must.Err(g.RangeIncl([3]int{0, 2, 1}, [3]int{1, 1, 1})), mpi.ErrRank, "twice")
		must.Fail(t, must.Err(g.RangeExcl([3]int{0, math.MaxInt, 1})), mpi.ErrRank, "no rank 3")
		must.Fail(t, must.Err(g.RangeExcl([3]int{2, math.MinInt, -1})), mpi.ErrRank, "no rank -1")
	})
}

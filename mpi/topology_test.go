package mpi_test

import (
	"math"
	"reflect"
	"slices"
	"testing"

	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
)

func wantSame[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// wantMembers checks which ranks of world make up c, and in which order, by passing their names round a ring.
func wantMembers(t *testing.T, world, c *mpi.Comm, want ...int) {
	t.Helper()
	if c.Size() != len(want) || c.Rank() != slices.Index(want, world.Rank()) {
		t.Fatalf("got rank %d of %d, want the members %v", c.Rank(), c.Size(), want)
	}
	next, previous, got := (c.Rank()+1)%c.Size(), (c.Rank()+c.Size()-1)%c.Size(), []int{-1}
	must.Get(mpi.Sendrecv(c, []int{world.Rank()}, next, 0, got, previous, 0))(t)
	wantSame(t, "the previous member", got[0], want[previous])
}

func TestGridIsRowMajorAndLeavesSpareRanksOut(t *testing.T) {
	everywhere(t, 7, func(t *testing.T, world *mpi.Comm) {
		dims, periods, rank := []int{2, 3}, []bool{false, true}, world.Rank()
		grid := must.Get(world.CartCreate(dims, periods, true))(t)
		mapped := must.Get(world.CartMap(dims, periods))(t)
		if rank == 6 {
			wantSame(t, "the spare rank", []any{grid, mapped}, []any{(*mpi.Comm)(nil), mpi.Undefined})
			return
		}
		dims[0] = 99
		grid = must.Get(grid.Dup())(t)
		wantMembers(t, world, grid, 0, 1, 2, 3, 4, 5)
		wantSame(t, "mapped rank", mapped, rank)
		wantSame(t, "topology", must.Get(grid.Topology())(t), mpi.Cartesian)
		row, column := rank/3, rank%3
		gotDims, gotPeriods, coords, err := grid.CartGet()
		must.Do(t, err)
		wantSame(t, "CartGet", []any{gotDims, gotPeriods, coords}, []any{[]int{2, 3}, periods, []int{row, column}})
		wantSame(t, "CartCoords", must.Get(grid.CartCoords(5))(t), []int{1, 2})
		wantSame(t, "wrapped CartRank", must.Get(grid.CartRank([]int{1, -1}))(t), 5)

		shift := func(dim, disp int) []int {
			source, dest, err := grid.CartShift(dim, disp)
			must.Do(t, err)
			return []int{source, dest}
		}
		wantSame(t, "shift down", shift(0, 1), [][]int{{mpi.ProcNull, rank + 3}, {rank - 3, mpi.ProcNull}}[row])
		wantSame(t, "shift left", shift(1, -4), []int{row*3 + (column+1)%3, row*3 + (column+2)%3})
		wantSame(t, "no shift", shift(0, 0), []int{rank, rank})
		wantSame(t, "the longest shift", shift(0, math.MinInt), []int{mpi.ProcNull, mpi.ProcNull})

		wantMembers(t, world, must.Get(grid.CartSub([]bool{false, true}))(t), row*3, row*3+1, row*3+2)
		wantMembers(t, world, must.Get(grid.CartSub([]bool{true, false}))(t), column, column+3)
		point := must.Get(grid.CartSub([]bool{false, false}))(t)
		wantMembers(t, world, point, rank)
		wantSame(t, "rank in no dimensions", must.Get(point.CartRank(nil))(t), 0)
	})
}

func TestBadTopologiesFailOnEveryRank(t *testing.T) {
	everywhere(t, 4, func(t *testing.T, world *mpi.Comm) {
		cart := func(dims ...int) error { return must.Err(world.CartCreate(dims, make([]bool, len(dims)), false)) }
		must.Fail(t, cart(3, 2), mpi.ErrArg, "[3 2]", "4 ranks")
		must.Fail(t, cart(1<<32, 1<<32), mpi.ErrArg)
		must.Fail(t, cart(2, min(world.Rank(), 1)), mpi.ErrDims)
		must.Fail(t, cart(1+world.Rank()%2, 2), mpi.ErrNotSame, "CartCreate")
		must.Fail(t, must.Err(world.CartCreate([]int{4}, nil, false)), mpi.ErrDims, "0 periods")
		must.Fail(t, must.Err(world.GraphCreate([]int{1, 2}, []int{1, 2}, false)), mpi.ErrArg, "node 2")
		must.Fail(t, must.Err(world.GraphCreate([]int{1, 3}, []int{1, 0}, false)), mpi.ErrArg, "3 edges")
		must.Fail(t, must.Err(world.DistGraphCreateAdjacent(mpi.Neighbors{Sources: []int{world.Rank() + 1}}, nil, false)), mpi.ErrRank)
		must.Fail(t, must.Err(world.DistGraphCreate([]int{0}, []int{2}, []int{1}, nil, nil, false)), mpi.ErrArg, "degrees[0]")
		must.Fail(t, must.Err(world.DistGraphCreate([]int{0}, []int{1}, []int{1}, []int{-1}, nil, false)), mpi.ErrArg, "negative")
		weights := [][]int{nil, {1}}[world.Rank()%2]
		must.Fail(t, must.Err(world.DistGraphCreate([]int{0}, []int{1}, []int{1}, weights, nil, false)), mpi.ErrNotSame, "weights")

		wantSame(t, "topology", must.Get(world.Topology())(t), mpi.NoTopology)
		must.Fail(t, must.Err(world.CartCoords(0)), mpi.ErrTopology)
		grid := must.Get(world.CartCreate([]int{4}, []bool{false}, false))(t)
		must.Fail(t, must.Err(grid.GraphNeighbors(0)), mpi.ErrTopology)
		must.Fail(t, must.Err(grid.CartCoords(4)), mpi.ErrRank)
		must.Fail(t, must.Err(grid.CartRank([]int{4})), mpi.ErrArg, "not periodic")
		must.Fail(t, must.Err(grid.CartSub(nil)), mpi.ErrDims)
		_, _, err := grid.CartShift(1, 1)
		must.Fail(t, err, mpi.ErrDims, "no dimension 1")
	})
}

func TestGraphKeepsRepeatedEdgesInOrder(t *testing.T) {
	everywhere(t, 4, func(t *testing.T, world *mpi.Comm) {
		index, edges := []int{3, 3, 5}, []int{2, 0, 2, 0, 0}
		if empty := must.Get(world.GraphCreate(nil, nil, false))(t); empty != nil {
			t.Error("a graph without nodes has a member")
		}
		graph := must.Get(world.GraphCreate(index, edges, true))(t)
		wantSame(t, "mapped rank", must.Get(world.GraphMap(index, edges))(t), graph.Rank())
		if world.Rank() == 3 {
			wantSame(t, "the spare rank", graph, nil)
			return
		}
		wantMembers(t, world, graph, 0, 1, 2)
		wantSame(t, "topology", must.Get(graph.Topology())(t), mpi.Graph)
		gotIndex, gotEdges, err := graph.GraphGet()
		must.Do(t, err)
		wantSame(t, "GraphGet", [][]int{gotIndex, gotEdges}, [][]int{index, edges})
		for rank, want := range [][]int{{2, 0, 2}, {}, {0, 0}} {
			wantSame(t, "neighbours", must.Get(graph.GraphNeighbors(rank))(t), want)
		}
	})
}

func TestDistributedGraphEdgesReachBothEnds(t *testing.T) {
	everywhere(t, 4, func(t *testing.T, world *mpi.Comm) {
		// Rank 1 gives 0→2 twice and 0→0, rank 3 gives 2→0, and nothing touches either of them.
		var sources, degrees, destinations, weights []int
		switch world.Rank() {
		case 1:
			sources, degrees, destinations, weights = []int{0, 3}, []int{3, 0}, []int{2, 0, 2}, []int{10, 11, 12}
		case 3:
			sources, degrees, destinations, weights = []int{2}, []int{1}, []int{0}, []int{30}
		}
		want := map[int]mpi.Neighbors{
			0: {Sources: []int{0, 2}, SourceWeights: []int{11, 30}, Destinations: []int{2, 0, 2}, DestinationWeights: []int{10, 11, 12}},
			1: {SourceWeights: []int{}, DestinationWeights: []int{}},
			2: {Sources: []int{0, 0}, SourceWeights: []int{10, 12}, Destinations: []int{0}, DestinationWeights: []int{30}},
			3: {SourceWeights: []int{}, DestinationWeights: []int{}},
		}[world.Rank()]
		check := func(graph *mpi.Comm, err error) {
			must.Do(t, err)
			wantMembers(t, world, graph, 0, 1, 2, 3)
			wantSame(t, "topology", must.Get(graph.Topology())(t), mpi.DistGraph)
			wantSame(t, "neighbours", must.Get(graph.DistGraphNeighbors())(t), want)
		}
		check(world.DistGraphCreate(sources, degrees, destinations, weights, nil, false))
		check(world.DistGraphCreateAdjacent(want, nil, false))
		want.SourceWeights, want.DestinationWeights = nil, nil
		check(world.DistGraphCreate(sources, degrees, destinations, nil, nil, false))
		check(world.DistGraphCreateAdjacent(want, nil, false))
	})
}

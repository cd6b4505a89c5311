package topo

import (
	"slices"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/request"
)

// A Grid is a Cartesian topology. Ranks are in row-major order: the last coordinate changes fastest.
type Grid struct {
	Dims    []int
	Periods []bool
}

// NewGrid returns a grid of at most size ranks. With no dimensions it has one.
func NewGrid(dims []int, periods []bool, size int) (*Grid, error) {
	if len(periods) != len(dims) {
		return nil, errclass.New(errclass.Dims, "there are %d dimensions but %d periods", len(dims), len(periods))
	}
	cells := 1
	for i, n := range dims {
		if n < 1 {
			return nil, errclass.New(errclass.Dims, "dimension %d has length %d", i, n)
		}
		if n > size/cells {
			return nil, errclass.New(errclass.Arg, "the grid %v needs more than the communicator's %d ranks", dims, size)
		}
		cells *= n
	}
	return &Grid{slices.Clone(dims), slices.Clone(periods)}, nil
}

// Size returns the number of ranks.
func (g *Grid) Size() int { return product(g.Dims) }

func product(factors []int) int {
	p := 1
	for _, n := range factors {
		p *= n
	}
	return p
}

// Coords returns the place of a rank.
func (g *Grid) Coords(rank int) ([]int, error) {
	if err := checkRank(rank, g.Size()); err != nil {
		return nil, err
	}
	coords := make([]int, len(g.Dims))
	for i, n := range slices.Backward(g.Dims) {
		rank, coords[i] = rank/n, rank%n
	}
	return coords, nil
}

// Rank returns the rank at a place. Coordinates wrap round in periodic dimensions.
func (g *Grid) Rank(coords []int) (int, error) {
	if len(coords) != len(g.Dims) {
		return request.Undefined, errclass.New(errclass.Dims, "there are %d coordinates for %d dimensions", len(coords), len(g.Dims))
	}
	rank := 0
	for i, n := range g.Dims {
		if !g.Periods[i] && (coords[i] < 0 || coords[i] >= n) {
			return request.Undefined, errclass.New(errclass.Arg,
				"coordinate %d is outside 0 to %d, and dimension %d is not periodic", coords[i], n-1, i)
		}
		rank = rank*n + wrap(coords[i], n)
	}
	return rank, nil
}

func wrap(i, n int) int { return (i%n + n) % n }

// Shift returns the ranks that lie disp steps before and after rank along a dimension, or ProcNull off the edge.
func (g *Grid) Shift(rank, dim, disp int) (source, dest int, err error) {
	if dim < 0 || dim >= len(g.Dims) {
		return request.ProcNull, request.ProcNull,
			errclass.New(errclass.Dims, "there is no dimension %d: the grid has %d", dim, len(g.Dims))
	}
	source, dest = g.shift(rank, dim, disp)
	return source, dest, nil
}

func (g *Grid) shift(rank, dim, disp int) (source, dest int) {
	n, stride := g.Dims[dim], product(g.Dims[dim+1:])
	here := rank / stride % n
	step := func(by int) int {
		if !g.Periods[dim] && (by < -here || by >= n-here) {
			return request.ProcNull
		}
		return rank + (wrap(here+by, n)-here)*stride
	}
	if g.Periods[dim] {
		disp %= n
	}
	return step(-disp), step(disp)
}

// Neighbours gives, for each dimension, the rank before and then the rank after.
func (g *Grid) Neighbours(rank int) (sources, destinations []int) {
	ranks := make([]int, 0, 2*len(g.Dims))
	for dim := range g.Dims {
		before, after := g.shift(rank, dim, 1)
		ranks = append(ranks, before, after)
	}
	return ranks, ranks
}

// Sub returns the grid of the kept dimensions that passes through rank, and its ranks in g, in order.
func (g *Grid) Sub(rank int, keep []bool) (*Grid, []int, error) {
	if len(keep) != len(g.Dims) {
		return nil, nil, errclass.New(errclass.Dims, "there are %d flags for %d dimensions", len(keep), len(g.Dims))
	}
	sub, ranks, stride := &Grid{}, []int{0}, g.Size()
	for dim, n := range g.Dims {
		stride /= n
		first, count := rank/stride%n, 1
		if keep[dim] {
			sub.Dims, sub.Periods = append(sub.Dims, n), append(sub.Periods, g.Periods[dim])
			first, count = 0, n
		}
		longer := make([]int, 0, len(ranks)*count)
		for _, r := range ranks {
			for i := range count {
				longer = append(longer, r+(first+i)*stride)
			}
		}
		ranks = longer
	}
	return sub, ranks, nil
}

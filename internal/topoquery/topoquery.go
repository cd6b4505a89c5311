// Package topoquery answers questions about grids and graphs for both APIs. No call here communicates.
package topoquery

import (
	"cmp"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/request"
	"github.com/muster-mpi/muster/internal/topo"
)

// CartMap returns the rank that CartCreate would give the caller, or Undefined.
func CartMap(c *comm.Comm, dims []int, periods []bool) (int, error) {
	grid, err := topo.NewGrid(dims, periods, c.Size())
	if err := cmp.Or(c.CheckIntra(), err); err != nil {
		return request.Undefined, c.Wrap("CartMap", err)
	}
	return mappedRank(c, grid.Size()), nil
}

// CartCoords returns the place of a rank in the grid.
func CartCoords(c *comm.Comm, op string, rank int) ([]int, error) {
	grid, err := c.Grid(op)
	if err != nil {
		return nil, err
	}
	coords, err := grid.Coords(rank)
	return coords, c.Wrap(op, err)
}

// CartRank returns the rank at a place in the grid.
func CartRank(c *comm.Comm, coords []int) (int, error) {
	const op = "CartRank"
	grid, err := c.Grid(op)
	if err != nil {
		return request.Undefined, err
	}
	rank, err := grid.Rank(coords)
	return rank, c.Wrap(op, err)
}

// CartShift returns the ranks disp steps before and after the caller along a dimension, or ProcNull off the edge.
func CartShift(c *comm.Comm, dim, disp int) (source, dest int, err error) {
	const op = "CartShift"
	grid, err := c.Grid(op)
	if err != nil {
		return request.ProcNull, request.ProcNull, err
	}
	source, dest, err = grid.Shift(c.Rank(), dim, disp)
	return source, dest, c.Wrap(op, err)
}

// GraphMap returns the rank that GraphCreate would give the caller, or Undefined.
func GraphMap(c *comm.Comm, index, edges []int) (int, error) {
	graph, err := topo.NewGraph(index, edges, c.Size())
	if err := cmp.Or(c.CheckIntra(), err); err != nil {
		return request.Undefined, c.Wrap("GraphMap", err)
	}
	return mappedRank(c, graph.Size()), nil
}

// GraphNeighbors returns a copy of the edges of a rank in the graph.
func GraphNeighbors(c *comm.Comm, rank int) ([]int, error) {
	const op = "GraphNeighbors"
	graph, err := c.Graph(op)
	if err != nil {
		return nil, err
	}
	ranks, err := graph.NeighboursOf(rank)
	return ranks, c.Wrap(op, err)
}

// mappedRank returns the caller's rank in a topology of size ranks. Ranks are never reordered.
func mappedRank(c *comm.Comm, size int) int {
	if c.Rank() >= size {
		return request.Undefined
	}
	return c.Rank()
}

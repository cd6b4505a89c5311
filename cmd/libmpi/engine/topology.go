//go:build cgo && linux

package main

import (
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/info"
	"github.com/muster-mpi/muster/internal/raw"
	"github.com/muster-mpi/muster/internal/topo"
	"github.com/muster-mpi/muster/internal/topoquery"
)

// The unnamed flags below allow ranks to be reordered, which they never are.

func TopoTest(on *comm.Comm) (int, error) {
	kind, err := on.Topology()
	return int(kind), err
}

func DimsCreate(c *Call, size, n int, lengths Ints) error {
	if n < 0 {
		return errclass.New(errclass.Dims, "the number of dimensions is %d", n)
	}
	dims := c.ints(lengths, n)
	if c.refuse(topo.FillDims(size, dims)); c.refusal == nil {
		lengths.putAll(dims, n)
	}
	return c.refusal
}

func CartCreate(on *comm.Comm, dims []int, periods []bool, _ bool) (*comm.Comm, error) {
	return on.CartCreate(dims, periods)
}

func CartMap(on *comm.Comm, dims []int, periods []bool) (int, error) {
	return topoquery.CartMap(on, dims, periods)
}
func CartCoords(c *Call, on *comm.Comm, rank int) ([]int, error) {
	return topoquery.CartCoords(on, c.name, rank)
}
func CartShift(on *comm.Comm, dim, disp int) (int, int, error) {
	return topoquery.CartShift(on, dim, disp)
}

func CartdimGet(c *Call, on *comm.Comm) (int, error) {
	grid, err := on.Grid(c.name)
	if err != nil {
		return 0, err
	}
	return len(grid.Dims), nil
}

func CartGet(c *Call, on *comm.Comm) (dims, periods, coords []int, err error) {
	grid, err := on.Grid(c.name)
	if err != nil {
		return nil, nil, nil, err
	}
	coords, err = grid.Coords(on.Rank())
	return grid.Dims, mapped(grid.Periods, raw.Bit[int]), coords, err
}

// byDimension reads an array that has an element for each dimension of the grid.
func (c *Call) byDimension(on *comm.Comm, s Ints) []int {
	n, err := CartdimGet(c, on)
	c.refuse(err)
	return c.ints(s, n)
}

func CartRank(c *Call, on *comm.Comm, coords Ints) (int, error) {
	place := c.byDimension(on, coords)
	if c.refusal != nil {
		return MPI_UNDEFINED, c.refusal
	}
	return topoquery.CartRank(on, place)
}

func CartSub(c *Call, on *comm.Comm, remain Ints) (*comm.Comm, error) {
	keep := mapped(c.byDimension(on, remain), isTrue)
	if c.refusal != nil {
		return nil, c.refusal
	}
	return on.CartSub(keep)
}

func (c *Call) edges(index []int, edges Ints) []int {
	if len(index) == 0 {
		return nil
	}
	return c.ints(edges, index[len(index)-1])
}

func GraphCreate(c *Call, on *comm.Comm, index []int, edges Ints, _ bool) (*comm.Comm, error) {
	list := c.edges(index, edges)
	if c.refusal != nil {
		return nil, c.refusal
	}
	return on.GraphCreate(index, list)
}

func GraphMap(c *Call, on *comm.Comm, index []int, edges Ints) (int, error) {
	rank, err := topoquery.GraphMap(on, index, c.edges(index, edges))
	c.refuse(err)
	return rank, c.refusal
}

func GraphGet(c *Call, on *comm.Comm) (index, edges []int, err error) {
	graph, err := on.Graph(c.name)
	if err != nil {
		return nil, nil, err
	}
	return graph.Index, graph.Edges, nil
}

func GraphdimsGet(c *Call, on *comm.Comm) (int, int, error) {
	index, edges, err := GraphGet(c, on)
	return len(index), len(edges), err
}

func GraphNeighbors(on *comm.Comm, rank int) ([]int, error) {
	return topoquery.GraphNeighbors(on, rank)
}

func GraphNeighborsCount(on *comm.Comm, rank int) (int, error) {
	neighbours, err := topoquery.GraphNeighbors(on, rank)
	return len(neighbours), err
}

// weights returns nil only for MPI_UNWEIGHTED.
func (c *Call) weights(s Ints, n int) []int {
	if s.base == MPI_UNWEIGHTED {
		return nil
	}
	return append([]int{}, c.ints(s, n)...)
}

func DistGraphCreate(c *Call, on *comm.Comm, sources, degrees []int, destinations, weights Ints, hints info.Info, _ bool) (*comm.Comm, error) {
	edges := 0
	for _, degree := range degrees {
		edges += max(degree, 0)
	}
	ends, costs := c.ints(destinations, edges), c.weights(weights, edges)
	if c.refusal != nil {
		return nil, c.refusal
	}
	return on.DistGraphCreate(sources, degrees, ends, costs, hints)
}

func DistGraphCreateAdjacent(c *Call, on *comm.Comm, sources []int, sourceWeights Ints, destinations []int, destinationWeights Ints, hints info.Info, _ bool) (*comm.Comm, error) {
	own := &topo.Adjacency{
		Sources: sources, SourceWeights: c.weights(sourceWeights, len(sources)),
		Destinations: destinations, DestinationWeights: c.weights(destinationWeights, len(destinations)),
	}
	if c.refusal != nil {
		return nil, c.refusal
	}
	return on.DistGraphCreateAdjacent(own, hints)
}

func DistGraphNeighborsCount(c *Call, on *comm.Comm) (in, out int, weighted bool, err error) {
	own, err := on.Adjacency(c.name)
	if err != nil {
		return 0, 0, false, err
	}
	return len(own.Sources), len(own.Destinations), own.Weighted(), nil
}

func DistGraphNeighbors(c *Call, on *comm.Comm, in int, sources, sourceWeights Ints, out int, destinations, destinationWeights Ints) error {
	own, err := on.Adjacency(c.name)
	if err != nil {
		return err
	}
	put := func(to Ints, room int, values []int) {
		if to.base != MPI_UNWEIGHTED && c.requireArray(int(to.base), min(room, len(values)), to.name) {
			to.putAll(values, room)
		}
	}
	put(sources, in, own.Sources)
	put(sourceWeights, in, own.SourceWeights)
	put(destinations, out, own.Destinations)
	put(destinationWeights, out, own.DestinationWeights)
	return c.refusal
}

package mpi

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/info"
	"github.com/muster-mpi/muster/internal/topo"
	"github.com/muster-mpi/muster/internal/topoquery"
	"github.com/muster-mpi/muster/internal/trace"
)

// A Topology is a kind of arrangement of a communicator's ranks.
type Topology int

// The topologies. The values are those of the standard ABI.
const (
	NoTopology = Topology(comm.NoTopology) // the ranks are only numbered
	Cartesian  = Topology(comm.Cartesian)  // a grid, from CartCreate or CartSub
	Graph      = Topology(comm.Graph)      // a graph that every rank knows whole, from GraphCreate
	DistGraph  = Topology(comm.DistGraph)  // a graph of which a rank knows its own edges, from the DistGraphCreate calls
)

// String returns the constant's name.
func (t Topology) String() string {
	names := map[Topology]string{NoTopology: "NoTopology", Cartesian: "Cartesian", Graph: "Graph", DistGraph: "DistGraph"}
	return cmp.Or(names[t], fmt.Sprintf("Topology(%d)", t))
}

// Topology returns the kind of the communicator's topology.
func (c *Comm) Topology() (Topology, error) {
	kind, err := c.inner().Topology()
	return Topology(kind), err
}

// DimsCreate replaces the zeros in dims so that the grid has size ranks. The new lengths descend, and the longest
// and the shortest are as close as they can be.
func DimsCreate(size int, dims []int) error {
	return errclass.In("DimsCreate", topo.FillDims(size, dims))
}

// CartCreate returns a grid of c's first ranks, or nil for those left over. Every rank of c calls it with the same
// arguments. The last coordinate changes fastest, and a periodic dimension wraps round.
//
// reorder allows the ranks to be renumbered, so use the new communicator's. At present they never are.
func (c *Comm) CartCreate(dims []int, periods []bool, reorder bool) (*Comm, error) {
	if trace.On() {
		defer trace.Begin("CartCreate", c).End()
	}
	return publicComm(c.inner().CartCreate(dims, periods))
}

// CartMap returns the rank that [Comm.CartCreate] would give the caller, or Undefined.
func (c *Comm) CartMap(dims []int, periods []bool) (int, error) {
	return topoquery.CartMap(c.inner(), dims, periods)
}

// CartGet returns the shape of the grid and the caller's place in it.
func (c *Comm) CartGet() (dims []int, periods []bool, coords []int, err error) {
	const op = "CartGet"
	grid, err := c.inner().Grid(op)
	if err != nil {
		return nil, nil, nil, err
	}
	coords, err = topoquery.CartCoords(c.inner(), op, c.Rank())
	return slices.Clone(grid.Dims), slices.Clone(grid.Periods), coords, err
}

// CartCoords returns the place of a rank in the grid.
func (c *Comm) CartCoords(rank int) ([]int, error) {
	return topoquery.CartCoords(c.inner(), "CartCoords", rank)
}

// CartRank returns the rank at a place in the grid. Coordinates wrap round in periodic dimensions.
func (c *Comm) CartRank(coords []int) (int, error) { return topoquery.CartRank(c.inner(), coords) }

// CartShift returns the ranks that lie disp steps before and after the caller along a dimension, ready for a
// [Sendrecv]. Off the edge of a dimension that is not periodic they are ProcNull.
func (c *Comm) CartShift(dim, disp int) (source, dest int, err error) {
	return topoquery.CartShift(c.inner(), dim, disp)
}

// CartSub cuts the grid into grids of the kept dimensions, such as its rows, and returns the caller's. Every rank
// calls it.
func (c *Comm) CartSub(keep []bool) (*Comm, error) {
	if trace.On() {
		defer trace.Begin("CartSub", c).End()
	}
	return publicComm(c.inner().CartSub(keep))
}

// GraphCreate returns a graph of c's first len(index) ranks, or nil for those left over. Every rank of c gives the
// whole graph: the neighbours of rank i are edges[index[i-1]:index[i]]. reorder is as in [Comm.CartCreate].
func (c *Comm) GraphCreate(index, edges []int, reorder bool) (*Comm, error) {
	if trace.On() {
		defer trace.Begin("GraphCreate", c).End()
	}
	return publicComm(c.inner().GraphCreate(index, edges))
}

// GraphMap returns the rank that [Comm.GraphCreate] would give the caller, or Undefined.
func (c *Comm) GraphMap(index, edges []int) (int, error) {
	return topoquery.GraphMap(c.inner(), index, edges)
}

// GraphGet returns the graph as it was given to [Comm.GraphCreate].
func (c *Comm) GraphGet() (index, edges []int, err error) {
	graph, err := c.inner().Graph("GraphGet")
	if err != nil {
		return nil, nil, err
	}
	return slices.Clone(graph.Index), slices.Clone(graph.Edges), nil
}

// GraphNeighbors returns the neighbours of any rank of the graph.
func (c *Comm) GraphNeighbors(rank int) ([]int, error) {
	return topoquery.GraphNeighbors(c.inner(), rank)
}

// Neighbors are the edges of one rank in a distributed graph. The weights are nil if the graph has none.
type Neighbors struct {
	Sources            []int // the ranks that this one receives from
	SourceWeights      []int // one for each source
	Destinations       []int // the ranks that this one sends to
	DestinationWeights []int // one for each destination
}

// DistGraphCreateAdjacent returns a distributed graph for which every rank of c gives its own edges, so that each
// edge is given at both its ends. reorder is as in [Comm.CartCreate].
func (c *Comm) DistGraphCreateAdjacent(own Neighbors, hints Info, reorder bool) (*Comm, error) {
	if trace.On() {
		defer trace.Begin("DistGraphCreateAdjacent", c).End()
	}
	return publicComm(c.inner().DistGraphCreateAdjacent((*topo.Adjacency)(&own), info.Info(hints)))
}

// DistGraphCreate returns a distributed graph for which any rank may give any edge: from each sources[i] to the next
// degrees[i] of the destinations. Every rank of c calls it. weights has one for each destination, or is nil on all
// ranks. reorder is as in [Comm.CartCreate].
func (c *Comm) DistGraphCreate(sources, degrees, destinations, weights []int, hints Info, reorder bool) (_ *Comm, err error) {
	if trace.On() {
		defer trace.Begin("DistGraphCreate", c).End()
	}
	defer c.inner().Watch().Stop(&err)
	return publicComm(c.inner().DistGraphCreate(sources, degrees, destinations, weights, info.Info(hints)))
}

// DistGraphNeighbors returns the caller's edges, in the order that neighbourhood collectives use.
func (c *Comm) DistGraphNeighbors() (Neighbors, error) {
	own, err := c.inner().Adjacency("DistGraphNeighbors")
	if err != nil {
		return Neighbors{}, err
	}
	return Neighbors(*own.Clone()), nil
}

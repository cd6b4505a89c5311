package comm

import (
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/group"
	"github.com/muster-mpi/muster/internal/info"
	"github.com/muster-mpi/muster/internal/request"
	"github.com/muster-mpi/muster/internal/topo"
)

// neighbours returns the caller's, in the standard's order and with ProcNull off a grid's edge. It needs no lock,
// and the caller must not change them.
func (c *Comm) neighbours() (sources, destinations []int, err error) {
	if c.topology == nil {
		return nil, nil, errclass.New(errclass.Topology, "the communicator has no topology")
	}
	sources, destinations = c.topology.Neighbours(c.ranks.Rank)
	return sources, destinations, nil
}

func (c *Comm) isCartesian() bool {
	_, ok := c.topology.(*topo.Grid)
	return ok
}

// A Topology is a kind of topology, numbered as in the standard ABI.
type Topology int

// The kinds.
const (
	NoTopology Topology = request.Undefined
	Cartesian  Topology = 211
	Graph      Topology = 212
	DistGraph  Topology = 213
)

// Topology returns the kind of the communicator's topology.
func (c *Comm) Topology() (Topology, error) {
	if err := c.Check(); err != nil {
		return NoTopology, c.Wrap("Topology", err)
	}
	switch c.topology.(type) {
	case *topo.Grid:
		return Cartesian, nil
	case *topo.Graph:
		return Graph, nil
	case *topo.Adjacency:
		return DistGraph, nil
	}
	return NoTopology, nil
}

// topologyOf returns c's topology if that is a T, which the caller must not change.
func topologyOf[T topo.Topology](c *Comm, op, kind string) (t T, err error) {
	if err := c.Check(); err != nil {
		return t, c.Wrap(op, err)
	}
	t, ok := c.topology.(T)
	if !ok {
		return t, c.Wrap(op, errclass.New(errclass.Topology, "the communicator has no %s topology", kind))
	}
	return t, nil
}

// Grid returns the Cartesian topology, which the caller must not change.
func (c *Comm) Grid(op string) (*topo.Grid, error) { return topologyOf[*topo.Grid](c, op, "Cartesian") }

// Graph returns the graph topology, which the caller must not change.
func (c *Comm) Graph(op string) (*topo.Graph, error) { return topologyOf[*topo.Graph](c, op, "graph") }

// Adjacency returns the caller's part of the distributed graph topology, which it must not change.
func (c *Comm) Adjacency(op string) (*topo.Adjacency, error) {
	return topologyOf[*topo.Adjacency](c, op, "distributed graph")
}

// withTopology returns nil if the caller is not a member.
func (c *Comm) withTopology(context uint64, members *group.Group, t topo.Topology, hints info.Info) *Comm {
	made := c.session.newIntra(context, members)
	if made != nil {
		made.topology, made.hints = t, hints
	}
	return made
}

// CartCreate returns a grid of the first ranks, or nil for those that are left over.
func (c *Comm) CartCreate(dims []int, periods []bool) (*Comm, error) {
	const op = "CartCreate"
	if err := c.CheckIntra(); err != nil {
		return nil, c.Wrap(op, err)
	}
	grid, problem := topo.NewGrid(dims, periods, c.Size())
	context, err := c.agreeOnContext(op, problem, dims, periods)
	if err != nil {
		return nil, c.Wrap(op, err)
	}
	return c.withTopology(context, c.ranks.Local.First(grid.Size()), grid, nil), nil
}

// CartSub returns the grid of the kept dimensions that passes through the caller.
func (c *Comm) CartSub(keep []bool) (*Comm, error) {
	const op = "CartSub"
	grid, err := c.Grid(op)
	if err != nil {
		return nil, err
	}
	sub, ranks, problem := grid.Sub(c.ranks.Rank, keep)
	context, err := c.agreeOnContext(op, problem, keep)
	if err != nil {
		return nil, c.Wrap(op, err)
	}
	return c.withTopology(context, c.ranks.Local.Pick(ranks), sub, nil), nil
}

// GraphCreate returns a graph of the first ranks, or nil for those that are left over.
func (c *Comm) GraphCreate(index, edges []int) (*Comm, error) {
	const op = "GraphCreate"
	if err := c.CheckIntra(); err != nil {
		return nil, c.Wrap(op, err)
	}
	graph, problem := topo.NewGraph(index, edges, c.Size())
	context, err := c.agreeOnContext(op, problem, index, edges)
	if err != nil {
		return nil, c.Wrap(op, err)
	}
	return c.withTopology(context, c.ranks.Local.First(graph.Size()), graph, nil), nil
}

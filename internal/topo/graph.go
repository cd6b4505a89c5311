package topo

import (
	"slices"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/request"
)

// A Graph is a topology that every rank knows whole. The neighbours of node i are Edges[Index[i-1]:Index[i]].
type Graph struct{ Index, Edges []int }

// NewGraph returns a graph of at most size nodes.
func NewGraph(index, edges []int, size int) (*Graph, error) {
	if len(index) > size {
		return nil, errclass.New(errclass.Arg, "the graph has %d nodes, and the communicator only %d ranks", len(index), size)
	}
	total := 0
	for node, end := range index {
		if end < total {
			return nil, errclass.New(errclass.Arg, "index[%d] is %d, but a running total of edges cannot fall below %d", node, end, total)
		}
		total = end
	}
	if total != len(edges) {
		return nil, errclass.New(errclass.Arg, "the index counts %d edges, but there are %d", total, len(edges))
	}
	for i, node := range edges {
		if node < 0 || node >= len(index) {
			return nil, errclass.New(errclass.Arg, "edge %d leads to node %d, but the nodes are 0 to %d", i, node, len(index)-1)
		}
	}
	return &Graph{slices.Clone(index), slices.Clone(edges)}, nil
}

// Size returns the number of nodes.
func (g *Graph) Size() int { return len(g.Index) }

// Neighbours gives the node's edges for both directions.
func (g *Graph) Neighbours(rank int) (sources, destinations []int) {
	start := 0
	if rank > 0 {
		start = g.Index[rank-1]
	}
	ranks := g.Edges[start:g.Index[rank]]
	return ranks, ranks
}

// An Adjacency is one rank's part of a distributed graph. The weights are nil if the graph has none.
type Adjacency struct {
	Sources, SourceWeights           []int
	Destinations, DestinationWeights []int
}

// Weighted reports whether the graph has weights.
func (a *Adjacency) Weighted() bool { return a.SourceWeights != nil || a.DestinationWeights != nil }

// Neighbours gives the sources and destinations.
func (a *Adjacency) Neighbours(int) (sources, destinations []int) { return a.Sources, a.Destinations }

// Clone returns a copy that shares no memory.
func (a *Adjacency) Clone() *Adjacency {
	return &Adjacency{
		slices.Clone(a.Sources), slices.Clone(a.SourceWeights),
		slices.Clone(a.Destinations), slices.Clone(a.DestinationWeights),
	}
}

// Check refuses an adjacency that does not fit a communicator of size ranks. A neighbour may be ProcNull.
func (a *Adjacency) Check(size int) error {
	for _, rank := range slices.Concat(a.Sources, a.Destinations) {
		if err := checkRank(rank, size); err != nil && rank != request.ProcNull {
			return err
		}
	}
	if !a.Weighted() {
		return nil
	}
	if err := checkWeights(a.SourceWeights, len(a.Sources)); err != nil {
		return err
	}
	return checkWeights(a.DestinationWeights, len(a.Destinations))
}

// An Edge is a directed edge of a distributed graph.
type Edge struct{ Source, Destination, Weight int }

// Edges lists the edges from each sources[i] to the next degrees[i] destinations. Weights may be nil.
func Edges(sources, degrees, destinations, weights []int, size int) ([]Edge, error) {
	if len(degrees) != len(sources) {
		return nil, errclass.New(errclass.Arg, "there are %d sources but %d degrees", len(sources), len(degrees))
	}
	for _, rank := range slices.Concat(sources, destinations) {
		if err := checkRank(rank, size); err != nil {
			return nil, err
		}
	}
	if weights == nil {
		weights = make([]int, len(destinations))
	} else if err := checkWeights(weights, len(destinations)); err != nil {
		return nil, err
	}
	edges := make([]Edge, 0, len(destinations))
	for i, degree := range degrees {
		if left := len(destinations) - len(edges); degree < 0 || degree > left {
			return nil, errclass.New(errclass.Arg, "degrees[%d] is %d, with %d destinations left", i, degree, left)
		}
		for range degree {
			edges = append(edges, Edge{sources[i], destinations[len(edges)], weights[len(edges)]})
		}
	}
	if len(edges) != len(destinations) {
		return nil, errclass.New(errclass.Arg, "the degrees add up to %d, but there are %d destinations", len(edges), len(destinations))
	}
	return edges, nil
}

// AdjacencyOf returns the part of the edges that touches rank, in their order.
func AdjacencyOf(rank int, edges []Edge, weighted bool) *Adjacency {
	a := &Adjacency{SourceWeights: []int{}, DestinationWeights: []int{}}
	for _, e := range edges {
		if e.Destination == rank {
			a.Sources, a.SourceWeights = append(a.Sources, e.Source), append(a.SourceWeights, e.Weight)
		}
		if e.Source == rank {
			a.Destinations, a.DestinationWeights = append(a.Destinations, e.Destination), append(a.DestinationWeights, e.Weight)
		}
	}
	if !weighted {
		a.SourceWeights, a.DestinationWeights = nil, nil
	}
	return a
}

func checkRank(rank, size int) error {
	if rank < 0 || rank >= size {
		return errclass.New(errclass.Rank, "there is no rank %d: the ranks are 0 to %d", rank, size-1)
	}
	return nil
}

func checkWeights(weights []int, edges int) error {
	if len(weights) != edges {
		return errclass.New(errclass.Arg, "there are %d weights for %d edges", len(weights), edges)
	}
	if i := slices.IndexFunc(weights, func(w int) bool { return w < 0 }); i >= 0 {
		return errclass.New(errclass.Arg, "weight %d is negative", weights[i])
	}
	return nil
}

// NeighboursOf is Neighbours for a rank that has not been checked. It returns a copy.
func (g *Graph) NeighboursOf(rank int) ([]int, error) {
	if err := checkRank(rank, g.Size()); err != nil {
		return nil, err
	}
	ranks, _ := g.Neighbours(rank)
	return slices.Clone(ranks), nil
}

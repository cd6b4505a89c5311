package comm

import (
	"cmp"
	"maps"
	"slices"
	"unsafe"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/info"
	"github.com/muster-mpi/muster/internal/raw"
	"github.com/muster-mpi/muster/internal/reduce"
	"github.com/muster-mpi/muster/internal/request"
	"github.com/muster-mpi/muster/internal/topo"
)

// DistGraphCreateAdjacent returns a distributed graph for which each rank gives its own edges. It keeps a copy.
func (c *Comm) DistGraphCreateAdjacent(own *topo.Adjacency, hints info.Info) (*Comm, error) {
	const op = "DistGraphCreateAdjacent"
	if err := c.CheckIntra(); err != nil {
		return nil, c.Wrap(op, err)
	}
	known, badHints := hints.ForComm()
	context, err := c.agreeOnContext(op, cmp.Or(own.Check(c.Size()), badHints))
	if err != nil {
		return nil, c.Wrap(op, err)
	}
	return c.withTopology(context, c.ranks.Local, own.Clone(), known), nil
}

// DistGraphCreate returns a distributed graph for which any rank may give any edge: from each sources[i] to the
// next degrees[i] destinations. Nil weights are none.
func (c *Comm) DistGraphCreate(sources, degrees, destinations, weights []int, hints info.Info) (*Comm, error) {
	const op = "DistGraphCreate"
	if err := c.CheckIntra(); err != nil {
		return nil, c.Wrap(op, err)
	}
	known, badHints := hints.ForComm()
	edges, problem := topo.Edges(sources, degrees, destinations, weights, c.Size())
	context, err := c.agreeOnContext(op, cmp.Or(problem, badHints))
	if err != nil {
		return nil, c.Wrap(op, err)
	}
	made := c.withTopology(context, c.ranks.Local, nil, known).inheritFrom(c)
	made.topology, err = made.exchangeEdges(op, edges, weights != nil)
	if err := made.Finish(err); err != nil {
		return nil, c.Wrap(op, err)
	}
	return made, nil
}

// exchangeEdges sends each edge to its two ends, and returns the caller's.
func (c *Comm) exchangeEdges(op string, edges []topo.Edge, weighted bool) (*topo.Adjacency, error) {
	outgoing := map[int][]topo.Edge{}
	for _, e := range edges {
		outgoing[e.Source] = append(outgoing[e.Source], e)
		if e.Destination != e.Source {
			outgoing[e.Destination] = append(outgoing[e.Destination], e)
		}
	}
	// How many will send to each rank, and then how many give edges with weights and without.
	size := c.Size()
	counts := append(make([]uint64, size, size+2), raw.Bit[uint64](weighted), raw.Bit[uint64](!weighted && len(edges) > 0))
	for rank := range outgoing {
		counts[rank] = 1
	}
	if err := c.allreduce(op, reduce.Sum, counts); err != nil {
		return nil, err
	}
	weighted = counts[size] > 0
	if weighted && counts[size+1] > 0 {
		return nil, errclass.New(errclass.NotSame, "some ranks gave weights and some did not")
	}
	hidden := c.Private()
	for rank, theirs := range outgoing {
		if err := hidden.Isend(op, datatype.FromBytes(raw.SliceBytes(theirs)), rank, 0, Standard).Free(); err != nil {
			return nil, err
		}
	}
	own, err := hidden.collectEdges(op, int(counts[c.ranks.Rank]))
	return topo.AdjacencyOf(c.ranks.Rank, own, weighted), err
}

// collectEdges puts the edges in the order of their senders, so that the result does not depend on timing.
func (c *Comm) collectEdges(op string, senders int) ([]topo.Edge, error) {
	bySender := map[int][]topo.Edge{}
	for range senders {
		m, status, _, err := c.Probe(op, Blocking|Matched, request.AnySource, 0)
		if err != nil {
			return nil, err
		}
		bySender[status.Source] = make([]topo.Edge, status.Bytes()/int(unsafe.Sizeof(topo.Edge{})))
		if _, err := m.Irecv(op, datatype.FromBytes(raw.SliceBytes(bySender[status.Source]))).Wait(); err != nil {
			return nil, err
		}
	}
	var edges []topo.Edge
	for _, sender := range slices.Sorted(maps.Keys(bySender)) {
		edges = append(edges, bySender[sender]...)
	}
	return edges, nil
}

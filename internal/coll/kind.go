package coll

import "github.com/muster-mpi/muster/internal/request"

// A Kind is one of the collectives.
type Kind uint8

// The kinds.
const (
	Barrier Kind = iota
	Bcast
	Gather
	Gatherv
	Scatter
	Scatterv
	Allgather
	Allgatherv
	Alltoall
	Alltoallv
	Alltoallw
	Reduce
	Allreduce
	ReduceScatterBlock
	ReduceScatter
	Scan
	Exscan
	NeighborAllgather
	NeighborAllgatherv
	NeighborAlltoall
	NeighborAlltoallv
	NeighborAlltoallw
	NumKinds
)

// A side says which blocks one of a call's two buffers has.
type side uint8

const (
	one     side = 1 << iota
	each         // one for each peer
	atRoot       // only the root has the buffer
	varying      // with counts and displacements
	typed        // and types
)

type traits uint8

const (
	rooted traits = 1 << iota
	reduces
	intraOnly
	neighbourly
)

var kinds = [NumKinds]struct {
	name       string
	send, recv side
	traits
}{
	Barrier:            {"Barrier", 0, 0, 0},
	Bcast:              {"Bcast", one | atRoot, one, rooted},
	Gather:             {"Gather", one, each | atRoot, rooted},
	Gatherv:            {"Gatherv", one, each | atRoot | varying, rooted},
	Scatter:            {"Scatter", each | atRoot, one, rooted},
	Scatterv:           {"Scatterv", each | atRoot | varying, one, rooted},
	Allgather:          {"Allgather", one, each, 0},
	Allgatherv:         {"Allgatherv", one, each | varying, 0},
	Alltoall:           {"Alltoall", each, each, 0},
	Alltoallv:          {"Alltoallv", each | varying, each | varying, 0},
	Alltoallw:          {"Alltoallw", each | varying | typed, each | varying | typed, 0},
	Reduce:             {"Reduce", one, one | atRoot, rooted | reduces},
	Allreduce:          {"Allreduce", one, one, reduces},
	ReduceScatterBlock: {"ReduceScatterBlock", each, one, reduces},
	ReduceScatter:      {"ReduceScatter", each | varying, one, reduces},
	Scan:               {"Scan", one, one, reduces | intraOnly},
	Exscan:             {"Exscan", one, one, reduces | intraOnly},
	NeighborAllgather:  {"NeighborAllgather", one, each, neighbourly},
	NeighborAllgatherv: {"NeighborAllgatherv", one, each | varying, neighbourly},
	NeighborAlltoall:   {"NeighborAlltoall", each, each, neighbourly},
	NeighborAlltoallv:  {"NeighborAlltoallv", each | varying, each | varying, neighbourly},
	NeighborAlltoallw:  {"NeighborAlltoallw", each | varying | typed, each | varying | typed, neighbourly},
}

func (k Kind) String() string { return kinds[k].name }

func (k Kind) is(t traits) bool { return kinds[k].traits&t != 0 }

// Neighbourly reports whether the collective runs along the edges of a topology.
func (k Kind) Neighbourly() bool { return k.is(neighbourly) }

// Varying reports which buffers have counts and displacements.
func (k Kind) Varying() (send, recv bool) {
	return kinds[k].send&varying != 0, kinds[k].recv&varying != 0
}

// Absent is the number of blocks of a buffer that is insignificant at a rank.
const Absent = -1

// A Shape is how many blocks a call's buffers have at one rank.
type Shape struct{ Send, Recv int }

// Shape returns the numbers of blocks of a call. It needs no lock, and of the call only Kind, Root and Neighbours.
func (r *Ranks) Shape(call *Call) Shape {
	kind, peers := &kinds[call.Kind], len(r.Local)
	if r.Remote != nil && kind.traits&reduces == 0 {
		peers = len(r.Remote)
	}
	shape := Shape{kind.send.blocks(peers), kind.recv.blocks(peers)}
	switch {
	case kind.traits&neighbourly != 0:
		return Shape{kind.send.blocks(len(call.Neighbours.Destinations)), kind.recv.blocks(len(call.Neighbours.Sources))}
	case call.Kind == Exscan && r.Rank == 0:
		shape.Recv = Absent
	case kind.traits&rooted != 0:
		if !r.has(kind.send, call) {
			shape.Send = Absent
		}
		if !r.has(kind.recv, call) {
			shape.Recv = Absent
		}
	}
	return shape
}

func (s side) blocks(peers int) int {
	switch {
	case s&each != 0:
		return peers
	case s&one != 0:
		return 1
	}
	return Absent
}

// has reports whether this rank has a buffer of a rooted call.
func (r *Ranks) has(s side, call *Call) bool {
	switch {
	case r.Remote == nil && call.Root == r.Rank:
		return s&atRoot != 0 || call.Kind != Bcast
	case r.Remote == nil:
		return s&atRoot == 0
	case call.Root == request.ProcNull:
		return false
	}
	return (s&atRoot != 0) == (call.Root == Root)
}

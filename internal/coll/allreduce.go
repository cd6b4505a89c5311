package coll

import (
	"math/bits"

	"github.com/muster-mpi/muster/internal/datatype"
)

// Every rank ends with identical bits: an element is either computed by one rank and passed on, or by several from
// the same operands in the same order.

func (s *schedule) allreduce(dst, src []byte) {
	g := s.comm
	switch {
	case s.reducesFlat(allreductions, len(src)):
		s.allreduceFlat(dst, src)
	case g.flat && len(g.Local) == 2 && len(src) > g.largestPost && s.runner.choices.forced[allreductions] == "":
		s.allreducePair(dst, src)
	case s.byHosts() || s.reducesByTree(allreductions, len(src)):
		s.reduceWithinHost(allreductions, 0, dst, src)
		if g.hosts != nil && g.near.me == 0 {
			_, interHost := s.levels(0)
			s.allreduceAmong(interHost, dst, dst)
		}
		s.bcastWithinHost(0, bytesBuffer(dst), posted|second)
	default:
		s.allreduceAmong(g.everyone(), dst, src)
	}
}

// allreducePair is for two ranks that share memory, where a round costs little. It takes the data in runs, so that the
// half that a rank has reduced is still in its cache when it is sent.
func (s *schedule) allreducePair(dst, src []byte) {
	const run, mostRuns = 512 << 10, 1 << 10
	c := evenOffsets(len(src), s.kernel.Unit(), min((len(src)+run-1)/run, mostRuns))
	for i := 0; c.at(i) < len(src); i++ {
		s.reduceRabenseifner(s.comm.everyone(), c.pieces(dst, i, i+1), c.pieces(src, i, i+1), 1, true)
	}
}

func (s *schedule) allreduceAmong(t team, dst, src []byte) {
	choice := s.choose(allreductions, t.size, len(src))
	switch {
	case t.size == 1:
		s.copy(bytesBuffer(dst), bytesBuffer(src))
	case choice == linear:
		s.allreduceLinear(t, dst, src)
	case choice == ring && s.kernel.Commutes():
		s.allreduceRing(t, dst, src)
	case t.isFoldedOut():
		s.foldOut(t, src)
		s.recv(t, t.me-1, bytesBuffer(dst))
		s.wait()
	default:
		src = s.foldIn(t, dst, src)
		if choice == recursiveDoubling {
			s.allreduceRecursiveDoubling(t.folded(), dst, src)
		} else {
			s.reduceRabenseifner(t.folded(), dst, src, 1, true)
		}
		if t.me < 2*t.remainder() {
			s.send(t, t.me+1, bytesBuffer(dst))
			s.wait()
		}
	}
}

// allreduceLinear is a linear reduce to member 0 and a linear broadcast. Each of the others waits only once, which is
// what counts when they take turns on a core.
func (s *schedule) allreduceLinear(t team, dst, src []byte) {
	if t.me != 0 {
		s.send(t, 0, bytesBuffer(src))
		if same(dst, src) {
			s.wait()
		}
		s.recv(t, 0, bytesBuffer(dst))
		s.wait()
		return
	}
	for i := 1; i < t.size; i++ {
		s.combine(t, i, dst, src)
		src = dst
	}
	for i := 1; i < t.size; i++ {
		s.send(t, i, bytesBuffer(dst))
	}
	s.wait()
}

// allreduceRecursiveDoubling is the recursive-doubling algorithm, which suits short messages: a member exchanges all
// the data with partners at distances 1, 2, 4 and so on. The team's size is a power of two.
func (s *schedule) allreduceRecursiveDoubling(t team, dst, src []byte) {
	results, src := s.newDoubleBuffer(dst, src, bits.Len(uint(t.size-1)))
	for distance := 1; distance < t.size; distance *= 2 {
		result := results.next()
		s.send(t, t.me^distance, bytesBuffer(src))
		s.combine(t, t.me^distance, result, src)
		src = result
	}
}

// allreduceRing is the ring algorithm, which suits the longest messages: a ring reduce-scatter and a ring allgather.
func (s *schedule) allreduceRing(t team, dst, src []byte) {
	c := evenOffsets(len(src), s.kernel.Unit(), t.size)
	s.reduceRing(t, src, c, func(piece int) []byte { return c.pieces(dst, piece, piece+1) })
	s.allgatherRing(t, func(piece int) datatype.Buffer { return bytesBuffer(c.pieces(dst, piece, piece+1)) })
}

// reduceRing passes each piece round the ring, gathering an operand at each member, until it is complete at its own.
// room says where to put a piece for the next round.
func (s *schedule) reduceRing(t team, src []byte, c offsets, room func(piece int) []byte) {
	next, previous := t.wrap(t.me+1), t.wrap(t.me-1)
	partial := c.pieces(src, previous, previous+1)
	for round := 2; round <= t.size; round++ {
		piece := t.wrap(t.me - round)
		s.send(t, next, bytesBuffer(partial))
		partial = room(piece)
		s.combine(t, previous, partial, c.pieces(src, piece, piece+1))
	}
}

// wholeSend returns all the blocks of a reduce-scatter's input, packed.
func (s *schedule) wholeSend(call *Call) []byte {
	whole := call.Send.Buffer
	whole.Count *= len(s.comm.Local)
	if call.Send.Counts != nil {
		last := len(call.Send.Counts) - 1
		whole.Count = call.Send.Displs[last] + call.Send.Counts[last]
	}
	return s.packed(whole)
}

func (s *schedule) reduceScatter(call *Call) {
	t := s.comm.everyone()
	src, c := s.wholeSend(call), s.offsetsOf(t, &call.Send)
	result := src
	switch {
	case t.size == 1:
	case len(src) > 0 && s.reducesFlat(reduceScatters, s.largestSliced(&c)):
		result = s.staging(call.Recv.Buffer)
		if call.Aliased {
			result = s.scratch.bytes(len(result))
		}
		s.reduceScatterFlat(result, src, &c)
	case s.choose(reduceScatters, t.size, len(src)) == ring && s.kernel.Commutes():
		result = s.reduceScatterRing(t, call, src, c)
	default:
		dst := s.scratch.bytes(len(src))
		s.allreduce(dst, src)
		result = c.pieces(dst, t.me, t.me+1)
	}
	if memory, _ := call.Recv.Bytes(); !same(memory, result) {
		s.copy(call.Recv.Buffer, bytesBuffer(result))
	}
}

// reduceScatterRing is the ring algorithm. It returns where this member's piece ends up: in the receive buffer itself,
// if that is free.
func (s *schedule) reduceScatterRing(t team, call *Call, src []byte, c offsets) (result []byte) {
	largest := 0
	for i := range t.size {
		largest = max(largest, call.Send.size(i))
	}
	var rooms [2][]byte
	s.reduceRing(t, src, c, func(piece int) []byte {
		memory, contiguous := call.Recv.Bytes()
		result = memory
		if piece != t.me || !contiguous || call.Aliased {
			rooms[0], rooms[1] = rooms[1], rooms[0]
			if rooms[0] == nil {
				rooms[0] = s.scratch.bytes(largest)
			}
			result = rooms[0][:call.Send.size(piece)]
		}
		return result
	})
	return result
}

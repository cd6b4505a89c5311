package coll

import "github.com/muster-mpi/muster/internal/request"

func (s *schedule) alltoall(call *Call) {
	t := s.comm.everyone()
	s.copyIfAliased(call, t.size)
	// The ranks of a v or w form know only their own sizes, and any two widths work together.
	choice := s.runner.choices.forced[alltoalls]
	if call.Kind == Alltoall {
		choice = s.choose(alltoalls, t.size, call.Recv.Size())
	}
	switch {
	case s.postsFlat(alltoalls) && (call.Kind != Alltoall || call.Recv.Size() <= s.largestSlice()):
		s.alltoallFlat(call)
	case call.Kind == Alltoall && s.swapsByHost(call.Recv.Size()):
		s.alltoallByHost(call)
	case choice == bruck && call.Kind == Alltoall:
		s.alltoallBruck(t, call)
	case call.Aliased:
		s.alltoallInPlace(t, &call.Recv)
	case choice == pairwise:
		s.alltoallPairwise(t, t.size, call, 1)
	default:
		s.alltoallPairwise(t, t.size, call, throttle)
	}
}

// partner returns whom a member meets in a turn. The two meet each other, and over n turns everyone meets everyone.
func partner(me, turn, n int) int {
	if turn < me {
		return turn - me + n
	}
	return turn - me
}

// alltoallPairwise is pairwise exchange if width is 1, and otherwise the linear algorithm, throttled to width partners
// in each round.
func (s *schedule) alltoallPairwise(t team, turns int, call *Call, width int) {
	open, bounced := 0, 0
	for turn := range turns {
		other := partner(t.me, turn, turns)
		if other >= t.size || other == t.me && !t.remote {
			continue
		}
		out, in := call.Send.Block(other), call.Recv.Block(other)
		if open == width {
			s.wait()
			open, bounced = 0, 0
		}
		s.sendBlock(t, other, s.viaBounceBuffer(t, other, out, &bounced))
		s.recvBlock(t, other, in)
		open++
	}
	if !t.remote {
		s.copy(call.Recv.Block(t.me), call.Send.Block(t.me))
	}
}

// alltoallInPlace is pairwise exchange in place. It has the messages of alltoallPairwise, and needs room for one block.
func (s *schedule) alltoallInPlace(t team, b *Blocks) {
	largest := 0
	for i := range t.size {
		if i != t.me {
			largest = max(largest, b.size(i))
		}
	}
	spare := s.scratch.bytes(largest)
	for turn := range t.size {
		if other := partner(t.me, turn, t.size); other != t.me {
			block, outgoing := b.Block(other), bytesBuffer(spare[:b.size(other)])
			s.copy(outgoing, block)
			s.sendBlock(t, other, outgoing)
			s.recvBlock(t, other, block)
			s.wait()
		}
	}
}

// alltoallBruck is Bruck's algorithm, which suits short blocks. Slot i holds the block that has to travel i members on.
// Round k moves those whose distance has bit k set, all in one message.
func (s *schedule) alltoallBruck(t team, call *Call) {
	block, later := call.Recv.Size(), t.size-t.me
	slots, c := s.scratch.bytes(t.size*block), equalOffsets(block)
	out, in := s.scratch.bytes(t.size/2*block), s.scratch.bytes(t.size/2*block)
	s.copy(bytesBuffer(slots[:later*block]), call.Send.run(t.me, later))
	s.copy(bytesBuffer(slots[later*block:]), call.Send.run(0, t.me))
	for distance := 1; distance < t.size; distance *= 2 {
		size := 0
		for i := distance; i < t.size; i += 2 * distance {
			run := c.pieces(slots, i, min(i+distance, t.size))
			s.copy(bytesBuffer(out[size:][:len(run)]), bytesBuffer(run))
			size += len(run)
		}
		s.send(t, t.wrap(t.me+distance), bytesBuffer(out[:size]))
		s.recv(t, t.wrap(t.me-distance), bytesBuffer(in[:size]))
		s.wait()
		for i, rest := distance, in; i < t.size; i += 2 * distance {
			run := c.pieces(slots, i, min(i+distance, t.size))
			s.copy(bytesBuffer(run), bytesBuffer(rest[:len(run)]))
			rest = rest[len(run):]
		}
	}
	for i := range t.size {
		s.copy(call.Recv.Block(t.wrap(t.me-i)), bytesBuffer(c.pieces(slots, i, i+1)))
	}
}

// neighbours is all the neighbourhood collectives. Several edges between two ranks are matched in order. In a grid,
// what goes down a dimension arrives from above, which matters where both neighbours are one rank.
func (s *schedule) neighbours(call *Call) {
	t, edges := s.comm.everyone(), &call.Neighbours
	for i, to := range edges.Destinations {
		switch {
		case to == request.ProcNull:
		case kinds[call.Kind].send == one:
			s.sendBlock(t, to, call.Send.Buffer)
		default:
			s.sendBlock(t, to, call.Send.Block(i))
		}
	}
	for i := range edges.Sources {
		if edges.Cartesian {
			i ^= 1
		}
		if from := edges.Sources[i]; from != request.ProcNull {
			s.recvBlock(t, from, call.Recv.Block(i))
		}
	}
}

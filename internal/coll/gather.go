package coll

import "github.com/muster-mpi/muster/internal/datatype"

// throttle is how many peers a linear algorithm talks to at once.
const throttle = 32

func (s *schedule) gather(call *Call) {
	s.copyIfAliased(call, 1)
	t, block := s.comm.everyone(), call.Send.Size()
	switch {
	case s.postsFlat(gathers):
		s.gatherFlat(call)
	case call.Kind == Gather && s.gathersByHost(block):
		s.gatherByHost(call)
	case call.Kind == Gather && s.choose(gathers, t.size, block) == binomial:
		t = t.from(call.Root)
		subtree := s.subtree(t, block)
		s.copy(bytesBuffer(subtree[:block]), call.Send.Buffer)
		s.gatherBinomial(t, subtree, equalOffsets(block))
		if later := t.size - call.Root; t.me == 0 {
			s.copy(call.Recv.run(call.Root, later), bytesBuffer(subtree[:later*block]))
			s.copy(call.Recv.run(0, call.Root), bytesBuffer(subtree[later*block:]))
		}
	case t.me == call.Root:
		s.linearWithEach(t, receives, &call.Recv)
		s.copy(call.Recv.Block(t.me), call.Send.Buffer)
	default:
		s.sendBlock(t, call.Root, call.Send.Buffer)
	}
}

func (s *schedule) scatter(call *Call) {
	t, block := s.comm.everyone(), call.Recv.Size()
	switch {
	case s.postsFlat(gathers):
		s.scatterFlat(call)
		if t.me == call.Root {
			s.keepOwnBlock(call)
		}
	case call.Kind == Scatter && s.gathersByHost(block):
		s.scatterByHost(call)
	case call.Kind == Scatter && s.choose(gathers, t.size, block) == binomial:
		t = t.from(call.Root)
		subtree := s.subtree(t, block)
		if later := t.size - call.Root; t.me == 0 {
			s.copy(bytesBuffer(subtree[:later*block]), call.Send.run(call.Root, later))
			s.copy(bytesBuffer(subtree[later*block:]), call.Send.run(0, call.Root))
		}
		s.scatterBinomial(t, subtree, equalOffsets(block))
		if t.me != 0 || !call.InPlace {
			s.copy(call.Recv.Buffer, bytesBuffer(subtree[:block]))
		}
	case t.me == call.Root:
		s.linearWithEach(t, sends, &call.Send)
		s.keepOwnBlock(call)
	default:
		s.recvBlock(t, call.Root, call.Recv.Buffer)
	}
}

// keepOwnBlock copies the block of a scatter's root, whose sends have been started.
func (s *schedule) keepOwnBlock(call *Call) {
	if call.InPlace {
		return
	}
	own := call.Send.Block(s.comm.Rank)
	if call.Aliased {
		own = bytesBuffer(s.packedCopy(own))
		s.wait()
	}
	s.copy(call.Recv.Buffer, own)
}

// linearWithEach is the linear scatter or gather: it sends each of the other members its block, or receives it. It
// leaves the last round open.
func (s *schedule) linearWithEach(t team, what action, b *Blocks) {
	for i := range t.size {
		if i > 0 && i%throttle == 0 {
			s.wait()
		}
		switch {
		case i == t.me && !t.remote:
		case what == sends:
			s.sendBlock(t, i, b.Block(i))
		default:
			s.recvBlock(t, i, b.Block(i))
		}
	}
}

// subtree returns room for a block for each member of this one's subtree.
func (s *schedule) subtree(t team, block int) []byte {
	return s.scratch.bytes(min(t.subtreeSpan(), t.size-t.me) * block)
}

// branch returns the pieces of n members from the given one on, within data that starts with this member's piece.
func branch(t team, data []byte, c offsets, from, n int) datatype.Buffer {
	start := c.at(t.me)
	return bytesBuffer(data[c.at(from)-start : c.at(min(from+n, t.size))-start])
}

// gatherBinomial is the binomial tree, which collects the pieces at member 0. data starts with this member's, and has
// room for its subtree's.
func (s *schedule) gatherBinomial(t team, data []byte, c offsets) {
	subtreeSpan := t.subtreeSpan()
	for distance := 1; distance < subtreeSpan && t.me+distance < t.size; distance *= 2 {
		s.recv(t, t.me+distance, branch(t, data, c, t.me+distance, distance))
	}
	s.wait()
	if t.me != 0 {
		s.send(t, t.me-subtreeSpan, branch(t, data, c, t.me, subtreeSpan))
		s.wait()
	}
}

// scatterBinomial is the reverse of gatherBinomial.
func (s *schedule) scatterBinomial(t team, data []byte, c offsets) {
	subtreeSpan := t.subtreeSpan()
	if t.me != 0 {
		s.recv(t, t.me-subtreeSpan, branch(t, data, c, t.me, subtreeSpan))
		s.wait()
	}
	for distance := subtreeSpan / 2; distance > 0; distance /= 2 {
		if t.me+distance < t.size {
			s.send(t, t.me+distance, branch(t, data, c, t.me+distance, distance))
		}
	}
	s.wait()
}

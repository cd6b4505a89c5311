package coll

import "github.com/muster-mpi/muster/internal/datatype"

// Among a few ranks of one host, each posts what it has and reads what it needs. No rank waits for one that is itself
// waiting, which matters most where they take turns on a core.

// mostFlat is the most ranks that work like that.
const mostFlat = 16

// post appends a send to a member of Comm.near. Consecutive ones with a carrier make one post.
func (s *schedule) post(to int, src datatype.Buffer, how carrier) {
	g := s.comm
	step := s.newStep()
	step.action, step.carrier, step.member, step.src = sends, how, int32(to), src
	step.peer = g.Local[g.near.rank(to)]
	step.envelope.Context, step.envelope.Label, step.envelope.Source = g.localContext, s.label.of(src), how.source(g.Rank)
}

// read appends a step that takes a member's post into dst, or combines it with mine. It ends the round.
func (s *schedule) read(what action, from int, dst datatype.Buffer, mine []byte, how carrier) {
	g := s.comm
	step, rank := s.newStep(), g.near.rank(from)
	step.action, step.carrier, step.member, step.endsRound = what, how, int32(from), true
	step.peer, step.dst = g.Local[rank], dst
	if mine != nil {
		step.src = datatype.FromBytes(mine)
	}
	step.envelope.Context, step.envelope.Label, step.envelope.Source = g.localContext, s.label.of(dst), how.source(rank)
}

func (c carrier) source(rank int) int32 {
	if c&again != 0 {
		return int32(rank) | againMark
	}
	return int32(rank)
}

// mayPost reports whether the communicator's ranks on this host can post so many bytes in a family's collectives.
func (s *schedule) mayPost(f family, size int) bool {
	return size <= s.comm.largestPost && s.runner.choices.forced[f] == ""
}

// postsFlat reports whether a family's collectives use the algorithms of this file.
func (s *schedule) postsFlat(f family) bool {
	// Ranks that disagree on an empty call must still hear of it.
	return s.segment != nil && s.comm.flat && s.runner.choices.forced[f] == "" && s.label&sizeMask != 0
}

// largestSliced bounds the pieces of all members but one.
func (s *schedule) largestSliced(c *offsets) int {
	n := len(s.comm.Local)
	if c.uneven != nil {
		return c.at(n)
	}
	return c.at(n - 1)
}

// postAll posts one buffer for the members from first on.
func (s *schedule) postAll(first int, src datatype.Buffer, how carrier) {
	for member := first; member < len(s.comm.Local); member++ {
		if member != s.comm.Rank {
			s.post(member, src, how)
		}
	}
}

func (s *schedule) barrierFlat() {
	s.postAll(0, datatype.Buffer{}, posted)
	for member := range s.comm.Local {
		if member != s.comm.Rank {
			s.read(receives, member, datatype.Buffer{}, nil, posted)
		}
	}
}

func (s *schedule) allgatherFlat(call *Call) {
	me := s.comm.Rank
	if s.keeps(call.Send.Buffer) {
		s.postAll(0, call.Send.Buffer, posted)
	}
	if !call.InPlace {
		s.copy(call.Recv.Block(me), call.Send.Buffer)
	}
	for member := range s.comm.Local {
		if block := call.Recv.Block(member); member != me && s.keeps(block) {
			s.read(receives, member, block, nil, posted)
		}
	}
}

// In a v or w form only the two ranks of a pair know the size of their block. So each short block is posted, and each
// long one is a message.

// largestSlice returns the size up to which a block is part of a sliced post.
func (s *schedule) largestSlice() int {
	return s.comm.largestPost / (len(s.comm.Local) - 1)
}

// postBlocks posts the short blocks for the other members, and reports whether there are long ones.
func (s *schedule) postBlocks(b *Blocks) (long bool) {
	largest := s.largestSlice()
	for member := range s.comm.Local {
		if member == s.comm.Rank {
			continue
		}
		block := b.Block(member)
		if size := block.Size(); size > largest {
			long = true
		} else if size > 0 {
			s.post(member, block, posted|sliced)
		}
	}
	return long
}

// exchangeLong sends or receives, as messages, the blocks of more than some bytes.
func (s *schedule) exchangeLong(what action, b *Blocks, largest int) {
	t := s.comm.everyone()
	for turn := 1; turn < t.size; turn++ {
		if to := t.wrap(t.me + turn); what == sends && b.size(to) > largest {
			s.send(t, to, b.Block(to))
		} else if from := t.wrap(t.me - turn); what == receives && b.size(from) > largest {
			s.recv(t, from, b.Block(from))
		}
	}
}

// readBlocks takes the block of each other member, posted if it has up to some bytes.
func (s *schedule) readBlocks(b *Blocks, largest int, how carrier) {
	for member := range s.comm.Local {
		if member != s.comm.Rank && b.size(member) > largest {
			s.exchangeLong(receives, b, largest)
			break
		}
	}
	for member := range s.comm.Local {
		if member == s.comm.Rank {
			continue
		}
		block := b.Block(member)
		if size := block.Size(); size > 0 && size <= largest {
			s.read(receives, member, block, nil, how)
		}
	}
}

func (s *schedule) alltoallFlat(call *Call) {
	me, largest := s.comm.Rank, s.largestSlice()
	long := s.postBlocks(&call.Send)
	switch {
	case long && call.Aliased:
		s.exchangeLongInPlace(&call.Recv, largest)
	case long:
		s.exchangeLong(sends, &call.Send, largest)
	}
	if !call.Aliased {
		s.copy(call.Recv.Block(me), call.Send.Block(me))
	}
	s.readBlocks(&call.Recv, largest, posted|sliced)
}

// exchangeLongInPlace sends copies of the long blocks.
func (s *schedule) exchangeLongInPlace(b *Blocks, largest int) {
	t := s.comm.everyone()
	for member := range t.size {
		if member != t.me && b.size(member) > largest {
			s.send(t, member, bytesBuffer(s.packedCopy(b.Block(member))))
		}
	}
}

func (s *schedule) gatherFlat(call *Call) {
	switch size, largest := call.Send.Size(), s.comm.largestPost; {
	case s.comm.Rank == call.Root:
		s.copy(call.Recv.Block(call.Root), call.Send.Buffer)
		s.readBlocks(&call.Recv, largest, posted)
	case size > largest:
		s.send(s.comm.everyone(), call.Root, call.Send.Buffer)
	case size > 0:
		s.post(call.Root, call.Send.Buffer, posted)
	}
}

// scatterFlat leaves out the root's own block.
func (s *schedule) scatterFlat(call *Call) {
	switch size, largest := call.Recv.Size(), s.largestSlice(); {
	case s.comm.Rank == call.Root:
		long := s.postBlocks(&call.Send)
		if long {
			s.exchangeLong(sends, &call.Send, largest)
		}
	case size > largest:
		s.recv(s.comm.everyone(), call.Root, call.Recv.Buffer)
	case size > 0:
		s.read(receives, call.Root, call.Recv.Buffer, nil, posted|sliced)
	}
}

// A reduction must give the same bits before the communicator has its segment and after. So which of these is used does
// not depend on that, and all of them combine from the left, in the order of the ranks.

// reducesFlat reports whether a reduction of so many bytes is one of those.
func (s *schedule) reducesFlat(f family, size int) bool {
	return s.comm.flat && s.reducesByTree(f, size)
}

// mostRead bounds the operands that every rank reads.
const mostRead = 16 << 10

// readsAll reports whether it pays for every rank to read all the operands.
func (s *schedule) readsAll(size int) bool {
	others := len(s.comm.Local) - 1
	return others == 1 || size*others <= mostRead
}

// fold sets dst to the reduction over the first members, of which this one has own and the others have posted.
func (s *schedule) fold(dst, own []byte, members int, how carrier) {
	me, result, next := s.comm.Rank, bytesBuffer(dst), 1
	partial := dst
	switch {
	case me == 0:
		partial = own
	case me == 1 && members > 1:
		s.read(combinesBefore, 0, result, own, how)
		next = 2
	default:
		if me < members && same(dst, own) {
			own = s.packedCopy(bytesBuffer(own))
		}
		s.read(receives, 0, result, nil, how)
	}
	for ; next < members; next++ {
		if next == me {
			s.combineOwn(dst, own)
		} else {
			s.read(combinesAfter, next, result, partial, how)
		}
		partial = dst
	}
	s.copy(result, bytesBuffer(partial))
}

func (s *schedule) allreduceFlat(dst, src []byte) {
	g := s.comm
	switch n := len(g.Local); {
	case !s.readsAll(len(src)):
		c := evenOffsets(len(src), s.kernel.Unit(), n)
		own := c.pieces(dst, g.Rank, g.Rank+1)
		s.reduceScatterFlat(own, src, &c)
		s.postAll(0, bytesBuffer(own), posted|second|again)
		for member := range n {
			if member != g.Rank {
				s.read(receives, member, bytesBuffer(c.pieces(dst, member, member+1)), nil, posted|second|again)
			}
		}
	case s.segment != nil:
		s.postAll(0, bytesBuffer(src), posted)
		s.fold(dst, src, n, posted)
	case n == 2:
		s.allreduceRecursiveDoubling(g.everyone(), dst, src)
	default:
		s.allreduceLinear(g.everyone(), dst, src)
	}
}

// reduceScatterFlat takes a dst that is this member's piece of src, or does not overlap that.
func (s *schedule) reduceScatterFlat(dst, src []byte, c *offsets) {
	me := s.comm.Rank
	for member := range s.comm.Local {
		if piece := c.pieces(src, member, member+1); member != me && len(piece) > 0 {
			s.post(member, bytesBuffer(piece), posted|sliced)
		}
	}
	if len(dst) > 0 {
		s.fold(dst, c.pieces(src, me, me+1), len(s.comm.Local), posted|sliced)
	}
}

// scanFlat reduces over the first members, which are those up to this one or before it.
func (s *schedule) scanFlat(dst, src []byte, members int) {
	s.postAll(s.comm.Rank+1, bytesBuffer(src), posted)
	if members > 0 {
		s.fold(dst, src, members, posted)
	}
}

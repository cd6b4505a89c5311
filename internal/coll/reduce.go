package coll

import "unsafe"

// Reductions work on packed bytes. Their order of operands depends only on the ranks, the size and the settings, so
// a rerun gives the same bits. Except in a ring or from a root other than 0, that order is the order of the ranks.
// Each algorithm reads src and builds its result in dst, which may be the same memory.

func (s *schedule) reduction(call *Call) {
	src, dst := s.packed(call.Send.Buffer), s.staging(call.Recv.Buffer)
	switch call.Kind {
	case Allreduce:
		s.allreduce(dst, src)
	case Reduce:
		s.reduce(call.Root, dst, src)
	default:
		s.scan(dst, src, call.Kind == Exscan)
	}
	s.unstage(call.Recv.Buffer, dst)
}

func same(a, b []byte) bool { return unsafe.SliceData(a) == unsafe.SliceData(b) }

// byHosts reports whether a reduction starts within each host, which changes the order of its operands.
func (s *schedule) byHosts() bool { return s.comm.hosts != nil && s.kernel.Commutes() }

// reduce takes a dst only at the root.
func (s *schedule) reduce(root int, dst, src []byte) {
	t := s.comm.everyone()
	switch {
	case s.byHosts():
		intraHost, interHost := s.levels(root)
		if intraHost.me == 0 && t.me != root {
			dst = s.scratch.bytes(len(src))
		}
		s.reduceWithinHost(reductions, root, dst, src)
		if intraHost.me == 0 {
			s.reduceAmong(interHost, dst, dst)
		}
	case s.kernel.Commutes():
		s.reduceWithinHost(reductions, root, dst, src)
	case root == 0:
		s.reduceAmong(t, dst, src)
	case t.me == 0:
		dst = s.scratch.bytes(len(src))
		s.reduceAmong(t, dst, src)
		s.send(t, root, bytesBuffer(dst))
	default:
		s.reduceAmong(t, dst, src)
		if t.me == root {
			s.recv(t, 0, bytesBuffer(dst))
		}
	}
	s.wait()
}

// reducesByTree reports whether a reduction goes up the tree of each host. Like reducesFlat, it does not depend on
// whether there is a segment yet.
func (s *schedule) reducesByTree(f family, size int) bool {
	return s.fused && size > 0 && s.mayPost(f, size)
}

// reduceWithinHost reduces to the root, or to the leader of a host that does not have it.
func (s *schedule) reduceWithinHost(f family, root int, dst, src []byte) {
	const mostCombined = 256 << 10 // bytes that a parent takes one after the other; beyond that a deeper tree is quicker
	g := s.comm
	if s.reducesByTree(f, len(src)) && len(src)*min(g.near.size-1, mostFlat) <= mostCombined {
		s.reduceUp(g.treeFrom(g.nearRoot(root)), dst, src)
	} else {
		s.reduceAmong(g.near.from(g.nearRoot(root)), dst, src)
	}
}

// reduceAmong reduces to member 0. The others may give a dst to work in.
func (s *schedule) reduceAmong(t team, dst, src []byte) {
	switch {
	case t.size == 1:
		s.copy(bytesBuffer(dst), bytesBuffer(src))
	case s.choose(reductions, t.size, len(src)) == binomial:
		s.reduceBinomial(t, dst, src)
	case t.isFoldedOut():
		s.foldOut(t, src)
	default:
		if dst == nil {
			dst = s.scratch.bytes(len(src))
		}
		s.reduceRabenseifner(t.folded(), dst, s.foldIn(t, dst, src), 1, false)
	}
}

// reduceBinomial is the binomial tree: log p rounds, each with the whole buffer.
func (s *schedule) reduceBinomial(t team, dst, src []byte) {
	subtreeSpan := t.subtreeSpan()
	for distance := 1; distance < subtreeSpan && t.me+distance < t.size; distance *= 2 {
		if dst == nil {
			dst = s.scratch.bytes(len(src))
		}
		s.combine(t, t.me+distance, dst, src)
		src = dst
	}
	if t.me != 0 {
		s.send(t, t.me-subtreeSpan, bytesBuffer(src))
		s.wait()
	}
}

// foldOut hands the data of a member that is left out of the folded team to the one before.
func (s *schedule) foldOut(t team, src []byte) {
	s.send(t, t.me-1, bytesBuffer(src))
	s.wait()
}

// foldIn returns what this member brings to the folded team: src, or in dst that and the next member's.
func (s *schedule) foldIn(t team, dst, src []byte) []byte {
	if t.me >= 2*t.remainder() {
		return src
	}
	s.combine(t, t.me+1, dst, src)
	return dst
}

// reduceRabenseifner is Rabenseifner's algorithm, which suits long messages: a reduce-scatter by recursive halving, and
// then an allgather by recursive doubling if byAll is set, or else a binomial gather to member 0. At each distance a
// member gives away half of its data and reduces the other half. The team's size is a power of two.
func (s *schedule) reduceRabenseifner(t team, dst, src []byte, distance int, byAll bool) {
	if distance == t.size {
		return
	}
	other, c := t.me^distance, evenOffsets(len(src), s.kernel.Unit(), 2)
	keep := 0
	if other < t.me {
		keep = 1
	}
	kept := c.pieces(dst, keep, keep+1)
	s.send(t, other, bytesBuffer(c.pieces(src, 1-keep, 2-keep)))
	s.combine(t, other, kept, c.pieces(src, keep, keep+1))
	s.reduceRabenseifner(t, kept, kept, 2*distance, byAll)
	if byAll || other < distance {
		s.send(t, other, bytesBuffer(kept))
	}
	if byAll || t.me < distance {
		s.recv(t, other, bytesBuffer(c.pieces(dst, 1-keep, 2-keep)))
	}
	s.wait()
}

// A doubleBuffer is the two buffers that a partial result moves between, since one is sent while the other is written.
type doubleBuffer struct {
	dst, spare []byte
	left       int // results to come, of which the last goes to dst
}

// newDoubleBuffer returns the double buffer for a number of results, and where src is now.
func (s *schedule) newDoubleBuffer(dst, src []byte, results int) (doubleBuffer, []byte) {
	r := doubleBuffer{dst: dst, left: results}
	if results > 1 || results == 1 && same(dst, src) {
		r.spare = s.scratch.bytes(len(src))
	}
	switch {
	case results == 0:
		s.copy(bytesBuffer(dst), bytesBuffer(src))
	case results%2 == 1 && same(dst, src):
		s.copy(bytesBuffer(r.spare), bytesBuffer(src))
		src = r.spare
	}
	return r, src
}

func (r *doubleBuffer) next() []byte {
	r.left--
	if r.left%2 == 0 {
		return r.dst
	}
	return r.spare
}

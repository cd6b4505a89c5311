package coll

import "github.com/muster-mpi/muster/internal/datatype"

func (s *schedule) barrier() {
	g := s.comm
	switch {
	case s.segment != nil && g.flat:
		s.barrierFlat()
	case s.segment != nil:
		t := g.treeFrom(0)
		s.reduceUp(t, nil, nil)
		s.barrierAmongHosts()
		s.bcastDown(t, datatype.Buffer{}, posted|second)
	case g.hosts == nil:
		s.barrierAmong(g.everyone())
	default:
		s.gatherBinomial(g.near, nil, offsets{})
		s.barrierAmongHosts()
		s.bcastBinomial(g.near, datatype.Buffer{})
	}
}

func (s *schedule) barrierAmongHosts() {
	if s.comm.hosts != nil && s.comm.near.me == 0 {
		_, interHost := s.levels(0)
		s.barrierAmong(interHost)
	}
}

func (s *schedule) barrierAmong(t team) {
	const largestDense = 8
	if s.comm.Sparse && t.size > largestDense {
		s.gatherBinomial(t, nil, offsets{})
		s.bcastBinomial(t, datatype.Buffer{})
	} else {
		s.barrierDissemination(t)
	}
}

// barrierDissemination is the dissemination barrier: after round k, a member knows that the 2^k before it have entered.
func (s *schedule) barrierDissemination(t team) {
	for distance := 1; distance < t.size; distance *= 2 {
		s.send(t, t.wrap(t.me+distance), datatype.Buffer{})
		s.recv(t, t.wrap(t.me-distance), datatype.Buffer{})
		s.wait()
	}
}

func (s *schedule) bcast(root int, buf datatype.Buffer) {
	if s.comm.hosts != nil {
		intraHost, interHost := s.levels(root)
		if intraHost.me == 0 {
			s.bcastAmong(interHost, buf)
		}
	}
	s.bcastWithinHost(root, buf, posted)
}

// bcastWithinHost broadcasts from the root, or from the leader of a host that does not have it.
func (s *schedule) bcastWithinHost(root int, buf datatype.Buffer, how carrier) {
	root = s.comm.nearRoot(root)
	g := s.comm
	switch {
	case s.segment != nil && s.mayPost(bcasts, buf.Size()):
		s.bcastDown(g.treeFrom(root), buf, how)
	case g.largestPost >= 0 && buf.Size() > g.largestPost && g.near.size <= radix && s.runner.choices.forced[bcasts] == "":
		s.bcastLinear(g.near.from(root), buf)
	default:
		s.bcastAmong(g.near.from(root), buf)
	}
}

// bcastLinear suits a long message to a few ranks of one host, which copy it side by side out of the root's memory.
func (s *schedule) bcastLinear(t team, buf datatype.Buffer) {
	switch {
	case t.me != 0:
		s.recv(t, 0, buf)
	case t.size > 2:
		buf = bytesBuffer(s.packed(buf))
		fallthrough
	default:
		for member := 1; member < t.size; member++ {
			s.send(t, member, buf)
		}
	}
	s.wait()
}

// bcastAmong broadcasts from member 0.
func (s *schedule) bcastAmong(t team, buf datatype.Buffer) {
	if s.choose(bcasts, t.size, buf.Size()) == binomial {
		s.bcastBinomial(t, buf)
	} else {
		s.bcastScatterAllgather(t, buf)
	}
}

// bcastBinomial is the binomial tree: log p rounds, each with the whole buffer.
func (s *schedule) bcastBinomial(t team, buf datatype.Buffer) {
	subtreeSpan := t.subtreeSpan()
	if t.me != 0 {
		s.recv(t, t.me-subtreeSpan, buf)
		s.wait()
	}
	for distance := subtreeSpan / 2; distance > 0; distance /= 2 {
		if t.me+distance < t.size {
			s.send(t, t.me+distance, buf)
		}
	}
	s.wait()
}

// bcastScatterAllgather is van de Geijn's algorithm, which suits long messages: a binomial scatter and then a ring
// allgather. No member sends more than twice the buffer.
func (s *schedule) bcastScatterAllgather(t team, buf datatype.Buffer) {
	data, c := s.staging(buf), evenOffsets(buf.Size(), 1, t.size)
	if _, contiguous := buf.Bytes(); t.me == 0 && !contiguous {
		s.copy(bytesBuffer(data), buf)
	}
	s.scatterBinomial(t, data[c.at(t.me):], c)
	// The ring is cut before the root, whose buffer must not be written.
	for round := range t.size - 1 {
		if out := t.wrap(t.me - round); t.me+1 < t.size {
			s.send(t, t.me+1, bytesBuffer(c.pieces(data, out, out+1)))
		}
		if in := t.wrap(t.me - round - 1); t.me > 0 {
			s.recv(t, t.me-1, bytesBuffer(c.pieces(data, in, in+1)))
		}
		s.wait()
	}
	if t.me != 0 {
		s.unstage(buf, data)
	}
}

package coll

import "github.com/muster-mpi/muster/internal/datatype"

func (s *schedule) barrier() {
	if s.group.hosts == nil {
		s.disseminate(s.group.everyone())
		return
	}
	near, across := s.levels(0)
	s.gatherBinomial(near, nil, cuts{})
	if near.me == 0 {
		s.disseminate(across)
	}
	s.bcastBinomial(near, datatype.Buffer{})
}

// disseminate is a barrier: after round k, a member has heard at some remove from the 2^k before it.
func (s *schedule) disseminate(t team) {
	for distance := 1; distance < t.size; distance *= 2 {
		s.send(t, t.wrap(t.me+distance), datatype.Buffer{})
		s.recv(t, t.wrap(t.me-distance), datatype.Buffer{})
		s.wait()
	}
}

func (s *schedule) bcast(root int, buf datatype.Buffer) {
	if s.group.hosts == nil {
		s.bcastAmong(s.group.everyone().from(root), buf)
		return
	}
	near, across := s.levels(root)
	if near.me == 0 {
		s.bcastAmong(across, buf)
	}
	s.bcastAmong(near, buf)
}

// bcastAmong broadcasts from member 0.
func (s *schedule) bcastAmong(t team, buf datatype.Buffer) {
	if s.choose(bcasts, t.size, buf.Size()) == binomial {
		s.bcastBinomial(t, buf)
	} else {
		s.bcastScatterAllgather(t, buf)
	}
}

func (s *schedule) bcastBinomial(t team, buf datatype.Buffer) {
	reach := t.reach()
	if t.me != 0 {
		s.recv(t, t.me-reach, buf)
		s.wait()
	}
	for distance := reach / 2; distance > 0; distance /= 2 {
		if t.me+distance < t.size {
			s.send(t, t.me+distance, buf)
		}
	}
	s.wait()
}

// bcastScatterAllgather deals out a piece to each member and passes the pieces round a ring, so that no member sends
// more than twice the buffer.
func (s *schedule) bcastScatterAllgather(t team, buf datatype.Buffer) {
	data, c := s.staging(buf), evenCuts(buf.Size(), 1, t.size)
	if _, contiguous := buf.Bytes(); t.me == 0 && !contiguous {
		s.copy(raw(data), buf)
	}
	s.scatterBinomial(t, data[c.at(t.me):], c)
	// The ring is cut before the root, whose buffer must not be written.
	for round := range t.size - 1 {
		if out := t.wrap(t.me - round); t.me+1 < t.size {
			s.send(t, t.me+1, raw(c.pieces(data, out, out+1)))
		}
		if in := t.wrap(t.me - round - 1); t.me > 0 {
			s.recv(t, t.me-1, raw(c.pieces(data, in, in+1)))
		}
		s.wait()
	}
	if t.me != 0 {
		s.unstage(buf, data)
	}
}

package coll

import "math/bits"

// scan is recursive doubling (Hillis and Steele). Each round doubles the run of members, up to this one, that the
// partial result covers.
func (s *schedule) scan(t team, dst, src []byte) {
	results, src := s.newDoubleBuffer(dst, src, bits.Len(uint(t.me)))
	for distance := 1; distance < t.size; distance *= 2 {
		if t.me+distance < t.size {
			s.send(t, t.me+distance, bytesBuffer(src))
		}
		if t.me >= distance {
			result := results.next()
			s.combine(t, t.me-distance, result, src)
			src = result
		}
	}
	s.wait()
}

// exscan moves each operand up by one rank, and scans the ranks after the first.
func (s *schedule) exscan(dst, src []byte) {
	t := s.comm.everyone()
	if t.me+1 < t.size {
		s.send(t, t.me+1, bytesBuffer(src))
	}
	if t.me == 0 {
		return
	}
	before := s.scratch.bytes(len(src))
	s.recv(t, t.me-1, bytesBuffer(before))
	s.wait()
	rest := t.from(1)
	rest.size--
	s.scan(rest, dst, before)
}

package coll

import "math/bits"

// scan is Scan, or Exscan if it is exclusive.
func (s *schedule) scan(dst, src []byte, exclusive bool) {
	operands := s.comm.Rank + 1
	if exclusive {
		operands--
	}
	switch {
	case s.reducesFlat(reductions, len(src)) && s.readsAll(len(src)):
		s.scanFlat(dst, src, operands)
	case s.comm.hosts.hasRuns():
		s.scanByHost(dst, src, exclusive)
	case s.scansGathered(len(src)):
		s.scanGathered(dst, src, operands)
	case exclusive:
		s.exscanAmong(s.comm.everyone(), dst, src)
	default:
		s.scanRecursiveDoubling(s.comm.everyone(), dst, src)
	}
}

// scanRecursiveDoubling is Hillis and Steele's algorithm. Each round doubles the run of members, up to this one, that
// the partial result covers.
func (s *schedule) scanRecursiveDoubling(t team, dst, src []byte) {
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

// exscanAmong moves each operand up by one member, and scans the members after the first.
func (s *schedule) exscanAmong(t team, dst, src []byte) {
	if t.me == 0 {
		s.shiftUp(t, nil, src)
		return
	}
	before := s.scratch.bytes(len(src))
	s.shiftUp(t, before, src)
	rest := t.from(1)
	rest.size--
	s.scanRecursiveDoubling(rest, dst, before)
}

// shiftUp gives each member but the first the src of the one before.
func (s *schedule) shiftUp(t team, before, src []byte) {
	if t.me+1 < t.size {
		s.send(t, t.me+1, bytesBuffer(src))
	}
	if t.me > 0 {
		s.recv(t, t.me-1, bytesBuffer(before))
	}
	s.wait()
}

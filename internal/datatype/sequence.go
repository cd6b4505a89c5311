package datatype

import "slices"

// A sequence collects loops in packing order and merges those that touch.
type sequence struct {
	body           // whose entries, once there are any, end in the one that holds the size
	only      loop // the first loop, for as long as there are no entries
	keepKinds bool
	blocks    int            // how many calls of add to expect
	indices   map[loop]int32 // of the shapes, once they are many
}

// maxInlined is the most blocks of a type whose parts' small bodies are copied into its own. With more, the parts are
// referred to, so that a block costs one entry whatever it holds.
const maxInlined = 64

func (s *sequence) add(l loop, disp int) {
	l.disp += disp
	if l.count == 1 && l.body != nil && l.body.len() <= smallBody && s.blocks <= maxInlined {
		for i := range l.body.len() {
			inner := l.body.loop(i)
			inner.disp += l.disp
			s.append(inner)
		}
	} else if l.size > 0 {
		s.append(l)
	}
}

func (s *sequence) append(l loop) {
	if s.entries == nil {
		if s.only.size == 0 {
			s.only = l
			return
		}
		s.entries = make([]entry, 1, max(s.blocks, 2)+1)
		s.append(s.only)
	}
	n := s.len()
	end := &s.entries[n]
	if n > 0 && l.isRun() {
		last := &s.entries[n-1]
		if last.shape == noShape && last.disp+end.start-last.start == l.disp && s.sameKind(last.kind, l.kind) {
			end.start += l.size
			return
		}
	}
	*end = s.entryOf(l, end.start)
	s.entries = append(s.entries, entry{start: end.start + l.packedSize()})
}

func (s *sequence) entryOf(l loop, start int) entry {
	e := entry{disp: l.disp, start: start, shape: noShape, kind: l.kind}
	if !l.isRun() {
		l.disp = 0
		e.shape = s.indexOf(l)
	}
	return e
}

// indexOf adds a shape unless it is known.
func (s *sequence) indexOf(shape loop) int32 {
	const searched = 8
	if i := slices.Index(s.shapes[:min(len(s.shapes), searched)], shape); i >= 0 {
		return int32(i)
	}
	if i, ok := s.indices[shape]; ok {
		return i
	}
	i := int32(len(s.shapes))
	s.shapes = append(s.shapes, shape)
	if i == searched {
		s.indices = map[loop]int32{}
	}
	if i >= searched {
		s.indices[shape] = i
	}
	return i
}

func (s *sequence) sameKind(a, b Kind) bool { return !s.keepKinds || a == b }

// finish returns the whole sequence as one loop, with evenly spaced stretches folded.
func (s *sequence) finish() loop {
	if s.entries == nil {
		return s.only
	}
	kept := 0 // Folding works in place: it never writes beyond what it has read.
	for i := 0; i < s.len(); kept++ {
		e, n := s.entries[i], s.evenlySpaced(i)
		if n >= minFold {
			e = s.entryOf(s.loop(i).repeat(n, s.entries[i+1].disp-e.disp), e.start)
		} else {
			n = 1
		}
		s.entries[kept] = e
		i += n
	}
	end := s.entries[s.len()]
	s.entries = append(s.entries[:kept], end)
	if kept == 1 {
		return s.loop(0)
	}
	if len(s.entries) < cap(s.entries)/2 {
		s.entries = slices.Clone(s.entries)
	}
	return loop{count: 1, size: end.start, body: newBody(s.entries, s.shapes)}
}

// evenlySpaced counts the loops, from one on, that differ only by a constant step in displacement.
func (s *sequence) evenlySpaced(from int) int {
	entries := s.entries[from:]
	first, second, n := &entries[0], &entries[1], 1
	for ; n < len(entries)-1; n++ {
		e := &entries[n]
		alike := e.shape == first.shape && entries[n+1].start-e.start == second.start-first.start && s.sameKind(e.kind, first.kind)
		if !alike || e.disp-entries[n-1].disp != second.disp-first.disp {
			break
		}
	}
	return n
}

package datatype

// A loop is count blocks, stride bytes apart. A block is a run of bytes or, if there is a body,
// further loops. Bodies are shared between types and never changed.
type loop struct {
	disp   int // of the first block, from the start of the enclosing block
	count  int
	stride int
	size   int // packed bytes of one block
	start  int // packed bytes before this loop in its body
	body   *body
	kind   Kind // of a run; meaningless where kinds were merged
}

type body struct {
	loops    []loop
	elements int  // meaningless where kinds were merged
	flat     bool // a few runs, as in a struct with padding
}

const (
	smallBody = 16 // the most loops that are copied into an enclosing body, or count as flat
	minFold   = 8  // the fewest evenly spaced blocks that are worth a loop
)

func (l *loop) isRun() bool { return l.count == 1 && l.body == nil }

func (l *loop) packedSize() int { return l.count * l.size }

// repeat returns n copies of l, stride bytes apart, without a further level where it can.
func (l loop) repeat(n, stride int) loop {
	switch {
	case n == 0 || l.size == 0:
		return loop{}
	case n == 1:
	case l.isRun() && stride == l.size:
		l.size *= n
	case l.count == 1:
		l.count, l.stride = n, stride
	case stride%l.count == 0 && stride/l.count == l.stride:
		l.count *= n
	default:
		return loop{count: n, stride: stride, size: l.packedSize(), body: newBody([]loop{l})}
	}
	return l
}

func newBody(loops []loop) *body {
	b := &body{loops: loops, flat: len(loops) <= smallBody}
	start := 0
	for i := range loops {
		l := &loops[i]
		l.start = start
		start += l.packedSize()
		b.elements += l.count * l.blockElements()
		b.flat = b.flat && l.isRun()
	}
	return b
}

func (l *loop) blockElements() int {
	if l.body != nil {
		return l.body.elements
	}
	return l.size / l.kind.Size()
}

// find returns the index of the loop that holds a packed offset.
func (b *body) find(offset int) int {
	if offset == 0 {
		return 0
	}
	lo, hi := 0, len(b.loops)
	for hi-lo > 1 {
		if mid := (lo + hi) / 2; b.loops[mid].start <= offset {
			lo = mid
		} else {
			hi = mid
		}
	}
	return lo
}

// kindAt returns the kind of the element at a packed offset.
func (l *loop) kindAt(offset int) Kind {
	for l.body != nil {
		offset %= l.size
		l = &l.body.loops[l.body.find(offset)]
		offset -= l.start
	}
	return l.kind
}

// A plan is the layout of one instance of a type and of two, from which that of any number
// follows without allocating.
type plan struct{ one, two loop }

func newPlan(l loop, extent int) plan { return plan{l, l.repeat(2, extent)} }

func (p *plan) times(n int) loop {
	l := p.two
	switch {
	case n == 0:
		return loop{}
	case n == 1:
		return p.one
	case l.isRun():
		l.size = p.one.size * n
	default:
		l.count = l.count / 2 * n
	}
	return l
}

// A sequence collects loops in packing order and merges those that touch.
type sequence struct {
	loops     []loop
	keepKinds bool
}

func (s *sequence) add(l loop, disp int) {
	l.disp += disp
	if l.count == 1 && l.body != nil && len(l.body.loops) <= smallBody {
		for _, inner := range l.body.loops {
			inner.disp += l.disp
			s.append(inner)
		}
	} else if l.size > 0 {
		s.append(l)
	}
}

func (s *sequence) append(l loop) {
	if n := len(s.loops); n > 0 {
		last := &s.loops[n-1]
		if last.isRun() && l.isRun() && last.disp+last.size == l.disp && s.sameKind(last, &l) {
			last.size += l.size
			return
		}
	}
	s.loops = append(s.loops, l)
}

func (s *sequence) sameKind(a, b *loop) bool { return !s.keepKinds || a.kind == b.kind }

// finish returns the whole sequence as one loop, with evenly spaced stretches folded.
func (s *sequence) finish() loop {
	var folded []loop
	size := 0
	for rest := s.loops; len(rest) > 0; {
		l, n := rest[0], s.evenlySpaced(rest)
		if n >= minFold {
			l = l.repeat(n, rest[1].disp-l.disp)
		} else {
			n = 1
		}
		folded, rest = append(folded, l), rest[n:]
		size += l.packedSize()
	}
	switch len(folded) {
	case 0:
		return loop{}
	case 1:
		return folded[0]
	}
	return loop{count: 1, size: size, body: newBody(folded)}
}

// evenlySpaced counts the leading loops that differ only by a constant step in displacement.
func (s *sequence) evenlySpaced(loops []loop) int {
	first, n := &loops[0], 1
	for ; n < len(loops); n++ {
		l := &loops[n]
		alike := l.count == first.count && l.stride == first.stride && l.size == first.size &&
			l.body == first.body && s.sameKind(l, first)
		if !alike || l.disp-loops[n-1].disp != loops[1].disp-first.disp {
			break
		}
	}
	return n
}

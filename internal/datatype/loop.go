package datatype

import "sync/atomic"

// A loop is count blocks, stride bytes apart. A block is a run of bytes or, if there is a body,
// further loops. Bodies are shared between types and never changed.
type loop struct {
	disp   int // of the first block, from the start of the enclosing block
	count  int
	stride int
	size   int // packed bytes of one block
	body   *body
	kind   Kind // of a run; meaningless where kinds were merged
}

// A body is a list of loops in packing order. An irregular type has one for each block, so they are kept small.
type body struct {
	entries  []entry // one for each loop, and a last one whose start is the body's size
	shapes   []loop  // the distinct loops that are not runs, each at displacement zero
	elements int     // meaningless where kinds were merged
	flat     bool    // a few runs, as in a struct with padding
}

// An entry places a run or a shape in a body. Its size is the distance to the next entry's start.
type entry struct {
	disp  int
	start int   // packed bytes before it
	shape int32 // an index into the body's shapes, or noShape for a run
	kind  Kind  // of a run
}

const (
	noShape = -1

	smallBody = 16 // the most loops that are copied into an enclosing body, or count as flat
	minFold   = 8  // the fewest evenly spaced blocks that are worth a loop
)

func (l *loop) isRun() bool { return l.count == 1 && l.body == nil }

func (l *loop) packedSize() int { return l.count * l.size }

// repeat returns n copies of l, stride bytes apart, without a further level where it can.
func (l loop) repeat(n, stride int) loop {
	if extended, ok := l.extend(n, stride); ok {
		return extended
	}
	return loop{count: n, stride: stride, size: l.packedSize(), body: bodyOf(l)}
}

// extend is repeat if that takes no further level. Otherwise it returns l and false.
func (l loop) extend(n, stride int) (loop, bool) {
	switch {
	case n == 0 || l.size == 0:
		return loop{}, true
	case n == 1:
	case l.isRun() && stride == l.size:
		l.size *= n
	case l.count == 1:
		l.count, l.stride = n, stride
	case isProduct(stride, l.count, l.stride):
		l.count *= n
	default:
		return l, false
	}
	return l, true
}

// bodyOf returns the body that consists of l, which is not a run.
func bodyOf(l loop) *body {
	entries := []entry{{disp: l.disp}, {start: l.packedSize()}}
	l.disp = 0
	return newBody(entries, []loop{l})
}

func newBody(entries []entry, shapes []loop) *body {
	b := &body{entries: entries, shapes: shapes}
	b.flat = b.len() <= smallBody
	for i := range b.len() {
		l := b.loop(i)
		b.elements += l.elements()
		b.flat = b.flat && l.isRun()
	}
	return b
}

func (b *body) len() int { return len(b.entries) - 1 }

func (b *body) loop(i int) loop {
	e := &b.entries[i]
	if e.shape == noShape {
		return loop{disp: e.disp, count: 1, size: b.entries[i+1].start - e.start, kind: e.kind}
	}
	l := b.shapes[e.shape]
	l.disp = e.disp
	return l
}

func (l *loop) elements() int { return l.count * l.blockElements() }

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
	lo, hi := 0, b.len()
	for hi-lo > 1 {
		if mid := (lo + hi) / 2; b.entries[mid].start <= offset {
			lo = mid
		} else {
			hi = mid
		}
	}
	return lo
}

// kindAt returns the kind of the element at a packed offset.
func (l loop) kindAt(offset int) Kind {
	for l.body != nil {
		offset %= l.size
		i := l.body.find(offset)
		offset -= l.body.entries[i].start
		l = l.body.loop(i)
	}
	return l.kind
}

// A plan is the layout of one instance of a type, from which that of any number follows.
type plan struct {
	one    loop
	extent int
	nested atomic.Pointer[body] // of one, once several instances have needed a further level
}

func (p *plan) times(n int) loop {
	if n == 1 {
		return p.one
	}
	l, ok := p.one.extend(n, p.extent)
	if ok {
		return l
	}
	if p.nested.Load() == nil {
		p.nested.CompareAndSwap(nil, bodyOf(l))
	}
	return loop{count: n, stride: p.extent, size: l.packedSize(), body: p.nested.Load()}
}

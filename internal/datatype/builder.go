package datatype

import "github.com/muster-mpi/muster/internal/errclass"

// A builder makes a type out of blocks of other types. After the first error it does nothing.
type builder struct {
	checked
	t            *Type
	bounded      bool // some block has given t bounds
	bytes, typed sequence
	mixed        bool // the parts differ in kind, so that typed is needed beside bytes
}

// start begins the type that a call describes. The builder keeps the call's slices.
func (b *builder) start(c Contents) {
	b.t = &Type{call: call{long: &longCall{Contents: c}, combiner: uint8(c.Combiner)}}
	b.inspect(c.Types)
}

// startShort is start for a call with one type and up to three numbers, of which the ints come first.
func (b *builder) startShort(combiner Combiner, part *Type, ints int, numbers ...int) {
	b.t = new(Type)
	c := &b.t.call
	c.combiner, c.part[0], c.ints, c.addresses = uint8(combiner), part, uint8(ints), uint8(len(numbers)-ints)
	for i, n := range numbers { //nolint:staticcheck // A call of copy costs more than three stores.
		c.numbers[i] = n
	}
	b.inspect(c.part[:])
}

func (b *builder) inspect(parts []*Type) {
	b.typed.keepKinds = true
	kind := NoKind
	for _, part := range parts {
		if err := part.Err(); err != nil {
			b.t.err = err
			return
		}
		b.t.depth = max(b.t.depth, part.depth+1)
		if part.size > 0 {
			b.mixed = b.mixed || part.kind == NoKind || kind != NoKind && kind != part.kind
			kind = part.kind
		}
	}
	b.requireDepth()
}

// expect makes room for n blocks.
func (b *builder) expect(n int) { b.bytes.blocks, b.typed.blocks = n, n }

func (b *builder) requireDepth() {
	if b.t.depth > MaxDepth {
		b.require(false, errclass.Type, "datatypes nest more than %d deep", MaxDepth)
	}
}

func (b *builder) ok() bool { return b.t.err == nil && !b.overflow }

func (b *builder) require(condition bool, class errclass.Class, format string, args ...any) {
	if !condition && b.t.err == nil {
		b.t.err = errclass.New(class, b.t.combiner().String()+": "+format, args...)
	}
}

func (b *builder) requireCount(what string, n int) {
	if n < 0 {
		b.require(false, errclass.Count, "%s %d is negative", what, n)
	}
}

// scale converts a number of extents of part to bytes.
func (b *builder) scale(n int, part *Type) int {
	if !b.ok() {
		return 0
	}
	return b.mul(n, part.Extent())
}

// block adds blockLen instances of part at a displacement in bytes.
func (b *builder) block(part *Type, disp, blockLen int) { b.blocks(part, disp, 1, blockLen, 0) }

// blocks adds count blocks of blockLen instances of part, the first at disp and stride bytes apart.
func (b *builder) blocks(part *Type, disp, count, blockLen, stride int) {
	b.requireCount("count", count)
	b.requireCount("block length", blockLen)
	if !b.ok() || count == 0 || blockLen == 0 {
		return
	}
	cover := func(lo, hi int) (int, int) {
		lo, hi = b.spread(lo, hi, 0, blockLen, part.Extent())
		return b.spread(lo, hi, disp, count, stride)
	}
	if part.size == 0 && !part.marked {
		return
	}
	lo, hi := cover(part.lb, part.ub)
	b.widen(lo, hi, part.marked)
	if part.size == 0 {
		return
	}
	if part.trueLB != part.lb || part.trueUB != part.ub {
		lo, hi = cover(part.trueLB, part.trueUB)
	}
	b.addData(part, b.mul(count, blockLen), lo, hi)
	b.t.grain = gcd(gcd(b.t.grain, part.grain), disp)
	if blockLen > 1 {
		b.t.grain = gcd(b.t.grain, part.Extent())
	}
	if count > 1 {
		b.t.grain = gcd(b.t.grain, stride)
	}
	if b.overflow {
		return
	}
	b.bytes.add(part.bytes.times(blockLen).repeat(count, stride), disp)
	if b.mixed {
		b.typed.add(part.typed.times(blockLen).repeat(count, stride), disp)
	}
}

func (b *builder) widen(lb, ub int, marked bool) {
	t := b.t
	switch {
	case !b.bounded || marked && !t.marked:
		t.lb, t.ub, t.marked, b.bounded = lb, ub, marked, true
	case marked == t.marked:
		t.lb, t.ub = min(t.lb, lb), max(t.ub, ub)
	}
}

// addData accounts for n instances of part, which lie within [lo, hi).
func (b *builder) addData(part *Type, n, lo, hi int) {
	t := b.t
	if t.size == 0 {
		t.trueLB, t.trueUB, t.kind, t.unit = lo, hi, part.kind, part.unit
	}
	if t.kind != part.kind {
		t.kind = NoKind
	}
	if t.unit != part.unit {
		t.unit = nil
	}
	t.trueLB, t.trueUB = min(t.trueLB, lo), max(t.trueUB, hi)
	t.align = max(t.align, part.align)
	t.size = b.add(t.size, b.mul(n, part.size))
	t.elements += n * part.elements // Neither exceeds the size.
	t.external += n * part.external
}

// resize sets bounds that stick.
func (b *builder) resize(lb, extent int) {
	b.t.lb, b.t.ub, b.t.marked = lb, b.add(lb, extent), true
}

// pad rounds the extent up as a C compiler does that of a struct, unless it was set by Resized.
func (b *builder) pad() {
	if t := b.t; !t.marked {
		t.ub = b.add(t.ub, mod(-t.Extent(), t.Align()))
	}
}

func (b *builder) finish() *Type {
	t := b.t
	b.sub(t.ub, t.lb)
	b.sub(t.trueUB, t.trueLB)
	if b.overflow {
		b.require(false, errclass.ValueTooLarge, "the size or the bounds overflow 64 bits")
	}
	if t.err != nil {
		return &Type{err: t.err}
	}
	t.setLayout(b.bytes.finish())
	if b.mixed {
		t.typed = &plan{one: b.typed.finish(), extent: t.Extent()}
	}
	return t
}

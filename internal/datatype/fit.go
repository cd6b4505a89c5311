package datatype

import "math"

// A fit records that up to count instances of a type fit a slice of elem.
type fit struct {
	elem  *Type
	count int
}

// fits reports whether each basic element of count instances of t falls on one of the same kind
// in a slice of elem. Only a type that picks fields out of elem allocates, and only once.
func (t *Type) fits(elem *Type, count int) bool {
	step := t.Extent()
	if count == 1 {
		step = 0
	}
	period := elem.Extent()
	if elem.dense && elem.kind != NoKind {
		if elem.kind == Uint8 {
			return true
		}
		period = elem.kind.Size()
	}
	if t.unit == elem && divides(period, t.grain) && divides(period, step) {
		return true
	}
	if known := t.fit.Load(); known != nil && known.elem == elem && count <= known.count {
		return true
	}
	layout := t.typed.times(count)
	if !newFitter(elem, period).fits(&layout, 0) {
		return false
	}
	if step%period == 0 && count > 1 {
		count = math.MaxInt
	}
	t.fit.Store(&fit{elem, count})
	return true
}

// A fitter checks a layout against an endless array. It works modulo the array's period, so its
// time does not depend on the layout's counts.
type fitter struct {
	starts []Kind // of the element that starts at each offset in a period
	passed map[placement]bool
}

type placement struct {
	body   *body
	offset int
}

func newFitter(elem *Type, period int) *fitter {
	f := &fitter{starts: make([]Kind, period), passed: map[placement]bool{}}
	elem.typed.one.walk(0, 0, func(disp, size int, kind Kind) bool {
		for at := disp; at < min(disp+size, period); at += kind.Size() {
			f.starts[at] = kind
		}
		return true
	})
	return f
}

func (f *fitter) fits(l *loop, at int) bool {
	period := len(f.starts)
	at = mod(at+l.disp, period)
	for range f.distinct(l.count, l.stride) {
		if !f.blockFits(l, at) {
			return false
		}
		at = mod(at+l.stride%period, period)
	}
	return true
}

// distinct returns how many of count places, stride apart, differ modulo the period.
func (f *fitter) distinct(count, stride int) int {
	return min(count, len(f.starts)/gcd(stride, len(f.starts)))
}

func (f *fitter) blockFits(l *loop, at int) bool {
	if l.body == nil {
		size := l.kind.Size()
		for i := range f.distinct(l.size/size, size) {
			if f.starts[(at+i*size)%len(f.starts)] != l.kind {
				return false
			}
		}
		return true
	}
	if f.passed[placement{l.body, at}] {
		return true
	}
	for i := range l.body.len() {
		if inner := l.body.loop(i); !f.fits(&inner, at) {
			return false
		}
	}
	f.passed[placement{l.body, at}] = true
	return true
}

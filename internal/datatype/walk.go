package datatype

import "iter"

// Runs yields the displacement and length of each run of bytes in count instances, in packing
// order, from a packed offset on. Runs that touch may come separately.
func (t *Type) Runs(count, from int) iter.Seq2[int, int] {
	return func(yield func(disp, length int) bool) {
		layout := t.bytes.times(count)
		layout.walk(0, from, func(disp, size int, _ Kind) bool { return yield(disp, size) })
	}
}

// Signature yields the kinds of the elements of one instance in order, each with a repeat count.
// Equal kinds may follow each other.
func (t *Type) Signature() iter.Seq2[Kind, int] {
	return func(yield func(Kind, int) bool) {
		if t.kind != NoKind {
			yield(t.kind, t.elements)
			return
		}
		t.typed.one.walk(0, 0, func(_, size int, kind Kind) bool { return yield(kind, size/kind.Size()) })
	}
}

// walk visits the runs of a loop placed at a displacement, after skipping some packed bytes.
// It stops and returns false when visit does.
func (l loop) walk(at, skip int, visit func(disp, size int, kind Kind) bool) bool {
	if l.size == 0 {
		return true
	}
	if l.isRun() {
		return skip >= l.size || visit(at+l.disp+skip, l.size-skip, l.kind)
	}
	for i, skip := skip/l.size, skip%l.size; i < l.count; i, skip = i+1, 0 {
		block := at + l.disp + i*l.stride
		if l.body == nil {
			if !visit(block+skip, l.size-skip, l.kind) {
				return false
			}
			continue
		}
		for j := l.body.find(skip); j < l.body.len(); j++ {
			if !l.body.loop(j).walk(block, max(skip-l.body.entries[j].start, 0), visit) {
				return false
			}
		}
	}
	return true
}

// Count returns the number of whole instances in some packed bytes, and whether nothing is left over.
func (t *Type) Count(bytes int) (n int, whole bool) {
	if t.size == 0 {
		return 0, bytes == 0
	}
	return bytes / t.size, bytes%t.size == 0
}

// Elements returns the number of whole basic elements in some packed bytes, and whether nothing
// is left over.
func (t *Type) Elements(bytes int) (n int, whole bool) {
	if t.size == 0 {
		return 0, bytes == 0
	}
	if t.kind != NoKind {
		return bytes / t.kind.Size(), bytes%t.kind.Size() == 0
	}
	n, bytes = bytes/t.size*t.elements, bytes%t.size
	l := t.typed.one
	for l.body != nil {
		n, bytes = n+bytes/l.size*l.body.elements, bytes%l.size
		i := l.body.find(bytes)
		for j := range i {
			before := l.body.loop(j)
			n += before.elements()
		}
		bytes -= l.body.entries[i].start
		l = l.body.loop(i)
	}
	return n + bytes/l.kind.Size(), bytes%l.kind.Size() == 0
}

// ElementBytes returns the packed size of the first n basic elements: the inverse of Elements.
// It reports false if n is negative, the type is empty and n is not, or the size overflows.
func (t *Type) ElementBytes(n int) (bytes int, ok bool) {
	if n < 0 || t.size == 0 {
		return 0, n == 0
	}
	var c checked
	whole := c.mul(n/t.elements, t.size)
	n %= t.elements
	l := t.typed.one
	for l.body != nil {
		b, i := l.body, 0
		bytes, n = bytes+n/b.elements*l.size, n%b.elements
		for l = b.loop(0); n >= l.elements(); l = b.loop(i) {
			n -= l.elements()
			i++
		}
		bytes += b.entries[i].start
	}
	bytes = c.add(whole, bytes+n*l.kind.Size())
	return bytes, !c.overflow
}

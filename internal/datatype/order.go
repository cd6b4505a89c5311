package datatype

// KindRuns is Runs with the kinds kept apart. It calls visit until that returns false.
func (t *Type) KindRuns(count, from int, visit func(disp, length int, kind Kind) bool) {
	layout := t.typed.times(count)
	layout.walk(0, from, visit)
}

// Ascends reports whether the runs of count instances start in order of displacement, and whether each also starts
// at or after the end of the one before. Its time does not depend on the number of runs.
func (t *Type) Ascends(count int) (starts, apart bool) {
	layout := t.bytes.times(count)
	if layout.size == 0 {
		return true, true
	}
	c := layout.bounds(map[*body]runBounds{})
	return c.starts, c.apart
}

// runBounds says where the first run of some loops starts, and where the last one starts and ends.
type runBounds struct {
	first, last, end int
	starts, apart    bool
}

func (c runBounds) moved(by int) runBounds {
	return runBounds{c.first + by, c.last + by, c.end + by, c.starts, c.apart}
}

func (c runBounds) then(next runBounds) runBounds {
	return runBounds{c.first, next.last, next.end,
		c.starts && next.starts && c.last <= next.first, c.apart && next.apart && c.end <= next.first}
}

func (l loop) bounds(known map[*body]runBounds) runBounds {
	block, ok := known[l.body]
	if l.body == nil {
		block = runBounds{end: l.size, starts: true, apart: true}
	} else if !ok {
		block = l.body.loop(0).bounds(known)
		for i := 1; i < l.body.len(); i++ {
			block = block.then(l.body.loop(i).bounds(known))
		}
		known[l.body] = block
	}
	if l.count > 1 {
		block = block.then(block.moved(l.stride))
		block.last, block.end = block.last+(l.count-2)*l.stride, block.end+(l.count-2)*l.stride
	}
	return block.moved(l.disp)
}

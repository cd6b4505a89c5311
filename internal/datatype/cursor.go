package datatype

import "unsafe"

// A Cursor copies between a Buffer and its packed form, a piece at a time. Its only state is the
// packed offset: each call finds its place in the loop tree afresh, by division and bisection.
// It never allocates, and may be copied. The zero Cursor is at the end of an empty buffer.
type Cursor struct {
	base   unsafe.Pointer
	layout loop
	offset int
}

// Reset puts the cursor at the start of b. Resetting to the zero Buffer lets go of the memory.
func (c *Cursor) Reset(b Buffer) {
	*c = Cursor{base: b.Base}
	if b.Count > 0 {
		c.layout = b.Type.bytes.times(b.Count)
	}
}

// ResetShifted is Reset for a buffer whose Base is the address of displacement disp and not of
// zero, which may lie outside its memory.
func (c *Cursor) ResetShifted(b Buffer, disp int) {
	c.Reset(b)
	c.layout.disp -= disp
}

// Seek moves to a packed offset, or to the nearer end if that is outside the buffer.
func (c *Cursor) Seek(packedOffset int) { c.offset = min(max(packedOffset, 0), c.layout.packedSize()) }

// Offset returns the number of packed bytes before the cursor.
func (c *Cursor) Offset() int { return c.offset }

// Pack fills dst with the next bytes of the buffer, as far as there are any, and returns how many.
func (c *Cursor) Pack(dst []byte) int { return c.advance(mover{c.base, false}, dst) }

// Unpack stores src as the next bytes of the buffer, as far as there is room, and returns how many.
func (c *Cursor) Unpack(src []byte) int { return c.advance(mover{c.base, true}, src) }

func (c *Cursor) advance(m mover, packed []byte) int {
	n := min(len(packed), c.layout.packedSize()-c.offset)
	if n > 0 {
		m.loop(&c.layout, 0, c.offset, packed[:n])
		c.offset += n
	}
	return n
}

// Copy copies as many packed bytes from src to dst as both have, and returns how many.
// The two may overlap only if both are contiguous.
func Copy(dst, src Buffer) int {
	to, toContiguous := dst.Bytes()
	from, fromContiguous := src.Bytes()
	if toContiguous && fromContiguous {
		return copy(to, from)
	}
	var reader, writer Cursor
	reader.Reset(src)
	writer.Reset(dst)
	switch {
	case toContiguous:
		return reader.Pack(to)
	case fromContiguous:
		return writer.Unpack(from)
	}
	return relay(&writer, &reader)
}

// relay copies through a piece small enough to stay in the first-level cache.
//
//go:noinline
func relay(writer, reader *Cursor) int {
	var piece [4096]byte
	for {
		if writer.Unpack(piece[:reader.Pack(piece[:])]) < len(piece) {
			return writer.offset
		}
	}
}

// A mover copies in one direction. It keeps places in memory as displacements and makes a pointer
// only to bytes that it is about to touch, since any other might lie outside the object.
type mover struct {
	base   unsafe.Pointer
	unpack bool
}

// loop moves the bytes of l, placed at a displacement, from packed offset skip until l or packed
// ends. It returns how many.
func (m mover) loop(l *loop, at, skip int, packed []byte) int {
	at += l.disp
	left, done := l.count, 0
	if skip > 0 {
		before := skip / l.size
		at, left, skip = at+before*l.stride, left-before, skip%l.size
	}
	if skip > 0 {
		done = m.block(l, at, skip, packed)
		at, left = at+l.stride, left-1
	}
	whole := left
	if room := len(packed) - done; room < left*l.size {
		whole = room / l.size
	}
	if whole > 0 {
		m.wholeBlocks(l, at, whole, packed[done:])
		done += whole * l.size
	}
	if whole < left && done < len(packed) {
		done += m.block(l, at+whole*l.stride, 0, packed[done:])
	}
	return done
}

// block is like loop for one block of l.
func (m mover) block(l *loop, at, skip int, packed []byte) int {
	if l.body == nil {
		n := min(l.size-skip, len(packed))
		m.run(at+skip, packed[:n])
		return n
	}
	loops := l.body.loops[l.body.find(skip):]
	skip -= loops[0].start
	done := 0
	for i := 0; i < len(loops) && done < len(packed); i, skip = i+1, 0 {
		if inner := &loops[i]; inner.isRun() && skip == 0 && inner.size <= len(packed)-done {
			m.run(at+inner.disp, packed[done:done+inner.size])
			done += inner.size
		} else {
			done += m.loop(inner, at, skip, packed[done:])
		}
	}
	return done
}

func (m mover) wholeBlocks(l *loop, at, n int, packed []byte) {
	switch {
	case l.body == nil:
		m.strided(at, l.stride, packed, l.size, n, l.size)
	case l.body.flat && n >= minFold:
		m.fieldByField(l, at, n, packed)
	default:
		for i := range n {
			m.block(l, at+i*l.stride, 0, packed[i*l.size:])
		}
	}
}

// fieldByField moves an array of structs as one strided copy for each run of the struct, in
// batches that stay in the cache.
func (m mover) fieldByField(l *loop, at, n int, packed []byte) {
	const batch = 64
	for i := 0; i < n; i += batch {
		for j := range l.body.loops {
			field := &l.body.loops[j]
			m.strided(at+i*l.stride+field.disp, l.stride, packed[i*l.size+field.start:], l.size, min(batch, n-i), field.size)
		}
	}
}

func (m mover) run(at int, packed []byte) {
	dst, src := packed, unsafe.Slice((*byte)(unsafe.Add(m.base, at)), len(packed))
	if m.unpack {
		dst, src = src, dst
	}
	copy(dst, src)
}

func (m mover) strided(at, stride int, packed []byte, packedStride, n, size int) {
	memory, stream := unsafe.Add(m.base, at), unsafe.Pointer(unsafe.SliceData(packed))
	if m.unpack {
		copyStrided(memory, stream, stride, packedStride, n, size)
	} else {
		copyStrided(stream, memory, packedStride, stride, n, size)
	}
}

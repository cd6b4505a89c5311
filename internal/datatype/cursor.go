package datatype

import (
	"unsafe"

	"github.com/muster-mpi/muster/internal/vector"
)

// A Cursor copies between a Buffer and its packed form, a piece at a time. Its only state is the
// packed offset: each call finds its place in the loop tree afresh, by division and bisection.
// Copying allocates nothing, and the Cursor may be copied. The zero Cursor is at the end of an empty buffer.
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

// Pack fills dst, which must not be longer than the buffer, from its start.
func (b Buffer) Pack(dst []byte) { b.move(false, dst) }

// Unpack stores src, which must not be longer than the buffer, at its start.
func (b Buffer) Unpack(src []byte) { b.move(true, src) }

// move spares a single instance the copy of its layout that a Cursor makes.
func (b Buffer) move(unpack bool, packed []byte) {
	switch {
	case len(packed) == 0:
	case b.Count == 1:
		mover{b.Base, unpack}.loop(&b.Type.bytes.one, 0, 0, packed)
	default:
		layout := b.Type.bytes.times(b.Count)
		mover{b.Base, unpack}.loop(&layout, 0, 0, packed)
	}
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
	return copyStaged(&writer, &reader)
}

// copyStaged copies through a piece small enough to stay in the first-level cache.
//
//go:noinline
func copyStaged(writer, reader *Cursor) int {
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
	b, i, done := l.body, 0, 0
	if skip > 0 {
		i = b.find(skip)
		done = m.entry(b, i, at, skip-b.entries[i].start, packed)
		i++
	}
	for i < b.len() && done < len(packed) {
		n, size := m.wholeShapes(b, i, at, packed[done:])
		if n == 0 {
			n, size = m.runs(b.entries[i:], at, packed[done:])
		}
		if n == 0 {
			n, size = 1, m.entry(b, i, at, 0, packed[done:])
		}
		i, done = i+n, done+size
	}
	return done
}

// entry is like loop for one entry of b.
func (m mover) entry(b *body, i, at, skip int, packed []byte) int {
	e := &b.entries[i]
	if e.shape == noShape {
		n := min(b.entries[i+1].start-e.start-skip, len(packed))
		m.run(at+e.disp+skip, packed[:n])
		return n
	}
	return m.loop(&b.shapes[e.shape], at+e.disp, skip, packed)
}

// wholeShapes is like runs for the entries of b, from one on, that are not runs.
func (m mover) wholeShapes(b *body, from, at int, packed []byte) (n, done int) {
	entries := b.entries[from:]
	for ; n+1 < len(entries); n++ {
		e := &entries[n]
		size := entries[n+1].start - e.start
		if e.shape == noShape || size > len(packed)-done {
			break
		}
		switch l := &b.shapes[e.shape]; {
		case l.body == nil:
			m.strided(at+e.disp, l.stride, packed[done:], l.size, l.count, l.size)
		case l.count == 1 && l.body.flat:
			alike := 1
			for alike < batch && n+alike+1 < len(entries) && entries[n+alike].shape == e.shape && (alike+1)*size <= len(packed)-done {
				alike++
			}
			m.listedFields(entries[n:n+alike], l, at, packed[done:])
			n, size = n+alike-1, alike*size
		default:
			m.wholeBlocks(l, at+e.disp, l.count, packed[done:])
		}
		done += size
	}
	return n, done
}

// runs moves the leading entries that are runs and fit packed whole. It returns how many they were, and their size.
// The last entry only marks the end.
func (m mover) runs(entries []entry, at int, packed []byte) (n, done int) {
	for ; n+1 < len(entries); n++ {
		e := &entries[n]
		size := entries[n+1].start - e.start
		if e.shape != noShape || size > len(packed)-done {
			break
		}
		dst, src := unsafe.Pointer(&packed[done]), unsafe.Add(m.base, at+e.disp)
		if m.unpack {
			dst, src = src, dst
		}
		switch size {
		case 8:
			*(*[8]byte)(dst) = *(*[8]byte)(src)
		case 4:
			*(*[4]byte)(dst) = *(*[4]byte)(src)
		default:
			copyBytes(dst, src, size)
		}
		done += size
	}
	return n, done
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

// batch is how many structs are moved field by field at a time, so that they stay in the cache.
const batch = 64

// fieldByField moves an array of structs as one strided copy for each run of the struct.
func (m mover) fieldByField(l *loop, at, n int, packed []byte) {
	for i := 0; i < n; i += batch {
		for j := range l.body.len() {
			field := &l.body.entries[j]
			size := l.body.entries[j+1].start - field.start
			m.strided(at+i*l.stride+field.disp, l.stride, packed[i*l.size+field.start:], l.size, min(batch, n-i), size)
		}
	}
}

// listedFields is fieldByField for structs of one shape at the displacements of some entries.
func (m mover) listedFields(entries []entry, l *loop, at int, packed []byte) {
	if len(entries) < minFold {
		for i := range entries {
			m.runs(l.body.entries, at+entries[i].disp, packed[i*l.size:])
		}
		return
	}
	for j := range l.body.len() {
		field := &l.body.entries[j]
		at, stream := at+field.disp, unsafe.Pointer(&packed[field.start])
		switch size := l.body.entries[j+1].start - field.start; {
		case size < 2:
			moveListed[[1]byte](m, entries, at, stream, l.size, size)
		case size < 4:
			moveListed[[2]byte](m, entries, at, stream, l.size, size)
		case size < 8:
			moveListed[[4]byte](m, entries, at, stream, l.size, size)
		case size < 16:
			moveListed[[8]byte](m, entries, at, stream, l.size, size)
		case size <= 32:
			moveListed[[16]byte](m, entries, at, stream, l.size, size)
		default:
			for i := range entries {
				m.run(at+entries[i].disp, packed[i*l.size+field.start:][:size])
			}
		}
	}
}

// moveListed moves a block of up to two Words for each entry, as copyEnds does.
func moveListed[Word any](m mover, entries []entry, at int, packed unsafe.Pointer, packedStride, size int) {
	last := size - int(unsafe.Sizeof(*new(Word)))
	for i := range entries {
		dst, src := unsafe.Add(packed, i*packedStride), unsafe.Add(m.base, at+entries[i].disp)
		if m.unpack {
			dst, src = src, dst
		}
		*(*Word)(dst) = *(*Word)(src)
		*(*Word)(unsafe.Add(dst, last)) = *(*Word)(unsafe.Add(src, last))
	}
}

func (m mover) run(at int, packed []byte) {
	dst, src := packed, unsafe.Slice((*byte)(unsafe.Add(m.base, at)), len(packed))
	if m.unpack {
		dst, src = src, dst
	}
	vector.Copy(dst, src)
}

func (m mover) strided(at, stride int, packed []byte, packedStride, n, size int) {
	memory, stream := unsafe.Add(m.base, at), unsafe.Pointer(unsafe.SliceData(packed))
	if m.unpack {
		copyStrided(memory, stream, stride, packedStride, n, size)
	} else {
		copyStrided(stream, memory, packedStride, stride, n, size)
	}
}

package datatype

import (
	"unsafe"

	"github.com/muster-mpi/muster/internal/vector"
)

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
	loops, i, done := l.body.loops, 0, 0
	if skip > 0 {
		i = l.body.find(skip)
		done = m.loop(&loops[i], at, skip-loops[i].start, packed)
		i++
	}
	for ; i < len(loops) && done < len(packed); i++ {
		n, size := m.runs(loops[i:], at, packed[done:])
		if i, done = i+n, done+size; i < len(loops) {
			done += m.loop(&loops[i], at, 0, packed[done:])
		}
	}
	return done
}

// runs moves the leading loops that are single runs and fit packed whole. It returns how many they
// were, and their size.
func (m mover) runs(loops []loop, at int, packed []byte) (n, done int) {
	for n = range loops {
		l := &loops[n]
		if !l.isRun() || l.size > len(packed)-done {
			return n, done
		}
		dst, src := unsafe.Pointer(&packed[done]), unsafe.Add(m.base, at+l.disp)
		if m.unpack {
			dst, src = src, dst
		}
		switch l.size {
		case 8:
			*(*[8]byte)(dst) = *(*[8]byte)(src)
		case 4:
			*(*[4]byte)(dst) = *(*[4]byte)(src)
		default:
			copyBytes(dst, src, l.size)
		}
		done += l.size
	}
	return len(loops), done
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

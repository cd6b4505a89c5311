package shm

import (
	"runtime"
	"sync/atomic"
	"unsafe"

	"github.com/muster-mpi/muster/internal/transport"
)

// A ring is one direction between two processes: a circle of cells, one for each frame, and a circle of bulk bytes
// for payloads that do not fit their cell. Cells hold nothing but cells, so old payload can never pass for a flag.

const (
	lineSize    = 64
	cellCount   = 512
	inlineSize  = 32
	controlSize = int(unsafe.Sizeof(control{}))
)

// A cell is one cache line, so a small message costs the reader one miss.
type cell struct {
	// Everything else must be visible before seq: the reader trusts the cell, and its bulk bytes, once seq matches.
	seq    atomic.Uint32
	size   uint16
	kind   transport.Kind
	header transport.Header
	inline [inlineSize]byte
}

// control is the start of the shared memory. Words that different sides write are 128 bytes apart.
type control struct {
	// A side that is about to sleep sets its flag and then looks once more. The other side publishes and then reads
	// the flag. Go's atomics are sequentially consistent, so at least one of them sees the other.
	readerAsleep atomic.Uint32
	_            [124]byte
	alerted      atomic.Uint32 // a doorbell is on its way
	_            [124]byte
	readCells    atomic.Uint32
	readBulk     atomic.Uint32
	writerAsleep atomic.Uint32
	_            [116]byte
	chunkCounter atomic.Uint64
	_            [120]byte
	cells        [cellCount]cell
}

// A position counts cells and bulk bytes from the ring's start. Both wrap around at 2^32.
type position struct{ cells, bulk uint32 }

type ring struct {
	*control
	bulk   []byte // a power of two long
	memory []byte
	next   position
}

func newRing(memory []byte) ring {
	return ring{control: (*control)(unsafe.Pointer(&memory[0])), bulk: memory[controlSize:], memory: memory}
}

// place returns where the next bulk payload lies, and the bulk position after it. A payload never wraps.
func (r *ring) place(size int) (payload []byte, after uint32) {
	length := uint32(len(r.bulk))
	padded := uint32(size+lineSize-1) &^ (lineSize - 1)
	start := r.next.bulk & (length - 1)
	after = r.next.bulk + padded
	if start+padded > length {
		after, start = after+length-start, 0
	}
	return r.bulk[start:][:size], after
}

type writer struct {
	ring
	read      position // as last seen, so that the reader's line is only fetched when the ring looks full
	size      int
	afterBulk uint32
	fence     atomic.Uint32 // written only for the ordering that it brings
}

func (w *writer) reserve(size int) ([]byte, bool) {
	for w.next.cells-w.read.cells == cellCount {
		if !w.refresh() {
			return nil, false
		}
	}
	w.size, w.afterBulk = size, w.next.bulk
	if size <= inlineSize {
		return w.cells[w.next.cells%cellCount].inline[:size], true
	}
	payload, after := w.place(size)
	for after-w.read.bulk > uint32(len(w.bulk)) {
		if !w.refresh() {
			return nil, false
		}
	}
	w.afterBulk = after
	return payload, true
}

// seemFull makes a writer that has no ring yet refuse frames, without another test on the way of each message.
func (w *writer) seemFull() { w.next.cells = w.read.cells + cellCount }

// refresh reports whether the reader has freed anything since the last look.
func (w *writer) refresh() bool {
	if w.control == nil {
		return false
	}
	before := w.read
	w.read = position{w.readCells.Load(), w.readBulk.Load()}
	return w.read != before
}

// commit publishes the reserved frame and reports whether the reader must be woken.
func (w *writer) commit(kind transport.Kind, header transport.Header) bool {
	c := &w.cells[w.next.cells%cellCount]
	c.size, c.kind, c.header = uint16(w.size), kind, header
	w.next = position{w.next.cells + 1, w.afterBulk}
	return w.raise(c)
}

// raise sets the flag of the newest cell, and reports whether the reader must be woken.
func (w *writer) raise(c *cell) bool {
	if runtime.GOARCH == "amd64" {
		// An atomic store would wait for the cell's other stores, and a spinning reader takes the line back in that
		// gap, which adds a third to the latency. Stores keep their order here, so only the look at readerAsleep
		// needs a fence.
		*(*uint32)(unsafe.Pointer(&c.seq)) = w.next.cells
		w.fence.Store(0)
	} else {
		c.seq.Store(w.next.cells)
	}
	return take(&w.readerAsleep)
}

// cellAhead returns the cell that is worth asking for early, since storing its seq waits until this core owns the line.
// Asking further ahead, or at the reader, measures slower.
func (w *writer) cellAhead() []byte {
	return (*[lineSize]byte)(unsafe.Pointer(&w.cells[(w.next.cells+2)%cellCount]))[:]
}

func take(flag *atomic.Uint32) bool { return flag.Load() != 0 && flag.Swap(0) != 0 }

// set writes a flag only if that changes it, which keeps its line shared.
func set(flag *atomic.Uint32, value uint32) {
	if flag.Load() != value {
		flag.Store(value)
	}
}

type reader struct {
	ring
	published position
}

// peek returns the next frame's cell, or nil.
func (r *reader) peek() *cell {
	if c := &r.cells[r.next.cells%cellCount]; c.seq.Load() == r.next.cells+1 {
		return c
	}
	return nil
}

// bulkPayload steps over the payload of a cell that has it in the bulk bytes.
func (r *reader) bulkPayload(c *cell) (payload []byte) {
	payload, r.next.bulk = r.place(int(c.size))
	return payload
}

// shouldPublish reports whether an eighth of the ring has been read and not freed. What stays unpublished is too
// little to hold back a writer whose frames have all been read.
func (r *reader) shouldPublish() bool {
	return r.next.cells-r.published.cells >= cellCount/8 || r.next.bulk-r.published.bulk >= uint32(len(r.bulk)/8)
}

// publish frees what has been read, and reports whether the writer must be woken.
func (r *reader) publish() bool {
	r.published = r.next
	r.readBulk.Store(r.next.bulk)
	r.readCells.Store(r.next.cells)
	return take(&r.writerAsleep)
}

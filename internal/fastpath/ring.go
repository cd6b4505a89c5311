package fastpath

import (
	"runtime"
	"sync/atomic"
	"unsafe"

	"github.com/muster-mpi/muster/internal/vector"
)

// A ring is one direction between two processes: a circle of cells, one for each frame, and a circle of bulk bytes
// for payloads that do not fit their cell. Cells hold nothing but cells, so old payload can never pass for a flag.
//
// On arm64 Go's atomic stores are STLR and its loads LDAR, so each of these holds there too:
//
//   - Cell.Seq: the writer's plain stores come before its store, and the reader's plain loads after its load.
//   - Control.Read: the reader's loads of a frame come before its store, and the writer reuses the space after its load.
//   - The asleep flags: a side that is about to sleep raises its flag and then looks once more. The other side publishes
//     and then reads the flag. An LDAR never passes an earlier STLR, so at least one of them sees the other. C must use
//     sequential consistency for these, since an acquiring load may be an LDAPR, which does pass.

// The sizes of a ring's parts.
const (
	LineSize    = 64
	CellCount   = 512
	InlineSize  = 32
	ControlSize = int(unsafe.Sizeof(Control{}))
)

// A Kind tells the matcher what a frame is for.
type Kind uint8

// The kinds that C knows too.
const (
	Eager       Kind = 0 // a whole standard message
	Synchronous Kind = 1 // a whole synchronous one, after IDSize bytes that name its send
	Finish      Kind = 7 // the answer to that, with those bytes as its Context
)

// IDSize is the size of what names an operation to the peer.
const IDSize = 8

// A Header travels with each frame. That of a message is its envelope.
type Header struct {
	Context, Label uint64
	Source, Tag    int32
}

// A Cell is one cache line, so a small message costs the reader one miss.
type Cell struct {
	Seq    atomic.Uint32 // the number of the frame, from 1; it is written last
	Size   uint16
	Kind   Kind
	Header Header
	Inline [InlineSize]byte
}

// A Control is the start of a ring's shared memory. The bulk bytes follow it.
type Control struct {
	Read         atomic.Uint64 // the Position up to which the writer may reuse the ring
	WriterAsleep atomic.Uint32
	_            [116]byte
	Cells        [CellCount]Cell
}

// A Position counts cells and bulk bytes from the start. Both wrap around at 2^32.
type Position struct{ Cells, Bulk uint32 }

// Word packs a position for an atomic access.
func (p Position) Word() uint64 { return uint64(p.Bulk)<<32 | uint64(p.Cells) }

// PositionOf undoes Word.
func PositionOf(word uint64) Position { return Position{uint32(word), uint32(word >> 32)} }

// Place returns where a payload starts in a circle of bulk bytes, whose length is a power of two, and the bulk position
// after it. A payload takes whole lines, and never wraps.
func Place(position, length uint32, size int) (start, after uint32) {
	padded := uint32(size+LineSize-1) &^ (LineSize - 1)
	start = position & (length - 1)
	if start+padded > length {
		return 0, position + length - start + padded
	}
	return start, position + padded
}

// Lower takes down an asleep flag, and reports whether it was up. The caller must then wake its owner.
func Lower(asleep *atomic.Uint32) bool { return asleep.Load() != 0 && asleep.Swap(0) != 0 }

// A Ring is one side's view of a ring.
type Ring struct {
	Control  Address[Control]
	Next     Position
	BulkSize uint32
}

// NewRing takes zeroed shared memory: a Control, and a power of two of bulk bytes.
func NewRing(memory []byte) Ring {
	return Ring{Control: Address[Control](unsafe.Pointer(&memory[0])), BulkSize: uint32(len(memory) - ControlSize)}
}

func (r *Ring) cell(position uint32) *Cell { return &r.Control.Pointer().Cells[position%CellCount] }

// place returns where the next bulk payload lies, and the bulk position after it.
func (r *Ring) place(size int) (payload []byte, after uint32) {
	start, after := Place(r.Next.Bulk, r.BulkSize, size)
	return unsafe.Slice((*byte)(unsafe.Add(unsafe.Pointer(r.Control.Pointer()), ControlSize+int(start))), size), after
}

// A Writer is the sending side of a ring.
type Writer struct {
	Ring
	Read         Position // as last seen, so that the reader's line is only fetched when the ring looks full
	ReaderAsleep Address[atomic.Uint32]

	size, afterBulk uint32        // from Reserve to Commit
	fence           atomic.Uint32 // written only for the ordering that it brings
}

// Reserve returns the space for the next frame's payload, or false if the ring is full.
func (w *Writer) Reserve(size int) ([]byte, bool) {
	for w.Next.Cells-w.Read.Cells == CellCount {
		if !w.Refresh() {
			return nil, false
		}
	}
	w.size, w.afterBulk = uint32(size), w.Next.Bulk
	if size <= InlineSize {
		return w.cell(w.Next.Cells).Inline[:size], true
	}
	payload, after := w.place(size)
	for after-w.Read.Bulk > w.BulkSize {
		if !w.Refresh() {
			return nil, false
		}
	}
	w.afterBulk = after
	return payload, true
}

// Refresh reports whether the reader has freed anything since the last look.
func (w *Writer) Refresh() bool {
	before := w.Read
	w.Read = PositionOf(w.Control.Pointer().Read.Load())
	return w.Read != before
}

// Commit publishes the reserved frame. The caller must then Lower the reader's flag.
func (w *Writer) Commit(kind Kind, header Header) {
	c := w.cell(w.Next.Cells)
	c.Size, c.Kind, c.Header = uint16(w.size), kind, header
	w.Next = Position{w.Next.Cells + 1, w.afterBulk}
	w.raise(c)
	vector.WillWrite(w.cellAhead())
}

// raise sets the flag of the newest cell.
func (w *Writer) raise(c *Cell) {
	if runtime.GOARCH == "amd64" {
		// An atomic store would wait for the cell's other stores, and a spinning reader takes the line back in that
		// gap, which adds a third to the latency. Stores keep their order here, so only the look at ReaderAsleep
		// needs a fence.
		*(*uint32)(unsafe.Pointer(&c.Seq)) = w.Next.Cells
		w.fence.Store(0)
	} else {
		c.Seq.Store(w.Next.Cells)
	}
}

// cellAhead returns the cell that is worth asking for early, since storing its Seq waits until this core owns the line.
// Asking further ahead, or at the reader, measures slower.
func (w *Writer) cellAhead() []byte {
	return (*[LineSize]byte)(unsafe.Pointer(w.cell(w.Next.Cells + 2)))[:]
}

// A Reader is the receiving side of a ring.
type Reader struct {
	Ring
	Published Position
}

// Peek returns the next frame's cell, or nil.
func (r *Reader) Peek() *Cell {
	if c := r.cell(r.Next.Cells); c.Seq.Load() == r.Next.Cells+1 {
		return c
	}
	return nil
}

// Take steps over the cell that Peek has returned. Its payload stays valid until Publish.
func (r *Reader) Take(c *Cell) (payload []byte) {
	r.Next.Cells++
	if c.Size <= InlineSize {
		return c.Inline[:c.Size]
	}
	payload, r.Next.Bulk = r.place(int(c.Size))
	return payload
}

// ShouldPublish reports whether an eighth of the ring has been read and not freed. What stays unpublished is too
// little to hold back a writer whose frames have all been read.
func (r *Reader) ShouldPublish() bool {
	return r.Next.Cells-r.Published.Cells >= CellCount/8 || r.Next.Bulk-r.Published.Bulk >= r.BulkSize/8
}

// Publish frees what has been read. It returns the writer's flag, which the caller must Lower.
func (r *Reader) Publish() (writerAsleep *atomic.Uint32) {
	control := r.Control.Pointer()
	r.Published = r.Next
	control.Read.Store(r.Next.Word())
	return &control.WriterAsleep
}

// ReadAhead asks for the frames that follow c, which Peek has returned, so that their cache misses overlap with its own.
// It guesses that they have the size of c.
func (r *Reader) ReadAhead(c *Cell, frames int) {
	const mostBytes = 1 << 10
	next := (r.Next.Cells + 1) % CellCount
	cells := r.Control.Pointer().Cells[next:min(int(next)+frames, CellCount)]
	vector.WillRead(unsafe.Pointer(&cells[0]), len(cells)*LineSize)
	if size := int(c.Size); size > InlineSize {
		payload, _ := r.place(size)
		vector.WillRead(unsafe.Pointer(&payload[0]), min(size*(frames+1), mostBytes))
	}
}

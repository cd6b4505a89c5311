package shm

import (
	"sync/atomic"

	"github.com/muster-mpi/muster/internal/fastpath"
	"github.com/muster-mpi/muster/internal/transport"
)

// The queue is a ring with many writers. A writer:
//
//  1. notes in its port which cell it is about to claim;
//  2. claims that cell, and bulk bytes, by a compare-and-swap of the tail, or else starts again;
//  3. fills them in, and stores the cell's seq;
//  4. clears the note.
//
// The reader takes the cells in order, so a writer that dies between 2 and 3 would block it for good. But that writer's
// note stays. If the tail has passed the noted cell, no living writer has a note of it, and after that its seq is still
// not set, then nobody will ever set it. The reader's process then fills it in as void.
//
// Every word named here is accessed with Go's atomics, which on arm64 too have one total order and carry the plain
// accesses before a store to whoever loads it. So seq publishes the frame, head gives its space back, a note is visible
// before its claim, and a seq before the note is cleared. The asleep flags work as a ring's do.

const (
	queueCells  = 512
	queueBulk   = 128 << 10
	queueInline = 24
)

type queue struct {
	tail          atomic.Uint64 // the fastpath.Position up to which writers have claimed
	_             [120]byte
	head          atomic.Uint64 // and up to which they may reuse
	writersAsleep atomic.Uint32 // some port's flag may be up
	_             [116]byte
	cells         [queueCells]queueCell
	bulk          [queueBulk]byte
}

// A queueCell is one cache line.
type queueCell struct {
	seq       atomic.Uint32
	size      uint16
	kind      transport.Kind
	use       cellUse
	header    transport.Header
	bulkAfter uint32 // the bulk position after this frame
	port      uint16
	_         uint16
	inline    [queueInline]byte
}

type cellUse uint8

const (
	holdsFrame cellUse = iota
	startsRing         // the writer's later frames are in its ring
	void
)

func noteOf(cell uint32) uint64 { return 1<<32 | uint64(cell) }

func (q *queue) cell(position uint32) *queueCell { return &q.cells[position%queueCells] }

func (q *queue) payload(c *queueCell) []byte {
	if c.size <= queueInline {
		return c.inline[:c.size]
	}
	padded := (uint32(c.size) + fastpath.LineSize - 1) &^ (fastpath.LineSize - 1)
	return q.bulk[(c.bulkAfter-padded)%queueBulk:][:c.size]
}

// isWritten reports whether a claimed cell is finished. It may even have been read and used again.
func (q *queue) isWritten(position uint32) bool {
	return int32(q.cell(position).seq.Load()-position) > 0
}

// A queueWriter is one writer's part.
type queueWriter struct {
	claimed  uint32            // the cell, from claim to publish
	fullHead fastpath.Position // when the queue was last found full
}

// claim takes steps 1 and 2. If it returns a cell, publish must follow.
func (w *queueWriter) claim(o *outbox, size int) *queueCell {
	for {
		word := o.tail.Load()
		tail, head := fastpath.PositionOf(word), fastpath.PositionOf(o.head.Load())
		next := fastpath.Position{Cells: tail.Cells + 1, Bulk: tail.Bulk}
		if size > queueInline {
			_, next.Bulk = fastpath.Place(tail.Bulk, queueBulk, size)
		}
		if next.Cells-head.Cells > queueCells || next.Bulk-head.Bulk > queueBulk {
			if o.tail.Load() != word {
				continue // The head may have passed the tail that was loaded.
			}
			if o.port.claim.Load() != 0 {
				o.port.claim.Store(0)
			}
			w.fullHead = head
			return nil
		}
		o.port.claim.Store(noteOf(tail.Cells))
		if o.tail.CompareAndSwap(word, next.Word()) {
			c := o.cell(tail.Cells)
			c.size, c.bulkAfter, c.port = uint16(size), next.Bulk, o.portIndex
			w.claimed = tail.Cells
			return c
		}
	}
}

// publish takes steps 3 and 4.
func (w *queueWriter) publish(o *outbox, use cellUse, kind transport.Kind, header transport.Header) {
	c := o.cell(w.claimed)
	c.use, c.kind, c.header = use, kind, header
	c.seq.Store(w.claimed + 1)
	o.port.claim.Store(0)
}

// A queueReader is the owner's part.
type queueReader struct{ next, published fastpath.Position }

// peek returns the next cell, or nil.
func (r *queueReader) peek(q *queue) *queueCell {
	if c := q.cell(r.next.Cells); c.seq.Load() == r.next.Cells+1 {
		return c
	}
	return nil
}

// step passes the cell that peek has returned.
func (r *queueReader) step(q *queue, c *queueCell) {
	r.next.Cells++
	if c.use != void {
		r.next.Bulk = c.bulkAfter
	} else if tail := fastpath.PositionOf(q.tail.Load()); tail.Cells == r.next.Cells {
		r.next.Bulk = tail.Bulk // Otherwise the next cell frees the bulk bytes that the dead writer claimed.
	}
}

// publish frees what has been read once that is an eighth of the queue, and reports whether writers must be woken.
func (r *queueReader) publish(q *queue) bool {
	if r.next.Cells-r.published.Cells < queueCells/8 && r.next.Bulk-r.published.Bulk < queueBulk/8 {
		return false
	}
	r.published = r.next
	q.head.Store(r.next.Word())
	return fastpath.Lower(&q.writersAsleep)
}

// hasUnfinished reports whether some writer is between steps 2 and 3. It needs no lock.
func (q *queue) hasUnfinished() bool {
	head := fastpath.PositionOf(q.head.Load()).Cells
	for position := fastpath.PositionOf(q.tail.Load()).Cells; position != head; position-- {
		if !q.isWritten(position - 1) {
			return true
		}
	}
	return false
}

// abandon makes the cell of a dead writer's note void if need be. It reports false if it must be called again, because
// a writer that is not known to be dead has the same note. It needs no lock, but only one goroutine may call it.
func (b *inbox) abandon(note uint64) bool {
	position := uint32(note)
	if int32(fastpath.PositionOf(b.tail.Load()).Cells-position) <= 0 {
		return true
	}
	for _, p := range b.usedPorts {
		if p.claim.Load() == note {
			return false
		}
	}
	if !b.isWritten(position) {
		b.cell(position).use = void
		b.cell(position).seq.Store(position + 1)
	}
	return true
}

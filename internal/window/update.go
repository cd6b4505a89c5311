package window

import (
	"bytes"
	"sync"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/reduce"
	"github.com/muster-mpi/muster/internal/vector"
)

// A scratch is the memory for applying one record.
type scratch struct {
	window *Window
	kernel reduce.Kernel
	spans  []span
	pieces [][]byte // of the target's memory
	// updated is as large as any record. The other two serve direct accesses.
	updated           [batchSize]byte
	operands, fetched [batchSize / 2]byte
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

func (s *scratch) release() {
	clear(s.pieces)
	s.window = nil
	scratches.Put(s)
}

func (s *scratch) gather(packed []byte) {
	for _, piece := range s.pieces {
		packed = packed[copy(packed, piece):]
	}
}

func (s *scratch) scatter(packed []byte) {
	for _, piece := range s.pieces {
		packed = packed[copy(piece, packed):]
	}
}

// apply performs a record on the pieces. old has the record's size, and gets what a fetching record fetches.
func (s *scratch) apply(t *target, h *recordHeader, operands, old []byte) {
	switch {
	case h.command == cmdPut:
		s.scatter(operands)
	case h.command == cmdGet:
		s.gather(old)
	case len(s.pieces) == 1 && s.window.tryAtomic(t, h.element, s.pieces[0], operands, operands[min(len(old), len(operands)):], old):
	default:
		s.window.lockAccumulates(&t.control.accumulates)
		s.combine(h, operands, old)
		t.control.accumulates.unlock()
	}
}

// combine is apply for an accumulating record, under the accumulate lock.
func (s *scratch) combine(h *recordHeader, operands, old []byte) {
	if len(s.pieces) == 1 && h.command == cmdAccumulate && h.element.op > opNoOp {
		s.kernel.CombineIn(h.mode, s.pieces[0], operands, s.pieces[0])
		return
	}
	s.gather(old)
	switch {
	case h.element.op == opNoOp, h.command == cmdSwap && !bytes.Equal(old, operands[len(old):]):
	case h.element.op == opReplace:
		s.scatter(operands[:len(old)])
	default:
		updated := s.updated[:len(old)]
		s.kernel.CombineIn(h.mode, updated, operands, old)
		s.scatter(updated)
	}
}

// An Update is a predefined operation on one type of element, ready to be applied to mapped memory.
type Update struct {
	element element
	kernel  reduce.Kernel
}

// NewUpdate returns nil if the operation cannot accumulate the type.
func NewUpdate(op reduce.Op, t *datatype.Type) *Update {
	a := Access{Kind: GetAccumulate, Op: op, Type: t, Origin: datatype.Buffer{Type: t}, size: t.Size()}
	if a.findElement() != nil {
		return nil
	}
	return &a.Update
}

// lockedBytes bounds what is updated in one hold of the accumulate lock, so that other origins get their turns.
const lockedBytes = 64 << 10

// Apply combines operands into part of the memory that Mapped returned for a rank, with no copy in between. If old is
// not empty it gets the earlier values. A compare-and-swap, of one element, also has compare.
func (w *Window) Apply(u *Update, rank int, memory, operands, compare, old []byte) {
	t := w.nearTarget(rank)
	if u.element.hasAtomic() && w.tryAtomic(t, u.element, memory, operands, compare, old) {
		return
	}
	var size int
	for done := 0; done < len(memory); done += size {
		size = len(memory) - done
		if size > lockedBytes {
			size = lockedBytes - lockedBytes%int(u.element.unit)
		}
		part := memory[done:][:size]
		w.lockAccumulates(&t.control.accumulates)
		if len(old) > 0 {
			vector.Copy(old[done:][:size], part)
		}
		switch {
		case u.element.op == opNoOp, len(compare) > 0 && !bytes.Equal(part, compare):
		case u.element.op == opReplace:
			vector.Copy(part, operands[done:][:size])
		default:
			u.kernel.Reduce(operands[done:], part)
		}
		t.control.accumulates.unlock()
	}
}

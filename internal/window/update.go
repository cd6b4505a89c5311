package window

import (
	"bytes"
	"encoding/binary"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/muster-mpi/muster/internal/reduce"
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
	case t.sharedOnHost && h.element.isWord():
		s.updateWords(t, h, operands, old)
	default:
		s.window.lockAccumulates(t.control)
		s.gather(old)
		if updated := s.combine(h, operands, old); updated != nil {
			s.scatter(updated)
		}
		t.control.accumulateLock.Store(0)
	}
}

// combine returns what is to replace old, or nil if it stays.
func (s *scratch) combine(h *recordHeader, operands, old []byte) []byte {
	switch {
	case h.element.op == opNoOp, h.command == cmdSwap && !bytes.Equal(old, operands[len(old):]):
		return nil
	case h.element.op == opReplace:
		return operands[:len(old)]
	}
	updated := s.updated[:len(old)]
	s.kernel.CombineIn(h.mode, updated, operands, old)
	return updated
}

// lockAccumulates takes the accumulate lock. Its holders only work through one record, and wait for nothing, but one
// may die.
func (w *Window) lockAccumulates(c *controlBlock) {
	for spins := 1; c.accumulateLock.Load() != 0 || !c.accumulateLock.CompareAndSwap(0, uint32(w.own.rank+1)); spins++ {
		if spins%256 != 0 {
			continue
		}
		if holder := c.accumulateLock.Load(); holder != 0 && w.comm.Owner().Table.IsDead(w.targets[holder-1].peer) {
			c.accumulateLock.CompareAndSwap(holder, 0)
		}
		w.engine.Relax()
	}
}

// updateWords uses atomics on the pieces that are aligned. Each piece is whole elements.
func (s *scratch) updateWords(t *target, h *recordHeader, operands, old []byte) {
	for _, piece := range s.pieces {
		before := old[:len(piece)]
		switch first := unsafe.Pointer(&piece[0]); {
		case uintptr(first)%uintptr(h.element.unit) != 0:
			s.window.lockAccumulates(t.control)
			copy(before, piece)
			copy(piece, s.combine(h, operands, before))
			t.control.accumulateLock.Store(0)
		case h.element.unit == 4:
			updateAtomically[uint32](s, h, first, operands, before)
		default:
			updateAtomically[uint64](s, h, first, operands, before)
		}
		old, operands = old[len(piece):], operands[min(len(piece), len(operands)):]
	}
}

func updateAtomically[W word](s *scratch, h *recordHeader, first unsafe.Pointer, operands, old []byte) {
	size := int(unsafe.Sizeof(W(0)))
	if h.element.op == opSum && isInteger(h.element.kind) {
		for at := 0; at < len(old); at += size {
			addend := get[W](operands[at:])
			set(old[at:], add(unsafe.Add(first, at), addend)-addend)
		}
		return
	}
	// The kernel works on a snapshot of all the words, and again on each that has changed since.
	for at := 0; at < len(old); at += size {
		set(old[at:], load[W](unsafe.Add(first, at)))
	}
	updated := s.combine(h, operands, old)
	for at := 0; at < len(updated); at += size {
		place, before, after := unsafe.Add(first, at), old[at:at+size], get[W](updated[at:])
		for !compareAndSwap(place, get[W](before), after) {
			set(before, load[W](place))
			// This reuses the start of updated, which is done with.
			again := s.combine(h, operands[at:], before)
			if again == nil {
				break
			}
			after = get[W](again)
		}
	}
}

type word interface{ uint32 | uint64 }

func get[W word](p []byte) W {
	if unsafe.Sizeof(W(0)) == 4 {
		return W(binary.NativeEndian.Uint32(p))
	}
	return W(binary.NativeEndian.Uint64(p))
}

func set[W word](p []byte, value W) {
	if unsafe.Sizeof(value) == 4 {
		binary.NativeEndian.PutUint32(p, uint32(value))
	} else {
		binary.NativeEndian.PutUint64(p, uint64(value))
	}
}

func load[W word](place unsafe.Pointer) W {
	if unsafe.Sizeof(W(0)) == 4 {
		return W(atomic.LoadUint32((*uint32)(place)))
	}
	return W(atomic.LoadUint64((*uint64)(place)))
}

func add[W word](place unsafe.Pointer, addend W) W {
	if unsafe.Sizeof(addend) == 4 {
		return W(atomic.AddUint32((*uint32)(place), uint32(addend)))
	}
	return W(atomic.AddUint64((*uint64)(place), uint64(addend)))
}

func compareAndSwap[W word](place unsafe.Pointer, before, after W) bool {
	if unsafe.Sizeof(before) == 4 {
		return atomic.CompareAndSwapUint32((*uint32)(place), uint32(before), uint32(after))
	}
	return atomic.CompareAndSwapUint64((*uint64)(place), uint64(before), uint64(after))
}

package window

import (
	"encoding/binary"
	"sync/atomic"
	"unsafe"
)

// hasAtomic reports whether the processor updates the element in one atomic instruction.
func (e element) hasAtomic() bool {
	return (e.unit == 4 || e.unit == 8) && (e.op == opReplace || e.op == opNoOp || e.op == opSum && isInteger(e.kind))
}

// tryAtomic updates memory if it is one aligned element that has an atomic instruction, and the target's accumulate
// lock can be shared. Only a compare-and-swap has compare, and only a call that fetches needs old.
func (w *Window) tryAtomic(t *target, e element, memory, operand, compare, old []byte) bool {
	place := unsafe.Pointer(unsafe.SliceData(memory))
	if len(memory) != int(e.unit) || !e.hasAtomic() || uintptr(place)&uintptr(e.unit-1) != 0 {
		return false
	}
	sharers := t.control.accumulates.tryShare(w.own.rank)
	if sharers == nil {
		return false
	}
	var before [8]byte
	if e.unit == 4 {
		binary.NativeEndian.PutUint32(before[:], updateWord[uint32]((*atomic.Uint32)(place), e.op, operand, compare))
	} else {
		binary.NativeEndian.PutUint64(before[:], updateWord[uint64]((*atomic.Uint64)(place), e.op, operand, compare))
	}
	sharers.Add(-1)
	copy(old, before[:e.unit])
	return true
}

type atomicWord[W any] interface {
	Load() W
	Add(W) W
	Swap(W) W
	CompareAndSwap(W, W) bool
}

// updateWord returns the earlier value.
func updateWord[W uint32 | uint64](place atomicWord[W], op uint8, operand, compare []byte) W {
	if op == opNoOp {
		return place.Load()
	}
	value := wordOf[W](operand)
	switch {
	case op == opSum:
		return place.Add(value) - value
	case len(compare) == 0:
		return place.Swap(value)
	}
	for expected := wordOf[W](compare); ; {
		if before := place.Load(); before != expected || place.CompareAndSwap(expected, value) {
			return before
		}
	}
}

func wordOf[W uint32 | uint64](p []byte) W {
	if unsafe.Sizeof(W(0)) == 4 {
		return W(binary.NativeEndian.Uint32(p))
	}
	return W(binary.NativeEndian.Uint64(p))
}

// FetchAndAdd adds to an aligned word of the memory that Mapped returned for a rank, and returns the earlier value.
func (w *Window) FetchAndAdd(rank int, word *uint64, addend uint64) uint64 {
	l := &w.nearTarget(rank).control.accumulates
	sharers := l.tryShare(w.own.rank)
	if sharers == nil {
		w.lockAccumulates(l)
		defer l.unlock()
		return atomic.AddUint64(word, addend) - addend
	}
	before := atomic.AddUint64(word, addend) - addend
	sharers.Add(-1)
	return before
}

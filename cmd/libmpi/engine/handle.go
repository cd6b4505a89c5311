//go:build cgo && linux

package main

import (
	"sync"
	"sync/atomic"

	"github.com/muster-mpi/muster/internal/errclass"
)

// A Handle is a C handle: the index of a slot, and above that a generation, which tells a freed handle from the
// slot's next. It fits an int, so MPI_Comm_toint and its kin are casts. Predefined handles have generation zero.
type Handle int

const (
	indexBits      = 24
	lastGeneration = 1<<(31-indexBits) - 1
	chunkBits      = 10 // The first chunk holds the predefined handles.
	chunkSize      = 1 << chunkBits
)

func (h Handle) index() int       { return int(h) & (1<<indexBits - 1) }
func (h Handle) predefined() bool { return h < chunkSize }

// A table holds the objects of one kind. Slots never move and are read without a lock: whatever gave a thread the
// handle also ordered it after the slot's writing.
type table[T any] struct {
	noun     string
	null     Handle
	nullName string
	class    errclass.Class
	// repeats makes a slot keep its generation, so that the handle freed last is the next one made.
	repeats bool

	chunks atomic.Pointer[[]*[chunkSize]slot[T]] // no longer than need be, since every collection scans it
	mu     sync.Mutex
	used   int
	spare  []Handle // the last handles of free slots
}

type slot[T any] struct {
	handle Handle // zero while free
	value  T
}

func newTable[T any](noun string, null Handle, nullName string, class errclass.Class) *table[T] {
	t := &table[T]{noun: noun, null: null, nullName: nullName, class: class, used: chunkSize}
	t.chunks.Store(&[]*[chunkSize]slot[T]{new([chunkSize]slot[T])})
	return t
}

func (t *table[T]) addChunk() {
	chunks := append(*t.chunks.Load(), new([chunkSize]slot[T]))
	t.chunks.Store(&chunks)
}

func (t *table[T]) slot(h Handle) *slot[T] {
	if chunks, i := *t.chunks.Load(), h.index()>>chunkBits; i < len(chunks) {
		return &chunks[i][h&(chunkSize-1)]
	}
	return nil
}

// find returns nil if h names nothing.
func (t *table[T]) find(h Handle) *T {
	if s := t.slot(h); s != nil && s.handle == h && h != 0 {
		return &s.value
	}
	return nil
}

// get refuses the call if h names nothing.
func (t *table[T]) get(c *Call, h Handle) (value T) {
	if found := t.find(h); found != nil {
		return *found
	}
	c.refuse(t.invalid(h))
	return value
}

func (t *table[T]) invalid(h Handle) error {
	if h == t.null {
		return errclass.New(t.class, "the %s is %s", t.noun, t.nullName)
	}
	return errclass.New(t.class, "%#x is no %s, or one that has been freed", uint(h), t.noun)
}

func (t *table[T]) define(h Handle, value T) { *t.slot(h) = slot[T]{h, value} }

func (t *table[T]) add(value T) Handle {
	t.mu.Lock()
	var h Handle
	if last := len(t.spare) - 1; last >= 0 {
		h, t.spare = t.spare[last], t.spare[:last]
	} else {
		h = t.grow()
	}
	t.mu.Unlock()
	if generation := h >> indexBits; generation == 0 || !t.repeats {
		h = (generation%lastGeneration+1)<<indexBits | Handle(h.index())
	}
	t.define(h, value)
	return h
}

func (t *table[T]) grow() Handle {
	if t.used == 1<<indexBits {
		die(MPI_ERR_NO_MEM, errclass.Site{Op: "a new " + t.noun, Rank: rankInJob()}.String()+
			": all 16 million handles of this kind are in use: the program does not free them")
	}
	if t.used%chunkSize == 0 {
		t.addChunk()
	}
	t.used++
	return Handle(t.used - 1)
}

func (t *table[T]) remove(h Handle) {
	t.mu.Lock()
	if s := t.slot(h); s.handle == h {
		if *s = (slot[T]{}); !h.predefined() {
			t.spare = append(t.spare, h)
		}
	}
	t.mu.Unlock()
}

// forFreeing is get for a call that will free the object, which must not be predefined.
func (t *table[T]) forFreeing(c *Call, h Handle) T {
	value := t.get(c, h)
	if h.predefined() {
		c.refuse(errclass.New(t.class, "a predefined %s cannot be freed", t.noun))
	}
	return value
}

// free removes the object and makes the program's handle null.
func (t *table[T]) free(h *Handle) {
	t.remove(*h)
	*h = t.null
}

package match

import "slices"

// requestIDs maps the ids in use to their operations. An id's low half counts entries from 1, and its high half the
// uses of that entry, so a stale id is recognized. Zero is no id.
type requestIDs[T any] struct {
	entries []requestEntry[T]
	// order holds an id for each entry, those in use first, so that a walk costs nothing for those that once were.
	order []requestID
	used  int
}

type requestEntry[T any] struct {
	operation *T
	place     int // in order
}

func (t *requestIDs[T]) entry(id requestID) *requestEntry[T] { return &t.entries[uint32(id)-1] }

func (t *requestIDs[T]) assign(operation *T) requestID {
	if t.used == len(t.order) {
		t.entries = append(t.entries, requestEntry[T]{})
		t.order = append(t.order, requestID(len(t.entries)))
	}
	id := t.order[t.used]
	*t.entry(id) = requestEntry[T]{operation, t.used}
	t.used++
	return id
}

// operation returns nil for an id that has been released.
func (t *requestIDs[T]) operation(id requestID) *T {
	if entry := t.entry(id); t.order[entry.place] == id {
		return entry.operation
	}
	return nil
}

func (t *requestIDs[T]) release(id *requestID) {
	if *id == 0 {
		return
	}
	t.used--
	entry, last := t.entry(*id), t.order[t.used]
	t.order[entry.place], t.order[t.used] = last, *id+1<<32
	t.entry(last).place = entry.place
	entry.operation, *id = nil, 0
}

func (t *requestIDs[T]) inUse() int { return t.used }

// all yields the operations that hold a request id. The loop's body may end any of them.
func (t *requestIDs[T]) all(yield func(*T) bool) {
	for _, id := range slices.Clone(t.order[:t.used]) {
		if operation := t.operation(id); operation != nil && !yield(operation) {
			return
		}
	}
}

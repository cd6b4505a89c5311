package match

import "slices"

// tickets maps the tickets in use to their operations. Zero is no ticket.
type tickets[T any] struct {
	entries []ticketEntry[T] // by ticket, less one
	// order holds every ticket, those in use first, so that a walk costs nothing for those that once were.
	order []ticket
	used  int
}

type ticketEntry[T any] struct {
	holder *T
	place  int // in order
}

func (t *tickets[T]) issue(holder *T) ticket {
	if t.used == len(t.order) {
		t.entries = append(t.entries, ticketEntry[T]{})
		t.order = append(t.order, ticket(len(t.entries)))
	}
	issued := t.order[t.used]
	t.entries[issued-1] = ticketEntry[T]{holder, t.used}
	t.used++
	return issued
}

func (t *tickets[T]) holder(issued ticket) *T { return t.entries[issued-1].holder }

func (t *tickets[T]) revoke(issued *ticket) {
	if *issued == 0 {
		return
	}
	t.used--
	entry, last := &t.entries[*issued-1], t.order[t.used]
	t.order[entry.place], t.order[t.used] = last, *issued
	t.entries[last-1].place = entry.place
	entry.holder, *issued = nil, 0
}

func (t *tickets[T]) inUse() int { return t.used }

// all yields the operations that hold a ticket. The loop's body may end any of them.
func (t *tickets[T]) all(yield func(*T) bool) {
	for _, issued := range slices.Clone(t.order[:t.used]) {
		if holder := t.holder(issued); holder != nil && !yield(holder) {
			return
		}
	}
}

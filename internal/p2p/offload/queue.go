package offload

// A queue is a list whose links lie in its values, so that nothing is allocated. The zero queue is empty.
type queue[T any] struct{ head, tail *place[T] }

// A place is where a value is in the one queue that it may be in.
type place[T any] struct {
	queue          *queue[T]
	previous, next *place[T]
	value          *T
}

func (q *queue[T]) empty() bool { return q.head == nil }
func (q *queue[T]) first() *T   { return q.head.value }

// all yields the values from the oldest. The loop may remove the one that it was given.
func (q *queue[T]) all(yield func(*T) bool) {
	for p := q.head; p != nil; {
		value := p.value
		if p = p.next; !yield(value) {
			return
		}
	}
}

func (p *place[T]) enter(q *queue[T], value *T) {
	*p = place[T]{queue: q, previous: q.tail, value: value}
	if q.tail == nil {
		q.head = p
	} else {
		q.tail.next = p
	}
	q.tail = p
}

// leave does nothing if the value is in no queue.
func (p *place[T]) leave() {
	q := p.queue
	if q == nil {
		return
	}
	if p.previous == nil {
		q.head = p.next
	} else {
		p.previous.next = p.next
	}
	if p.next == nil {
		q.tail = p.previous
	} else {
		p.next.previous = p.previous
	}
	p.queue, p.previous, p.next = nil, nil, nil
}

package match

// A node is a value's place in a list. It lives inside the value, so lists never allocate.
type node[T any] struct {
	prev, next *node[T]
	owner      *T
}

type list[T any] struct{ head, tail *node[T] }

func (l *list[T]) empty() bool { return l.head == nil }

func (l *list[T]) first() *T {
	if l.head == nil {
		return nil
	}
	return l.head.owner
}

func (l *list[T]) push(n *node[T], owner *T) {
	n.prev, n.next, n.owner = l.tail, nil, owner
	if l.tail == nil {
		l.head = n
	} else {
		l.tail.next = n
	}
	l.tail = n
}

func (l *list[T]) remove(n *node[T]) {
	if n.prev == nil {
		l.head = n.next
	} else {
		n.prev.next = n.next
	}
	if n.next == nil {
		l.tail = n.prev
	} else {
		n.next.prev = n.prev
	}
}

// all yields the values in order. The loop's body may remove the value that it was given.
func (l *list[T]) all(yield func(*T) bool) {
	for n := l.head; n != nil; {
		owner, next := n.owner, n.next
		if !yield(owner) {
			return
		}
		n = next
	}
}

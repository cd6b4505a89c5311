// Package list has the queues of messengers: lists whose links lie in their values, so that they never allocate.
package list

// A Node is a value's place in a list. Only the list changes it.
type Node[T any] struct {
	prev, Next *Node[T]
	Owner      *T
}

// A List holds values in the order in which they were pushed. The zero value is empty.
type List[T any] struct{ head, tail *Node[T] }

// Empty reports whether the list has no value.
func (l *List[T]) Empty() bool { return l.head == nil }

// First returns the oldest value, or nil.
func (l *List[T]) First() *T {
	if l.head == nil {
		return nil
	}
	return l.head.Owner
}

// Push adds a value by a node of its own that is in no list.
func (l *List[T]) Push(n *Node[T], owner *T) {
	n.prev, n.Next, n.Owner = l.tail, nil, owner
	if l.tail == nil {
		l.head = n
	} else {
		l.tail.Next = n
	}
	l.tail = n
}

// Remove takes out a node that is in the list.
func (l *List[T]) Remove(n *Node[T]) {
	if n.prev == nil {
		l.head = n.Next
	} else {
		n.prev.Next = n.Next
	}
	if n.Next == nil {
		l.tail = n.prev
	} else {
		n.Next.prev = n.prev
	}
}

// All yields the values in order. The loop's body may remove the value that it was given.
func (l *List[T]) All(yield func(*T) bool) {
	for n := l.head; n != nil; {
		owner, next := n.Owner, n.Next
		if !yield(owner) {
			return
		}
		n = next
	}
}

// Backward yields the values from the newest.
func (l *List[T]) Backward(yield func(*T) bool) {
	for n := l.tail; n != nil && yield(n.Owner); n = n.prev {
		continue
	}
}

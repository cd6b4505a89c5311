package check

import (
	"math"
	"math/rand/v2"
)

// A rangeSet is an interval tree: a treap in order of start, whose nodes know how far their subtrees reach. Each
// operation takes logarithmic time, however the ranges overlap.
type rangeSet[V any] struct {
	root  *rangeNode[V]
	added uint64
}

type rangeNode[V any] struct {
	start, end int
	owner      int // not negative
	value      V

	serial      uint64 // orders those with the same start
	priority    uint32
	left, right *rangeNode[V]
	// reach is the greatest end in the subtree, and otherReach the greatest of a range that reacher does not own.
	reach, reacher, otherReach int
}

const nobody = -1

func (n *rangeNode[V]) reachWithout(owner int) int {
	switch {
	case n == nil:
		return math.MinInt
	case n.reacher == owner:
		return n.otherReach
	}
	return n.reach
}

func (n *rangeNode[V]) update() *rangeNode[V] {
	n.reach, n.reacher = n.end, n.owner
	for _, child := range [...]*rangeNode[V]{n.left, n.right} {
		if child != nil && child.reach > n.reach {
			n.reach, n.reacher = child.reach, child.reacher
		}
	}
	n.otherReach = max(n.left.reachWithout(n.reacher), n.right.reachWithout(n.reacher))
	if n.owner != n.reacher {
		n.otherReach = max(n.otherReach, n.end)
	}
	return n
}

func (n *rangeNode[V]) precedes(other *rangeNode[V]) bool {
	return n.start < other.start || n.start == other.start && n.serial < other.serial
}

// split divides a subtree into the nodes before and after at, which it leaves out.
func (n *rangeNode[V]) split(at *rangeNode[V]) (before, after *rangeNode[V]) {
	switch {
	case n == nil:
		return nil, nil
	case n == at:
		return n.left, n.right
	case n.precedes(at):
		n.right, after = n.right.split(at)
		return n.update(), after
	}
	before, n.left = n.left.split(at)
	return before, n.update()
}

// join returns a subtree followed by another.
func (n *rangeNode[V]) join(after *rangeNode[V]) *rangeNode[V] {
	switch {
	case n == nil:
		return after
	case after == nil:
		return n
	case n.priority > after.priority:
		n.right = n.right.join(after)
		return n.update()
	}
	after.left = n.join(after.left)
	return after.update()
}

func (s *rangeSet[V]) add(start, end, owner int, value V) *rangeNode[V] {
	s.added++
	n := &rangeNode[V]{start: start, end: end, owner: owner, value: value, serial: s.added, priority: rand.Uint32()}
	before, after := s.root.split(n)
	s.root = before.join(n.update()).join(after)
	return n
}

func (s *rangeSet[V]) remove(n *rangeNode[V]) {
	before, after := s.root.split(n)
	s.root, n.left, n.right = before.join(after), nil, nil
}

// find returns the first range that overlaps another and whose owner is not except, or nil.
func (s *rangeSet[V]) find(start, end, except int) *rangeNode[V] {
	for n := s.root; n != nil; {
		switch {
		case n.left.reachWithout(except) > start: // If none there starts early enough, none that follows does.
			n = n.left
		case n.start >= end:
			return nil
		case n.end > start && n.owner != except:
			return n
		default:
			n = n.right
		}
	}
	return nil
}

// each visits the ranges that overlap another, until visit returns false.
func (n *rangeNode[V]) each(start, end int, visit func(*rangeNode[V]) bool) bool {
	if n == nil || n.reach <= start {
		return true
	}
	return n.left.each(start, end, visit) && (n.start >= end || (n.end <= start || visit(n)) && n.right.each(start, end, visit))
}

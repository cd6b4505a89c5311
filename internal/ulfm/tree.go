package ulfm

// treeRadix is how many children a rank has while none has died. Up to one rank more than that, the tree is a star.
const treeRadix = 8

// A tree spans the ranks that are not known to be dead. Without deaths it is a heap. A rank's parent is its nearest live
// ancestor in that heap, and the lowest live rank is the root, and the parent of those that have none. Ranks that know
// of the same deaths see the same tree.
type tree struct {
	size, radix int
	isDead      func(rank int) bool
}

const noRank = -1

// neighbours returns a live rank's parent, or noRank for the root, and its children.
func (t tree) neighbours(rank int) (parent int, children []int) {
	children = t.appendChildren(nil, rank, rank)
	for parent = rank; parent > 0; {
		parent = (parent - 1) / t.radix
		if !t.isDead(parent) {
			return parent, children
		}
	}
	for parent < rank && t.isDead(parent) {
		parent++
	}
	switch {
	case parent < rank:
		return parent, children
	case rank > 0:
		children = t.appendChildren(children, 0, rank)
	}
	return noRank, children
}

// appendChildren appends the nearest live descendants of a rank, other than self.
func (t tree) appendChildren(children []int, of, self int) []int {
	for child := of*t.radix + 1; child <= (of+1)*t.radix && child < t.size; child++ {
		switch {
		case child == self:
		case t.isDead(child):
			children = t.appendChildren(children, child, self)
		default:
			children = append(children, child)
		}
	}
	return children
}

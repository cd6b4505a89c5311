package check

import (
	"fmt"
	"strings"

	"github.com/muster-mpi/muster/internal/errclass"
)

// mostRanges is how many ranges of windows and files a rank remembers, and how many runs of scattered buffers. Further
// accesses are still compared with those.
const mostRanges = 1 << 18

// An Effect is what an access does to the bytes of a window or file.
type Effect uint8

// The effects.
const (
	Writes Effect = iota
	Reads
	ReadsAtomically
	Swaps       // it may meet any accumulating call, as in a queue lock
	Accumulates // and each operation has a number of its own from here on
)

func (e Effect) conflictsWith(other Effect) bool {
	switch low, high := min(e, other), max(e, other); low {
	case Writes:
		return true
	case Reads:
		return high > ReadsAtomically
	default:
		return low >= Accumulates && low != high
	}
}

// A Class is all that decides whether an access conflicts with another to the same bytes.
type Class struct {
	Effect Effect
	// Ordered accesses of one rank follow each other, and so do not conflict.
	Ordered bool
}

// A Use is an access to a window or file, as it travels to the rank that compares it.
type Use struct {
	Class
	Rank   int // in the job
	Op     string
	Detail string // such as " with Sum"
	Where  string // in the program; it may be empty
}

// An Epoch is accesses that nothing orders. The zero Epoch is empty.
type Epoch struct {
	sets map[Class]*rangeSet[*Use]
	held map[int][]*rangeNode[*Use] // by holder
}

// Remember adds a range of an access to an epoch, until its holder is released.
func (c *Checker) Remember(e *Epoch, holder int, use *Use, start, end int) {
	if c.remembered == mostRanges {
		return
	}
	if e.sets == nil {
		e.sets, e.held = map[Class]*rangeSet[*Use]{}, map[int][]*rangeNode[*Use]{}
	}
	if e.sets[use.Class] == nil {
		e.sets[use.Class] = &rangeSet[*Use]{}
	}
	e.held[holder] = append(e.held[holder], e.sets[use.Class].add(start, end, use.Rank, use))
	c.remembered++
}

// Release forgets the ranges of a holder.
func (c *Checker) Release(e *Epoch, holder int) {
	for _, n := range e.held[holder] {
		e.sets[n.value.Class].remove(n)
	}
	c.remembered -= len(e.held[holder])
	delete(e.held, holder)
}

// Clear forgets all the ranges of an epoch.
func (c *Checker) Clear(e *Epoch) {
	for _, ranges := range e.held {
		c.remembered -= len(ranges)
	}
	*e = Epoch{}
}

// A Conflict is two accesses to the same byte.
type Conflict struct{ earlier, later *rangeNode[*Use] }

// Conflict returns one between a range of an access and the epoch, or nil.
func (e *Epoch) Conflict(use *Use, start, end int) *Conflict {
	for class, set := range e.sets {
		if !use.Effect.conflictsWith(class.Effect) {
			continue
		}
		except := nobody
		if use.Ordered && class.Ordered {
			except = use.Rank
		}
		if n := set.find(start, end, except); n != nil {
			return &Conflict{n, &rangeNode[*Use]{start: start, end: end, value: use}}
		}
	}
	return nil
}

// Finding returns the report. What says which bytes these are, and why nothing orders the accesses.
func (c *Conflict) Finding(class errclass.Class, what string) error {
	later := c.later.value
	return Finding(errclass.Site{Op: later.Op, Rank: later.Rank}, class, "conflicting accesses to %s:\n  %s\n  %s",
		what, describe(c.earlier), describe(c.later))
}

func describe(n *rangeNode[*Use]) string {
	use := n.value
	return strings.TrimSuffix(
		fmt.Sprintf("rank %d: %s%s of %d bytes at offset %d, %s", use.Rank, use.Op, use.Detail, n.end-n.start, n.start, use.Where), ", ")
}

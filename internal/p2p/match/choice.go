package match

import (
	"math/bits"
	"time"

	"github.com/muster-mpi/muster/internal/fastpath"
)

// A stream copies each byte twice, and a single copy once but through the kernel, which must pin the pages. Between
// cores that share a cache the stream takes half the time; between others it may take three times as long. Threads
// move, and a virtual machine hides which cores share what. So a receiver times its own copies, for each peer and
// power of two of sizes, and takes the cheaper way but for a trial now and then.

const (
	sizeClasses = 9 // from smallestSingleCopy; the last has no upper end
	mostStalls  = 2 // streams in a row that had to be taken over; then the sender is taken to be computing

	// The messages from one trial to the next, when the costs are far apart and when they are close. Before the first
	// such trial, each power of two is one.
	longPeriod, shortPeriod = 64, 16
)

// A timing is what some copies of one message took.
type timing struct {
	took  time.Duration
	bytes int
}

func (t *timing) add(took time.Duration, bytes int) { t.took, t.bytes = t.took+took, t.bytes+bytes }

// A cost is in nanoseconds a byte, and zero while it is unknown.
type cost float32

// update follows a fall at once and a rise slowly, since a copy may have been interrupted, or have met new pages.
func (c *cost) update(t timing) {
	if t.bytes == 0 {
		return
	}
	seen := cost(t.took) / cost(t.bytes)
	if *c == 0 || seen < *c {
		*c = seen
	} else {
		*c += (min(seen, 2**c) - *c) / 4
	}
}

// costs are those of one size class.
type costs struct {
	stream, singleCopy cost
	messages, stalls   uint32
}

// chooseStream counts a message. In a stream both sides copy all of it, and in a split copy half each.
func (c *costs) chooseStream() bool {
	c.messages++
	stream, stalls := 2*c.stream, c.stalls >= mostStalls
	cheaper := !stalls && (stream <= c.singleCopy || c.singleCopy == 0)
	period := uint32(longPeriod)
	if !stalls && max(stream, c.singleCopy) < 1.5*min(stream, c.singleCopy) {
		period = shortPeriod
	}
	trial := c.messages%period == 0 || c.messages > 1 && bits.OnesCount32(c.messages) == 1
	return cheaper != trial
}

func (p *peer) costsOf(size int) *costs {
	return &p.costs[min(bits.Len(uint(size/(2*smallestSingleCopy))), sizeClasses-1)]
}

// mayStream reports whether a message that can have a single copy leaves a choice. A copy from the sender's shared heap
// needs no system call, and a sender that shares its core is probably not running.
func (r *receive) mayStream() bool {
	return r.rts.region.Heap == 0 && !r.rts.fansOut && r.peer.fast.Slow&fastpath.NoRingIn == 0 && !r.m.engine.Oversubscribed()
}

// fansOut reports whether the rank has more to send to other peers than it has to receive, as the root of a scatter
// does. Its receivers can then copy side by side, while streams would wait for each other.
func (p *peer) fansOut() bool {
	m := p.m
	return m.sendIDs.inUse()-p.sendIDs > m.fast.Posted+m.receiveIDs.inUse()
}

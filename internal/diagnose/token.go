package diagnose

import (
	"time"
)

// Without mpirun, nobody asks the ranks anything until one of them has cause for suspicion. For that they chase the
// edges of the wait-for graph, as in the algorithm of Chandy, Misra and Haas. A rank that has stalled sends a token to
// one that it waits for. A rank that moves drops it. A stalled one adds those that it waits for, and passes it to one of
// all these that it has not visited. If none is left, some ranks wait only for each other, and rank 0 is told to examine
// the job.
//
// If every token went all the way, that would cost P² messages. So beyond a few hops a token is dropped where one of a
// higher random priority has just been, as in Chang and Roberts' election, which leaves P log P.

// A Token visits stalled ranks.
type Token struct {
	Priority        uint64
	Hops            int
	Needed, Visited Ranks
}

// A Chase is one rank's part in the search.
type Chase struct {
	Rank, Size int

	last         entry
	stalled      time.Duration // in pauses that were counted
	due, backoff time.Duration // when to send the next token, in stalled
	best         uint64        // of the tokens that have passed since bestAt
	bestAt       time.Duration
}

// ChasePause returns the time between the calls of Tick.
func ChasePause(grace time.Duration) time.Duration {
	return min(max(grace/4, shortestPause), 5*longestPause)
}

// Tick takes a glance at the rank, and reports whether it is time to start a token.
func (c *Chase) Tick(s Snapshot, pause time.Duration) bool {
	const longestBackoff = time.Minute
	before := c.last
	c.last = entry{Snapshot: s, at: time.Now()}
	was, step := &before.Snapshot, pause
	switch pace := c.last.paceSince(&before); {
	case s.State == Blocked && was.State == Blocked && !s.Moving && s.OwnStamp == was.OwnStamp:
		if s.Doubt != "" && s.computedSince(was, pause/4) {
			step = 0
		}
	case pace == moving || s.State != Blocked && s.State != Running:
		step = 0
	case pace == excused:
		step /= excusedSlowdown
	}
	if step == 0 {
		c.stalled, c.due, c.backoff, c.best = 0, 2*pause, 2*pause, 0
		return false
	}
	c.stalled += step
	if c.stalled-c.bestAt > pause {
		c.best = 0
	}
	if c.stalled < c.due {
		return false
	}
	c.due, c.backoff = c.stalled+c.backoff, min(2*c.backoff, longestBackoff)
	return true
}

// Stalled reports whether the rank had stalled at the last Tick.
func (c *Chase) Stalled() bool { return c.stalled > 0 }

// Where a token goes, other than to a rank.
const (
	Dropped   = -1
	Suspected = -2 // it has found ranks that wait only for each other
)

// Visit adds the rank to a token, given a snapshot with its Needs, and returns where the token goes next. It goes to a
// rank that this one is linked to if it can, so that it seldom opens a connection only to be dropped.
func (c *Chase) Visit(t *Token, s *Snapshot, linked func(rank int) bool) (next int) {
	const freeHops = 8
	if was := &c.last.Snapshot; !c.Stalled() || s.State != was.State || s.OwnStamp != was.OwnStamp {
		return Dropped
	}
	if t.Priority >= c.best {
		c.best, c.bestAt = t.Priority, c.stalled
	} else if t.Hops > freeHops {
		return Dropped
	}
	own := Ranks{{0, c.Size - 1}}
	if s.Needs != nil {
		own = s.Needs.Background
		for _, sets := range s.Needs.Waits {
			// One set that is stuck is enough. Tokens differ in which they try.
			own = union(own, sets[t.Priority%uint64(len(sets))])
		}
	}
	t.Hops, t.Needed, t.Visited = t.Hops+1, union(t.Needed, own), union(t.Visited, Ranks{{c.Rank, c.Rank}})
	next = Suspected
	for i := 1; i < c.Size; i++ {
		rank := (c.Rank + i) % c.Size
		switch {
		case !t.Needed.Has(rank) || t.Visited.Has(rank):
		case linked(rank):
			return rank
		case next == Suspected:
			next = rank
		}
	}
	return next
}

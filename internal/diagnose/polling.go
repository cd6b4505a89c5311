package diagnose

import (
	"slices"
	"time"
)

// A pace is what a rank has done between two snapshots.
type pace uint8

const (
	halted  pace = iota // it is blocked, or polls as fast as it can
	excused             // it waits for a connection, pauses between its polls, or computes beside them
	moving
)

// The processor time that a poll may take, with what the program does before the next. More than that is computing.
const (
	tightPoll = 250 * time.Nanosecond // a compiled loop
	loosePoll = time.Microsecond      // an interpreter's, or one over many requests
	yieldCost = 3 * time.Microsecond
	sleepCost = 50 * time.Microsecond
)

// still reports whether some ranks may only be polling, or wait for a connection, and all others are idle.
func (c round) still() bool {
	restless := func(s *Snapshot) bool { return s.Accepting || s.mayPoll() }
	return c.any(restless) && !c.any(func(s *Snapshot) bool { return !s.idle() && !restless(s) })
}

func (s *Snapshot) mayPoll() bool { return s.State == Running && !s.Moving && s.Polls > 0 }

func (e *entry) paceSince(before *entry) pace {
	now, was := &e.Snapshot, &before.Snapshot
	switch {
	case e.Job != before.Job || e.Rank != before.Rank || !now.unchangedSince(was):
		return moving
	case now.idle():
		return halted
	case now.Accepting:
		return excused
	case !now.mayPoll() || now.Polls <= was.Polls:
		return moving
	}
	polls, elapsed := time.Duration(now.Polls-was.Polls), e.at.Sub(before.at)
	used := elapsed // Ranks that share a process have no clock of their own.
	if was.CPU > 0 && now.CPU > 0 {
		const answering = 500 * time.Microsecond
		used = now.CPU - was.CPU - answering - elapsed/100 // The background goroutine takes a little too.
	}
	each := used / polls
	if now.Yields {
		each -= yieldCost
	}
	switch {
	case each <= tightPoll && used > elapsed/100 && used <= elapsed+elapsed/4: // More is another thread's.
		return halted
	case each <= loosePoll, each <= sleepCost && used < elapsed/4:
		return excused
	}
	return moving
}

// busiestSince returns the rank that is the most likely to show that the job moves, and the pace of the whole job.
func (c round) busiestSince(before round) (busiest int, fastest pace) {
	if len(c) == len(before) {
		for i := range c {
			if p := c[i].paceSince(&before[i]); p > fastest {
				busiest, fastest = i, p
			}
		}
		if fastest == moving {
			return busiest, moving
		}
	} else {
		fastest = moving
	}
	for _, likely := range []func(e entry) bool{
		func(e entry) bool { return !e.Snapshot.idle() && !e.Snapshot.mayPoll() && !e.Snapshot.Accepting },
		func(e entry) bool { return !e.Snapshot.idle() },
		func(e entry) bool { return e.Snapshot.State == Blocked },
	} {
		if i := slices.IndexFunc(c, likely); i >= 0 {
			return i, fastest
		}
	}
	return 0, fastest
}

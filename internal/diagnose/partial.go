package diagnose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// Some ranks are deadlocked while others run if they form a knot of the wait-for graph: each is blocked, only ranks of
// the knot could end its waits or make it send, and no frame is in flight among them. What the other ranks send them
// then changes nothing.
//
// One rank cannot stand for all here, so a sweep glances at every rank. Sweeps get rarer as the job gets older.
const (
	sweepsPerAge       = 8
	longestSweepPeriod = time.Minute
)

type partial struct {
	age, sweepDue, sweptAt time.Duration // in pauses that were counted
	blocked                map[memberID]blockage
	pendingKnot            bool // there is a knot whose grace period is not over
}

type memberID struct{ job, rank int }

// A blockage is a rank that the last sweep found blocked.
type blockage struct {
	last     Snapshot
	since    time.Duration
	reported bool
}

func (e *entry) id() memberID { return memberID{e.Job, e.Rank} }

func (w *Watch) sweepIfDue(ctx context.Context) error {
	if w.age < w.sweepDue {
		return nil
	}
	w.sweepDue, w.pendingKnot = w.age+min(max(w.age/sweepsPerAge, 2*w.pause), longestSweepPeriod), false
	all := newRound(w.Members()).ask(ctx, Question{Glance: true})
	suspects := w.stillBlocked(all)
	if len(suspects) == 0 || all.policy().Mode == "off" || !all.any(func(s *Snapshot) bool { return !s.idle() }) {
		return nil
	}
	suspects = suspects.ask(ctx, Question{Glance: true, Needs: true})
	for len(suspects) > 0 {
		job := suspects[0].Job
		if err := w.decideOnKnot(ctx, all, suspects.where(func(e *entry) bool { return e.Job == job })); err != nil {
			return err
		}
		suspects = suspects.where(func(e *entry) bool { return e.Job != job })
	}
	return nil
}

// stillBlocked notes a sweep, and returns the ranks that are in the same waits as in the one before.
func (w *Watch) stillBlocked(all round) round {
	before, elapsed := w.blocked, w.age-w.sweptAt
	w.blocked, w.sweptAt = map[memberID]blockage{}, w.age
	return all.where(func(e *entry) bool {
		s := &e.Snapshot
		b, was := before[e.id()]
		same := was && s.State == Blocked && s.OwnStamp == b.last.OwnStamp
		if !same && b.reported {
			w.outlived = max(w.outlived, w.age-b.since)
		}
		if s.State != Blocked || s.Blind {
			return false
		}
		// Another thread that computes may well be about to send.
		if !same || s.Doubt != "" && s.computedSince(&b.last, elapsed/4) {
			b.since, b.reported, same = w.age, b.reported && same, false
		}
		b.last = *s
		w.blocked[e.id()] = b
		return same && !s.Moving
	})
}

// knot returns the largest knot among some ranks of one job.
func (c round) knot() round {
	inside := map[int]bool{}
	for _, e := range c {
		inside[e.Rank] = e.Snapshot.State == Blocked && !e.Snapshot.Moving
	}
	isInside := func(rank int) bool { return inside[rank] }
	// A chain of waits comes undone in one pass if that runs its way, so the passes alternate.
	left := slices.Clone(c)
	for size := len(left) + 1; len(left) < size; slices.Reverse(left) {
		size = len(left)
		left = slices.DeleteFunc(left, func(e entry) bool {
			inside[e.Rank] = inside[e.Rank] && e.Snapshot.Needs.confinedTo(isInside)
			return !inside[e.Rank]
		})
	}
	slices.SortFunc(left, func(a, b entry) int { return cmp.Compare(a.Rank, b.Rank) })
	return left
}

// doubtOf says what could still get a rank of a knot going, or returns "" if nothing can.
func doubtOf(s *Snapshot, knot Ranks) string {
	if s.Doubt == "" && !s.Needs.Revokers.every(knot.Has) {
		return "a rank that runs could still make a call fail, as by revoking its communicator"
	}
	return s.Doubt
}

// certain returns the part of a knot that nothing can get going.
func (c round) certain() round {
	for size := len(c) + 1; len(c) < size; {
		ranks := c.ranks()
		size, c = len(c), c.where(func(e *entry) bool { return doubtOf(&e.Snapshot, ranks) == "" }).knot()
	}
	return c
}

func (w *Watch) decideOnKnot(ctx context.Context, all, suspects round) error {
	policy := all.policy()
	knot := suspects.where(func(e *entry) bool { return !w.blocked[e.id()].reported }).knot()
	if len(knot) == 0 {
		return nil
	}
	if certain := knot.certain(); len(certain) > 0 {
		knot = certain
	} else {
		overdue := func(e *entry) bool { return w.age-w.blocked[e.id()].since >= max(policy.Grace, 2*w.outlived) }
		knot = knot.where(overdue).knot()
		for _, e := range knot.withRunningGoroutine(ctx) {
			b := w.blocked[e.id()]
			b.since = w.age
			w.blocked[e.id()] = b
		}
		knot = knot.where(overdue).knot()
	}
	if len(knot) == 0 {
		w.pendingKnot = true
		return nil
	}
	// As for a whole job, two rounds show that nothing could move at some moment between them.
	ranks := knot.ranks()
	q := Question{Needs: true, Among: ranks}
	first := knot.ask(ctx, q)
	second := first.ask(ctx, q)
	if !w.sameWaits(second) || !second.unchangedSince(first) || !second.stuck() || len(second.knot()) < len(knot) {
		return nil
	}
	doubt := ""
	for _, e := range second {
		doubt = cmp.Or(doubt, doubtOf(&e.Snapshot, ranks))
	}
	fatal := doubt == "" && policy.Mode == "end"
	detailed := all.askDetails(ctx, Question{Last: doubt == "", Places: fatal, Ending: fatal})
	if !fatal && !w.sameWaits(detailed.where(func(e *entry) bool { return e.Job == knot[0].Job && ranks.Has(e.Rank) })) {
		return nil
	}
	who, rest := ofJob(ranks, knot[0].Job), detailed.describe(false)+detailed.bufferingHint()
	report := fmt.Sprintf("deadlock: %s can never go on, whatever the other ranks do%s", who, rest)
	switch {
	case fatal:
		return errors.New(report)
	case doubt == "":
	case ranks.single():
		report = fmt.Sprintf("possible deadlock: %s waits only for itself%s\n  The job goes on, since %s.", who, rest, doubt)
	default:
		report = fmt.Sprintf("possible deadlock: %s wait only for each other%s\n  The job goes on, since %s.", who, rest, doubt)
	}
	w.Warn(report)
	for _, e := range knot {
		b := w.blocked[e.id()]
		b.reported = true
		w.blocked[e.id()] = b
	}
	return nil
}

// sameWaits reports whether some ranks are in the waits in which the sweep found them.
func (w *Watch) sameWaits(c round) bool {
	return !slices.ContainsFunc(c, func(e entry) bool {
		return e.Snapshot.State != Blocked || e.Snapshot.OwnStamp != w.blocked[e.id()].last.OwnStamp
	})
}

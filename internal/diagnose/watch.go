package diagnose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	shortestPause, longestPause = 10 * time.Millisecond, 250 * time.Millisecond
	// The grace period runs this much slower while a stall has a likely excuse: a process computes beside its blocked
	// goroutines or threads, pauses between its polls, or waits for a connection.
	excusedSlowdown = 10
	// While the job moves, the pauses are this much longer.
	movingSlowdown = 4
	warnedPause    = 2 * time.Second
)

// A Watch looks for a deadlock among some ranks.
type Watch struct {
	// Members returns the ranks, always in the same order.
	Members func() []Member
	// Warn is given the report of a deadlock that does not end the job.
	Warn func(report string)
	// Testing makes every deadlock end the job after the grace period. It also takes a job that has been still for so
	// long for stuck where its ranks cannot tell what is in flight.
	Testing bool

	pause time.Duration
	// While the job moves, only this rank is asked.
	sampled *entry

	stall    round         // the latest, while the job is stuck or still
	stalled  time.Duration // in pauses that were counted, so that a suspended machine does not pass for a deadlock
	computed bool          // during this stall, in another goroutine or thread
	renewals int           // of this stall's grace period, for a goroutine that ran
	warned   bool          // of this stall
	outlived time.Duration // the longest stall that was reported and then ended by itself

	partial
}

// Run returns the report of a deadlock that is to end the job, or nil when ctx ends.
func (w *Watch) Run(ctx context.Context) error {
	w.pause = longestPause
	for w.sleep(ctx) {
		if err := w.look(ctx); err != nil && ctx.Err() == nil {
			return err
		}
	}
	return nil
}

// Examine is Run for a job that has given cause for suspicion. It also returns nil once that is cleared or reported.
func (w *Watch) Examine(ctx context.Context) error {
	const fewestLooks = 4
	w.pause = cmp.Or(w.pause, longestPause)
	for looks := 0; looks < fewestLooks || w.stall != nil && !w.warned || w.pendingKnot; looks++ {
		w.sweepDue = 0
		if !w.sleep(ctx) {
			break
		}
		if err := w.look(ctx); err != nil && ctx.Err() == nil {
			return err
		}
	}
	return nil
}

func (w *Watch) sleep(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(w.pause):
		w.age += w.pause
		return true
	}
}

func (w *Watch) look(ctx context.Context) error {
	if w.sampled != nil && w.sampledRankMoves(ctx) {
		w.endStall()
	} else if err := w.lookAtAll(ctx); err != nil || w.stall.stuck() {
		w.pendingKnot = false
		return err
	}
	if w.sampled == nil || w.unwatched(&w.sampled.Snapshot) {
		return nil
	}
	return w.sweepIfDue(ctx)
}

func (w *Watch) unwatched(s *Snapshot) bool { return s.Mode == "off" || s.Blind && !w.Testing }

func (w *Watch) sampledRankMoves(ctx context.Context) bool {
	before := w.sampled
	w.sampled = &newRound([]Member{before.Member}).ask(ctx, Question{Glance: true})[0]
	now := &w.sampled.Snapshot
	moves := w.unwatched(now) || w.sampled.paceSince(before) == moving
	if now.Mode != "" && !w.warned {
		w.pause = min(max(now.Grace/10, shortestPause), longestPause)
		if moves {
			w.pause *= movingSlowdown
		}
	}
	return moves
}

func (w *Watch) endStall() {
	if w.warned {
		w.outlived, w.pause = w.stalled, longestPause
	}
	w.stall, w.stalled, w.computed, w.renewals, w.warned = nil, 0, false, 0, false
}

func (w *Watch) lookAtAll(ctx context.Context) error {
	now := newRound(w.Members()).ask(ctx, Question{})
	if len(now) == 0 {
		return nil
	}
	busy, pace := now.busiestSince(w.stall)
	w.sampled = &now[busy]
	stuck := now.stuck()
	switch {
	case !stuck && !now.still() || !w.Testing && now.any(func(s *Snapshot) bool { return s.Blind }):
		w.endStall()
		return nil
	case w.stall == nil:
		w.stall = now
		return nil
	case pace == moving:
		w.endStall()
		if stuck {
			w.stall = now
		}
		return nil
	case now.computedSince(w.stall, w.pause/4):
		w.stalled, w.computed = w.stalled+w.pause/excusedSlowdown, true
	case pace == excused:
		w.stalled += w.pause / excusedSlowdown
	default:
		w.stalled += w.pause
	}
	w.stall = now
	if !stuck {
		w.warnOfHang(ctx)
		return nil
	}
	return w.decide(ctx)
}

// warnOfHang acts on a job in which nothing moves, although some ranks poll or wait for a connection.
func (w *Watch) warnOfHang(ctx context.Context) {
	policy := w.stall.policy()
	if policy.Mode == "off" || w.warned || w.stalled < max(policy.Grace, 2*w.outlived) {
		return
	}
	detailed := w.stall.askDetails(ctx, Question{Poll: true})
	if !detailed.unchangedSince(w.stall) {
		return
	}
	what, why := "every rank is blocked or only polls", "a rank that polls could still act"
	if w.stall.any(func(s *Snapshot) bool { return s.Accepting }) {
		what, why = "the job waits for a connection", "another job could still connect"
	}
	w.Warn(fmt.Sprintf("possible hang: %s, and no message is moving%s\n  The job goes on, since %s.", what, detailed.describe(false), why))
	w.warned, w.pause = true, warnedPause
}

// decide acts on a job that two rounds of questions have found stuck in the same place.
func (w *Watch) decide(ctx context.Context) error {
	policy, doubt := w.stall.policy(), w.stall.doubt()
	fatal := policy.Mode == "end" && (doubt == "" || w.Testing || policy.Checking)
	if w.stall.any(func(s *Snapshot) bool { return s.Cancellable }) {
		fatal, doubt = false, "a context could still end a wait"
	}
	// A program that has outlived a report is not told again of pauses like that one.
	if policy.Mode == "off" || w.warned || doubt != "" && w.stalled < max(policy.Grace, 2*w.outlived) {
		return nil
	}
	if doubt != "" && !w.computed && w.renewals < excusedSlowdown-1 && len(w.stall.withRunningGoroutine(ctx)) > 0 {
		w.stalled, w.renewals = 0, w.renewals+1
		return nil
	}
	detailed := w.stall.askDetails(ctx, Question{Last: doubt == "", Goroutines: w.computed || w.renewals > 0})
	if !detailed.unchangedSince(w.stall) {
		return nil
	}
	report := "deadlock: every rank is blocked and no message is moving" + detailed.describe(true) + detailed.bufferingHint()
	switch {
	case fatal && doubt != "":
		return fmt.Errorf("%s\n  Nothing has happened for %v, though %s.\n  If the program is only slow, raise %s",
			report, policy.Grace, doubt, w.graceName())
	case fatal:
		return errors.New(report)
	case doubt != "":
		w.Warn(fmt.Sprintf("possible %s\n  The job goes on, since %s.", report, doubt))
	default:
		w.Warn(report)
	}
	w.warned, w.pause = true, warnedPause
	return nil
}

func (w *Watch) graceName() string {
	if w.Testing {
		return "mpitest.DeadlockAfter"
	}
	return "MUSTER_DEADLOCK_GRACE"
}

package diagnose

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

const (
	shortestPause, longestPause = 10 * time.Millisecond, 250 * time.Millisecond
	// While a process computes beside its blocked goroutines or threads, the grace period runs this much slower.
	computingSlowdown = 10
	// While the job moves, the pauses are this much longer.
	movingSlowdown = 4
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

	stall    round         // the latest, while the job is stuck
	stalled  time.Duration // in pauses that were counted, so that a suspended machine does not pass for a deadlock
	warned   bool          // of this stall
	outlived time.Duration // the longest stall that was reported and then ended by itself
}

// Run returns the report of a deadlock that is to end the job, or nil when ctx ends.
func (w *Watch) Run(ctx context.Context) error {
	w.pause = longestPause
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(w.pause):
		}
		if w.sampled != nil && w.sampledRankMoves(ctx) {
			w.endStall()
		} else if err := w.lookAtAll(ctx); err != nil && ctx.Err() == nil {
			return err
		}
	}
}

func (w *Watch) sampledRankMoves(ctx context.Context) bool {
	before := w.sampled.Snapshot
	w.sampled = &newRound([]Member{w.sampled.Member}).ask(ctx, Question{})[0]
	now := &w.sampled.Snapshot
	unwatched := now.Mode == "off" || now.Blind && !w.Testing
	moves := unwatched || !now.idle() || !now.unchangedSince(&before)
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
	w.stall, w.stalled, w.warned = nil, 0, false
}

func (w *Watch) lookAtAll(ctx context.Context) error {
	now := newRound(w.Members()).ask(ctx, Question{})
	if len(now) == 0 {
		return nil
	}
	busy := slices.IndexFunc(now, func(e entry) bool { return !e.Snapshot.idle() })
	if busy < 0 {
		busy = max(slices.IndexFunc(now, func(e entry) bool { return e.Snapshot.State == Blocked }), 0)
	}
	w.sampled = &now[busy]
	blind := now.any(func(s *Snapshot) bool { return s.Blind })
	switch {
	case !now.stuck() || blind && !w.Testing:
		w.endStall()
		return nil
	case !now.unchangedSince(w.stall):
		w.endStall()
		w.stall = now
		return nil
	case now.computedSince(w.stall, w.pause/4):
		w.stalled += w.pause / computingSlowdown
	default:
		w.stalled += w.pause
	}
	w.stall = now
	return w.decide(ctx)
}

// decide acts on a job that two rounds of questions have found stuck in the same place.
func (w *Watch) decide(ctx context.Context) error {
	const warnedPause = 2 * time.Second
	policy, doubt := w.stall.policy(), w.stall.doubt()
	fatal := policy.Mode == "end" && (doubt == "" || w.Testing || policy.Checking)
	if w.stall.any(func(s *Snapshot) bool { return s.Cancellable }) {
		fatal, doubt = false, "a context could still end a wait"
	}
	// A program that has outlived a report is not told again of pauses like that one.
	if policy.Mode == "off" || w.warned || doubt != "" && w.stalled < max(policy.Grace, 2*w.outlived) {
		return nil
	}
	detailed := w.stall.askDetails(ctx, doubt == "")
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

package diagnose

import (
	"context"
	"slices"
	"sync"
	"time"
)

// A Member is a rank as seen by whoever runs its job.
type Member struct {
	Job  int // 0 for the first; spawned jobs count on from there
	Rank int
	// Ask returns a Silent snapshot if ctx ends first. Several goroutines may call it at once.
	Ask func(ctx context.Context, q Question) Snapshot
}

// answerTime is how long a rank has to answer.
const answerTime = 2 * time.Second

type entry struct {
	Member
	Snapshot Snapshot
	at       time.Time // of the answer
}

// A round is the answers of all ranks to one question.
type round []entry

func newRound(members []Member) round {
	c := make(round, len(members))
	for i, m := range members {
		c[i] = entry{Member: m, Snapshot: Snapshot{State: Running}}
	}
	return c
}

// ask returns a new round of the same ranks. It does not wait again for those that were silent.
func (c round) ask(ctx context.Context, q Question) round {
	ctx, stop := context.WithTimeout(ctx, answerTime)
	defer stop()
	next := slices.Clone(c)
	var all sync.WaitGroup
	for i := range next {
		if e := &next[i]; e.Snapshot.State != Silent {
			all.Go(func() { e.Snapshot, e.at = e.Ask(ctx, q), time.Now() })
		}
	}
	all.Wait()
	return next
}

// idle reports whether the rank will do nothing until a frame comes, or something that is no concern of MPI's.
func (s *Snapshot) idle() bool {
	return (s.State == Blocked || s.State == Finalized || s.State == Exited) && !s.Moving
}

// stuck reports whether every rank is idle, some wait, and no frame is in flight among them.
func (c round) stuck() bool {
	jobs := map[string]bool{}
	for _, e := range c {
		if !e.Snapshot.idle() {
			return false
		}
		jobs[e.Snapshot.Job] = true
	}
	var sum uint64
	for job := range jobs {
		for _, e := range c {
			sum += e.Snapshot.Balances[job]
		}
	}
	return sum == 0 && c.any(func(s *Snapshot) bool { return s.State == Blocked })
}

func (c round) where(holds func(*entry) bool) round {
	return slices.DeleteFunc(slices.Clone(c), func(e entry) bool { return !holds(&e) })
}

func (c round) ranks() Ranks {
	ranks := make([]int, len(c))
	for i, e := range c {
		ranks[i] = e.Rank
	}
	return ranksOf(ranks)
}

func (c round) any(holds func(*Snapshot) bool) bool {
	return slices.ContainsFunc(c, func(e entry) bool { return holds(&e.Snapshot) })
}

func (s *Snapshot) unchangedSince(before *Snapshot) bool {
	return s.State == before.State && s.Stamp == before.Stamp
}

func (c round) unchangedSince(before round) bool {
	return slices.EqualFunc(c, before, func(a, b entry) bool {
		return a.Job == b.Job && a.Rank == b.Rank && a.Snapshot.unchangedSince(&b.Snapshot)
	})
}

// computedSince reports whether some process has used more processor time than a limit. The ranks must be the same.
func (c round) computedSince(before round, limit time.Duration) bool {
	for i, e := range c {
		if e.Snapshot.State != Running && e.Snapshot.computedSince(&before[i].Snapshot, limit) {
			return true
		}
	}
	return false
}

func (s *Snapshot) computedSince(before *Snapshot, limit time.Duration) bool {
	return before.CPU > 0 && s.CPU-before.CPU > limit
}

// withRunningGoroutine finds the ranks that compute beside their waits, even with too small a share of a core to show it.
func (c round) withRunningGoroutine(ctx context.Context) round {
	return c.ask(ctx, Question{Glance: true, Goroutines: true}).where(func(e *entry) bool { return e.Snapshot.runs() })
}

func (s *Snapshot) runs() bool { return len(s.Places) > 0 && s.Places[0].Runs }

// doubt says what could still get a stuck job going, or returns "" if nothing can.
func (c round) doubt() string {
	exited := map[int]int{}
	for _, e := range c {
		if e.Snapshot.State == Exited {
			exited[e.Job]++
		}
	}
	for _, e := range c {
		switch s := &e.Snapshot; {
		case s.State == Exited:
		case s.State == Finalized:
			return "a rank that has finalized could open another session"
		case s.Doubt != "":
			return s.Doubt
		case s.Lost != exited[e.Job]:
			return "the end of a rank could still make a call fail"
		}
	}
	return ""
}

// policy returns the most lenient mode and grace among the ranks, and whether any runs the checker.
func (c round) policy() Policy {
	p := Policy{Mode: "end"}
	for _, e := range c {
		own := e.Snapshot.Policy
		if own.Mode == "off" || own.Mode == "report" && p.Mode != "off" {
			p.Mode = own.Mode
		}
		p.Grace, p.Checking = max(p.Grace, own.Grace), p.Checking || own.Checking
	}
	return p
}

package rank

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/muster-mpi/muster/internal/diagnose"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/progress"
)

// A Binding is what the C library tells of its program. The zero value stands for a Go program.
type Binding struct {
	Native diagnose.Native // nil for Go
	// Threads says that a thread may call MPI while another is blocked in it.
	Threads bool
	// ErrorsReturn reports whether some error handler of the program may let it go on.
	ErrorsReturn func() bool
	// FlushOutput, if set, is called before a certain deadlock ends the job.
	FlushOutput func()
}

// Caller returns the stack of the program's call in which it is called. It needs no lock.
func (r *Rank) Caller() diagnose.Caller {
	return diagnose.Caller{Stack: r.Engine.Stack(), Native: r.Binding.Native}
}

// Snapshot answers a deadlock watcher, but for the Places. It also reports whether a waiter polls instead of sleeping.
func (r *Rank) Snapshot(q diagnose.Question) (s diagnose.Snapshot, spinning bool) {
	r.Engine.Lock()
	var poll *progress.Stack
	if q.Details {
		r.pauseUntilLocked(r.Engine.AskForStacks)
	}
	if q.Poll && r.stateLocked(len(r.Engine.Waiters())) == diagnose.Running {
		r.Engine.AskForPoll()
		r.pauseUntilLocked(r.Engine.HasPoll)
		poll = r.Engine.TakePoll()
	}
	spinning = r.Engine.Spinning()
	s = r.snapshotLocked(q, poll)
	r.Engine.Unlock()
	s.Locate()
	return s, spinning
}

// pauseUntilLocked gives the program's goroutines a moment to note their stacks.
func (r *Rank) pauseUntilLocked(noted func() bool) {
	const mostTries, pause = 100, 2 * time.Millisecond
	for tries := 0; tries < mostTries && !noted(); tries++ {
		r.Engine.Unlock()
		time.Sleep(pause)
		r.Engine.Lock()
	}
}

func (r *Rank) snapshotLocked(q diagnose.Question, poll *progress.Stack) diagnose.Snapshot {
	if r.Engine.Halted() {
		return diagnose.Snapshot{State: diagnose.Exited}
	}
	if r.FinalizedLocked() && r.matcher != nil && len(r.Engine.Waiters()) == 0 {
		r.Engine.Progress() // Nobody else will take the frames that are sent to a rank that has finalized.
	}
	if r.Engine.FastPath().Waiters > 0 || !q.Glance {
		r.Collectives.TakePosts()
	}
	view := diagnose.RankView{Table: r.Table, Native: r.Binding.Native, Waiters: r.Engine.Waiters(), Poll: poll}
	s := diagnose.Snapshot{
		State: r.stateLocked(len(view.Waiters)), Stamp: r.Engine.Stamp() + r.Collectives.Posts(), OwnStamp: r.Engine.Stamp(),
		Moving: r.Engine.Working(), Accepting: r.Engine.Accepting(), Cancellable: r.Engine.Cancellable(),
		Doubt: r.doubtLocked(), Lost: r.Table.LostInWorld(), Job: diagnose.JobOf(r.Table.Self),
		Policy: diagnose.Policy{
			Mode: param.Deadlock.In(r.Settings), Grace: param.DeadlockGrace.In(r.Settings), Checking: r.Checker != nil,
		},
	}
	if r.matcher == nil {
		s.Blind, s.Stamp = true, s.Stamp+r.Engine.Activity()
	} else {
		view.Unmatched, view.Queued = r.matcher.Unmatched, r.matcher.Queued
		r.countTrafficLocked(q, &s)
	}
	if s.State == diagnose.Running && !s.Blind && !r.hasWindowLocked() && !r.Engine.HasExternal() {
		s.Polls, s.Yields = r.Engine.FastPath().Polls, r.Engine.Oversubscribed()
	}
	needs := q.Needs && s.State == diagnose.Blocked && r.Engine.Helpers() == 0
	if q.Details || needs {
		view.Comms = r.describeLocked()
	}
	if needs {
		s.Needs = view.Needs(r.Binding.ErrorsReturn == nil || r.Binding.ErrorsReturn())
	}
	if s.Needs != nil && r.Faults.Tolerant {
		s.Doubt = cmp.Or(s.Doubt, "the end of a rank could still make a call fail")
	}
	if q.Details {
		s.Details = view.Details(q.Calls)
	}
	return s
}

func (r *Rank) countTrafficLocked(q diagnose.Question, s *diagnose.Snapshot) {
	if r.matcher.Moving() {
		s.Moving, s.Accepting = true, false
	}
	for peer, traffic := range r.matcher.Traffic {
		traffic = r.watch.without(peer, traffic)
		// Another goroutine or thread may send and receive without ever waiting.
		if r.Binding.Native == nil || r.Binding.Threads || s.State != diagnose.Blocked {
			s.OwnStamp += traffic.Sent + traffic.Heard
		}
		if q.Among != nil && (r.Table.IsRemote(peer) || !q.Among.Has(peer.Rank)) {
			continue
		}
		s.Stamp += traffic.Sent + traffic.Heard
		if s.State != diagnose.Running && !q.Glance {
			s.Count(r.Table.Self, peer, traffic)
		}
	}
}

func (r *Rank) describeLocked() (comms []*diagnose.CommInfo) {
	for _, id := range slices.Sorted(maps.Keys(r.sessions.byID)) {
		comms = append(comms, r.sessions.byID[id].DescribeLocked()...)
	}
	for _, o := range r.objects {
		comms = append(comms, o.DescribeLocked())
	}
	return comms
}

func (r *Rank) stateLocked(waiters int) diagnose.State {
	switch {
	case waiters > r.Engine.Helpers():
		return diagnose.Blocked
	case r.FinalizedLocked():
		return diagnose.Finalized
	}
	return diagnose.Running
}

// doubtLocked says what could end a wait of the rank although no rank of its job sends anything.
func (r *Rank) doubtLocked() string {
	switch {
	case r.Table.ConnectedOutside():
		return "a process of another job could still act"
	case r.Engine.Helpers() > 0:
		return "a nonblocking file access, or the like, is under way"
	case r.Engine.HasExternal():
		return "a generalized request could still be completed"
	case r.Binding.Native == nil:
		return "another goroutine or a timer could still act"
	case r.Binding.Threads:
		return "another thread could still act"
	}
	return ""
}

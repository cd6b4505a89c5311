package rank

import (
	"maps"
	"slices"
	"time"

	"github.com/muster-mpi/muster/internal/diagnose"
	"github.com/muster-mpi/muster/internal/param"
)

// A Binding is what the C library tells of its program. The zero value stands for a Go program.
type Binding struct {
	C bool
	// Threads says that a thread may call MPI while another is blocked in it.
	Threads bool
	// FlushOutput, if set, is called before a certain deadlock ends the job.
	FlushOutput func()
}

// Snapshot answers a deadlock watcher, and also reports whether a waiter polls instead of sleeping.
func (r *Rank) Snapshot(q diagnose.Question) (s diagnose.Snapshot, spinning bool) {
	// For details, the waiting goroutines get a moment to note their stacks.
	const mostTries, pause = 100, 2 * time.Millisecond
	r.Engine.Lock()
	defer r.Engine.Unlock()
	for tries := 0; q.Details && tries < mostTries && !r.Engine.AskForStacks(); tries++ {
		r.Engine.Unlock()
		time.Sleep(pause)
		r.Engine.Lock()
	}
	spinning = r.Engine.Spinning()
	return r.snapshotLocked(q), spinning
}

func (r *Rank) snapshotLocked(q diagnose.Question) diagnose.Snapshot {
	if r.Engine.Halted() {
		return diagnose.Snapshot{State: diagnose.Exited}
	}
	if r.FinalizedLocked() && r.matcher != nil && len(r.Engine.Waiters()) == 0 {
		r.Engine.Progress() // Nobody else will take the frames that are sent to a rank that has finalized.
	}
	r.Collectives.TakePosts()
	view := diagnose.RankView{Table: r.Table, InC: r.Binding.C, Waiters: r.Engine.Waiters()}
	s := diagnose.Snapshot{
		State: r.stateLocked(len(view.Waiters)), Stamp: r.Engine.Stamp() + r.Collectives.Posts(), Moving: r.Engine.Working(),
		Doubt: r.doubtLocked(), Cancellable: r.Engine.Cancellable(), Lost: r.Table.LostInWorld(), Job: diagnose.JobOf(r.Table.Self),
		Policy: diagnose.Policy{
			Mode: param.Deadlock.In(r.Settings), Grace: param.DeadlockGrace.In(r.Settings), Checking: r.Checker != nil,
		},
	}
	if m := r.matcher; m == nil {
		s.Blind, s.Stamp = true, s.Stamp+r.Engine.Activity()
	} else {
		view.Unmatched, view.Queued = m.Unmatched, m.Queued
		if s.State != diagnose.Running {
			s.Moving = s.Moving || m.Moving()
			for peer, traffic := range m.Traffic {
				s.Count(r.Table.Self, peer, traffic)
			}
		}
	}
	if q.Details {
		view.Comms = r.describeLocked()
		s.Details = view.Details(q.Calls)
	}
	return s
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
	case !r.Binding.C:
		return "another goroutine or a timer could still act"
	case r.Binding.Threads:
		return "another thread could still act"
	}
	return ""
}

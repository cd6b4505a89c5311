package session

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/muster-mpi/muster/internal/diagnose"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/pmi"
)

// A Binding is what the C library tells of its program. The zero value stands for a Go program.
type Binding struct {
	C bool
	// Threads says that a thread may call MPI while another is blocked in it.
	Threads bool
	// FlushOutput, if set, is called before a certain deadlock ends the job.
	FlushOutput func()
}

func (b Binding) flush() {
	if b.FlushOutput != nil {
		attempt(time.Second/4, b.FlushOutput) // A thread that reads its input holds a stream's lock.
	}
}

// Members returns the job's ranks, for a watch.
func (job LocalJob) Members() []diagnose.Member {
	members := make([]diagnose.Member, len(job))
	for i, r := range job {
		members[i] = diagnose.Member{Rank: i, Ask: func(_ context.Context, q diagnose.Question) diagnose.Snapshot {
			r.lockToAnswer(q)
			defer r.Engine.Unlock()
			return r.snapshot(q, Binding{})
		}}
	}
	return members
}

// answerQuestions lets the launcher ask what the process is doing. It asks one question at a time.
func (p *Process) answerQuestions() {
	// JSON learns a type in hundreds of allocations, which must not fall into a program's warm loop.
	_ = json.Unmarshal([]byte("{}"), &diagnose.Question{})
	diagnose.Snapshot{Balances: map[string]uint64{"": 0}}.Encode(pmi.MaxFrame)
	p.Control.Handle(pmi.FrameQuestion, func(payload []byte) {
		var q diagnose.Question
		_ = json.Unmarshal(payload, &q) // What another version asks in vain, it gets no answer to.
		// Whoever holds the lock may be waiting for the notice of a death, which comes on this goroutine.
		go func() { _ = p.Control.Send(pmi.FrameSnapshot, p.answer(q).Encode(pmi.MaxFrame)) }()
	})
}

func (p *Process) answer(q diagnose.Question) diagnose.Snapshot {
	p.lockToAnswer(q)
	binding, spinning := p.Binding, p.Engine.Spinning()
	s := p.snapshot(q, binding)
	p.Engine.Unlock()
	for range p.ports.Range {
		s.Doubt = "a port is open"
	}
	var usage syscall.Rusage
	if !spinning && syscall.Getrusage(syscall.RUSAGE_SELF, &usage) == nil {
		s.CPU = time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	if q.Last {
		binding.flush()
	}
	return s
}

// lockToAnswer takes the lock. For details it first gives the waiting goroutines a moment to note their stacks.
func (r *Rank) lockToAnswer(q diagnose.Question) {
	const mostTries, pause = 100, 2 * time.Millisecond
	r.Engine.Lock()
	for tries := 0; q.Details && tries < mostTries && !r.Engine.AskForStacks(); tries++ {
		r.Engine.Unlock()
		time.Sleep(pause)
		r.Engine.Lock()
	}
}

// snapshot needs the lock.
func (r *Rank) snapshot(q diagnose.Question, binding Binding) diagnose.Snapshot {
	if r.Engine.Halted() {
		return diagnose.Snapshot{State: diagnose.Exited}
	}
	if r.open == 0 && r.messenger != nil && len(r.Engine.Waiters()) == 0 {
		r.Engine.Progress() // Nobody else will take the frames that are sent to a rank that has finalized.
		r.Engine.Leave()
	}
	scene := diagnose.Scene{Table: r.Table, InC: binding.C, Waiters: r.Engine.Waiters()}
	s := diagnose.Snapshot{
		State: r.state(len(scene.Waiters)), Stamp: r.Engine.Stamp(), Moving: r.Engine.Working(),
		Doubt: r.doubt(binding), Lost: r.Table.LostInWorld(), Job: diagnose.JobOf(r.Table.Self),
		Policy: diagnose.Policy{
			Mode: param.Deadlock.In(r.Settings), Grace: param.DeadlockGrace.In(r.Settings), Checking: param.Check.In(r.Settings),
		},
	}
	if m := r.messenger; m == nil {
		s.Blind, s.Stamp = true, s.Stamp+r.Engine.Activity()
	} else if scene.Unmatched, scene.Queued = m.Unmatched, m.Queued; s.State != diagnose.Running {
		s.Moving = s.Moving || m.Moving()
		for peer, traffic := range m.Traffic {
			s.Count(r.Table.Self, peer, traffic)
		}
	}
	if q.Details {
		scene.Places = r.Places(r.presence.scopes)
		s.Details = scene.Details(q.Calls)
	}
	return s
}

func (r *Rank) state(waiters int) diagnose.State {
	switch {
	case waiters > max(r.Engine.Helpers, 0):
		return diagnose.Blocked
	case r.open == 0:
		return diagnose.Finalized
	}
	return diagnose.Running
}

// doubt says what could end a wait of the rank although no rank of its job sends anything.
func (r *Rank) doubt(binding Binding) string {
	switch {
	case r.Table.ConnectedOutside():
		return "a process of another job could still act"
	case r.Engine.Helpers > 0:
		return "a nonblocking file access, or the like, is under way"
	case r.Engine.Promises > 0:
		return "a generalized request could still be completed"
	case !binding.C:
		return "another goroutine or a timer could still act"
	case binding.Threads:
		return "another thread could still act"
	}
	return ""
}

// endOnFinding ends the job for a finding of the checker, whatever the program would do about an error.
func (p *Process) endOnFinding(finding error) {
	p.Binding.flush()
	fmt.Fprintln(os.Stderr, finding)
	p.Abort(1)
}

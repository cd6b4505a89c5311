package tools

import (
	"encoding/json"
	"slices"
	"syscall"
	"time"

	"github.com/muster-mpi/muster/internal/diagnose"
	"github.com/muster-mpi/muster/internal/pmi"
	"github.com/muster-mpi/muster/internal/rank"
)

// AnswerQuestions lets mpirun ask what the process is doing. It asks one question at a time. They are in JSON and not
// in package wire's encoding, because mpirun may be of another version.
func (t *Tools) AnswerQuestions(hasOpenPort func() bool) {
	t.hasOpenPort = hasOpenPort
	// JSON learns a type in hundreds of allocations, which must not fall into a program's warm loop.
	_ = json.Unmarshal([]byte("{}"), &diagnose.Question{})
	diagnose.Snapshot{Balances: map[string]uint64{"": 0}}.Encode(pmi.MaxFrame)
	t.control.Handle(pmi.FrameQuestion, func(payload []byte) {
		var q diagnose.Question
		_ = json.Unmarshal(payload, &q) // What another version asks in vain, it gets no answer to.
		// Whoever holds the lock may be waiting for the notice of a death, which comes on this goroutine.
		go func() { _ = t.control.Send(pmi.FrameSnapshot, t.answer(q).Encode(pmi.MaxFrame)) }()
	})
}

func (t *Tools) answer(q diagnose.Question) diagnose.Snapshot {
	s, spinning := t.rank.Snapshot(q)
	var usage syscall.Rusage
	if !spinning && syscall.Getrusage(syscall.RUSAGE_SELF, &usage) == nil {
		s.CPU = time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	if t.hasOpenPort() {
		s.Doubt = "a port is open"
	}
	if !q.Places && !q.Goroutines && !q.Last && !q.Ending {
		return s
	}
	t.rank.Engine.Lock()
	binding := t.rank.Binding
	t.rank.Engine.Unlock()
	switch {
	case binding.Native != nil && q.Places:
		isWaiter := func(p diagnose.Place) bool { return p.InMPI && s.State == diagnose.Blocked }
		s.Places = slices.DeleteFunc(binding.Native.Places(q.Ending), isWaiter)
	case binding.Native == nil && (q.Places || q.Goroutines):
		s.Places = new(diagnose.Goroutines).Places("")
	}
	if q.Last {
		t.FlushOutput(binding)
	}
	if q.Ending && !q.Details { // There is no time for both.
		attempt(time.Second, t.StopProfile)
	}
	return s
}

// FlushOutput writes what a C program has printed, before its job is ended.
func (*Tools) FlushOutput(b rank.Binding) {
	if b.FlushOutput != nil {
		attempt(time.Second/4, b.FlushOutput) // A thread that reads its input holds a stream's lock.
	}
}

package progress

import (
	"context"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/muster-mpi/muster/internal/errclass"
)

// deadlockCounters tell a blocked rank from one that is still getting somewhere.
type deadlockCounters struct {
	// Helpers counts the library's own goroutines that may wait beside the program's.
	Helpers int
	// Promises counts the requests that only a call from outside the engine will complete.
	Promises int

	waits        uint64 // so far
	runningTasks int    // they may have let go of the lock

	errandsBegun, errandsDone atomic.Uint64
}

// Errand marks a system call that may take long, such as a file access, until done is called. Neither needs the lock.
func (e *Engine) Errand() (done func()) {
	e.errandsBegun.Add(1)
	return func() { e.errandsDone.Add(1) }
}

// Deadline marks a wait that ends with ctx, until done is called. If ctx has a deadline, the wait ends by itself and so
// is no deadlock. Neither needs the lock.
func (e *Engine) Deadline(ctx context.Context) (done func()) {
	if _, has := ctx.Deadline(); !has {
		return func() {}
	}
	return e.Errand()
}

// Waiters returns the goroutines that wait for something that has not happened.
func (e *Engine) Waiters() []*Waiter {
	waiters := slices.Clone(e.parked)
	if e.poller != nil && e.poller.awaited > 0 {
		waiters = append(waiters, e.poller)
	}
	return waiters
}

// Working reports whether a task or an errand is under way, which may end a wait without any message.
func (e *Engine) Working() bool {
	return len(e.tasks) > 0 || len(e.queued) > 0 || e.runningTasks > 0 || e.errandsDone.Load() != e.errandsBegun.Load()
}

// Spinning reports whether a waiter polls instead of sleeping.
func (e *Engine) Spinning() bool { return e.poller != nil }

// Halted reports whether the engine has stopped for good.
func (e *Engine) Halted() bool { return e.stopped }

// Stamp returns a number that grows with every wait and errand.
func (e *Engine) Stamp() uint64 { return e.waits + e.errandsBegun.Load() }

// Activity returns a number that grows whenever a source has had work.
func (e *Engine) Activity() uint64 { return e.activity }

// AskForStacks reports whether every waiter has its stack. If not, they note it once the lock is free, and wait on.
// So a wait that nobody asks about pays nothing.
func (e *Engine) AskForStacks() bool {
	all := true
	for _, w := range e.Waiters() {
		if len(w.stack) == 0 {
			w.asked, all = true, false
			w.notify()
		}
	}
	return all
}

// Site returns what the waiter waits for.
func (w *Waiter) Site() *errclass.Site { return w.site }

// Stack returns the program counters of the waiting goroutine, if they have been asked for.
func (w *Waiter) Stack() []uintptr { return w.stack }

func (w *Waiter) noteStackIfAsked() {
	const deepest = 48
	if w.asked {
		stack := make([]uintptr, deepest)
		w.asked, w.stack = false, stack[:runtime.Callers(1, stack)]
	}
}

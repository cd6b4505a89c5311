package progress

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/muster-mpi/muster/internal/errclass"
)

// deadlockCounters tell a blocked rank from one that is still getting somewhere.
type deadlockCounters struct {
	helpers      int    // the library's own goroutines, which may wait beside the program's
	external     int    // requests that only a call from outside the engine will complete
	waits        uint64 // so far
	runningTasks int    // they may have let go of the lock

	blockingCallsBegun, blockingCallsDone atomic.Uint64
}

// Go runs work, without the lock, on a goroutine whose waits a deadlock report does not take for the program's.
func (e *Engine) Go(work func()) {
	e.helpers++
	go func() {
		defer e.addHelpers(-1)
		work()
	}()
}

// Fork runs work(0) to work(n-1) at once, and waits for them. The first runs on the caller's goroutine, so that a
// report finds the program's call on its stack. Neither Fork nor work holds the lock.
func (e *Engine) Fork(n int, work func(i int)) {
	var others sync.WaitGroup
	e.Lock()
	for i := 1; i < n; i++ {
		others.Add(1)
		e.Go(func() {
			defer others.Done()
			work(i)
		})
	}
	e.Unlock()
	work(0)
	e.addHelpers(-1) // From here on, one of the others stands for the caller.
	defer e.addHelpers(1)
	others.Wait()
}

func (e *Engine) addHelpers(n int) {
	e.Lock()
	defer e.Unlock()
	e.helpers += n
}

// Helpers returns how many of the Waiters may be the library's own.
func (e *Engine) Helpers() int { return max(e.helpers, 0) }

// External marks a request that no message will complete, until done is called.
func (e *Engine) External() (done func()) {
	e.external++
	return func() { e.external-- }
}

// HasExternal reports whether there is such a request.
func (e *Engine) HasExternal() bool { return e.external > 0 }

// BlockingCall marks a system call that may take long, such as a file access, until done is called. Neither needs the lock.
func (e *Engine) BlockingCall() (done func()) {
	e.blockingCallsBegun.Add(1)
	return func() { e.blockingCallsDone.Add(1) }
}

// Waiters returns the goroutines that wait for something that has not happened.
func (e *Engine) Waiters() []*Waiter {
	waiters := slices.Clone(e.parked)
	if e.poller != nil && e.poller.awaited > 0 {
		waiters = append(waiters, e.poller)
	}
	return waiters
}

// Working reports whether a task or a blocking call is under way, which may end a wait without any message.
func (e *Engine) Working() bool {
	return len(e.tasks) > 0 || len(e.queued) > 0 || e.runningTasks > 0 || e.blockingCallsDone.Load() != e.blockingCallsBegun.Load()
}

// Spinning reports whether a waiter polls instead of sleeping.
func (e *Engine) Spinning() bool { return e.poller != nil }

// Halted reports whether the engine has stopped for good.
func (e *Engine) Halted() bool { return e.stopped }

// Stamp returns a number that grows with every wait and blocking call.
func (e *Engine) Stamp() uint64 { return e.waits + e.blockingCallsBegun.Load() }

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

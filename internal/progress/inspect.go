package progress

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/fastpath"
)

// deadlockCounters tell a blocked rank from one that is still getting somewhere.
type deadlockCounters struct {
	helpers      int    // the library's own goroutines, which may wait beside the program's
	external     int    // requests that only a call from outside the engine will complete
	waits        uint64 // so far
	runningTasks int    // they may have let go of the lock

	blockingCallsBegun, blockingCallsDone atomic.Uint64
	accepting                             atomic.Uint64 // of the blocking calls that are under way

	// NativeStack, if set, returns the program counters of the C thread that the calling goroutine runs on.
	NativeStack func() []uintptr

	pollAsked atomic.Bool
	polled    atomic.Pointer[Stack]
}

// A Stack is where a call was made.
type Stack struct{ Go, Native []uintptr }

// Stack returns that of the calling goroutine. It needs no lock.
func (e *Engine) Stack() Stack {
	const deepest = 48
	s := Stack{Go: make([]uintptr, deepest)}
	s.Go = s.Go[:runtime.Callers(1, s.Go)]
	if e.NativeStack != nil {
		s.Native = e.NativeStack()
	}
	return s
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

// Accept marks the blocking call in which it is made as a wait for a connection, with no time limit, until done is
// called. Neither needs the lock.
func (e *Engine) Accept() (done func()) {
	e.accepting.Add(1)
	return func() { e.accepting.Add(^uint64(0)) }
}

// Accepting reports whether the engine is Working only because of such waits.
func (e *Engine) Accepting() bool {
	n := e.accepting.Load()
	return n > 0 && !e.hasTasks() && e.blockingCalls() == n
}

// Waiters returns the goroutines that wait for something that has not happened.
func (e *Engine) Waiters() []*Waiter {
	waiters := slices.Clone(e.parked)
	if e.poller != nil && e.poller.awaited > 0 {
		waiters = append(waiters, e.poller)
	}
	for _, w := range e.roused {
		if w.awaited > 0 && e.failure == nil {
			waiters = append(waiters, w)
		}
	}
	return waiters
}

// Working reports whether a task or a blocking call is under way, which may end a wait without any message.
func (e *Engine) Working() bool { return e.hasTasks() || e.blockingCalls() != 0 }

func (e *Engine) hasTasks() bool { return len(e.tasks) > 0 || len(e.queued) > 0 || e.runningTasks > 0 }

func (e *Engine) blockingCalls() uint64 {
	done := e.blockingCallsDone.Load()
	return e.blockingCallsBegun.Load() - done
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
		if w.stack == nil {
			w.asked, all = true, false
			w.notify()
		}
	}
	return all
}

// Choices returns how many requests the waiter waits for, if any one of them will do. It is zero if it needs them all.
func (w *Waiter) Choices() int { return w.choices }

// SetChoices is for Choices, and must be undone before Recycle.
func (w *Waiter) SetChoices(n int) { w.choices = n }

// Site returns what the waiter waits for.
func (w *Waiter) Site() *errclass.Site { return w.site }

// Stack returns that of the waiting goroutine, if it has been asked for.
func (w *Waiter) Stack() Stack {
	if w.stack == nil {
		return Stack{}
	}
	return *w.stack
}

func (w *Waiter) noteStackIfAsked() {
	if w.asked {
		w.asked, w.stack = false, new(w.engine.Stack())
	}
}

// AskForPoll has the next call that polls in vain note its stack. Until TakePoll, C makes no fast calls.
func (e *Engine) AskForPoll() {
	e.fast.Slow |= fastpath.Sampled
	e.polled.Store(nil)
	e.pollAsked.Store(true)
}

// HasPoll reports whether a call has answered AskForPoll.
func (e *Engine) HasPoll() bool { return e.polled.Load() != nil }

// TakePoll ends AskForPoll, and returns the stack if there is one.
func (e *Engine) TakePoll() *Stack {
	e.fast.Slow &^= fastpath.Sampled
	e.pollAsked.Store(false)
	return e.polled.Swap(nil)
}

func (e *Engine) notePoll() {
	if e.pollAsked.Swap(false) {
		e.polled.Store(new(e.Stack()))
	}
}

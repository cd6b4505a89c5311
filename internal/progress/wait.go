package progress

import (
	"slices"

	"github.com/muster-mpi/muster/internal/errclass"
)

// Going to sleep races with the peer that sends. The waiter holds the lock throughout steps 1 to 5:
//
//  1. It polls, and finds nothing.
//  2. Each source's Arm raises a flag that the peer can see.
//  3. Arm looks for work once more, and reports false if there is any. The waiter then goes back to step 1.
//  4. The waiter looks again at all else that ends a wait: its signals, the engine's failure and the queued callbacks.
//  5. It joins the parked list, releases the lock and sleeps.
//
// Meanwhile the peer, without our lock:
//
//	a. publishes its message;
//	b. reads the flag, and if it is raised, rings the doorbell, which calls Wake.
//
// Each side writes before it reads. So if (a) comes before step 3 the waiter sees the message, and otherwise step 2 has
// come before (b) and the peer sees the flag. Wake leaves a token for the background goroutine, which needs the lock and
// so polls only after step 5, when the waiter can be found and unparked.
//
// Step 4 is needed because Signal, Fail and DeferCallback unpark only those on the list, and Arm may call them.
//
// A later waiter lowers the flags while it polls for everybody. So whoever stops polling while others are parked must
// take steps 2 and 3 for them, which Unlock does. simulation_test.go steps through these orders.

// A Waiter is one blocked goroutine.
type Waiter struct {
	engine  *Engine
	awaited int            // signals still to come
	site    *errclass.Site // what it waits for
	index   int            // in engine.parked, or -1
	wake    chan struct{}
	asked   bool // for its stack
	stack   *Stack
	choices int

	mayCallProgram bool // while it is parked
}

// Waiter returns a waiter that is satisfied by the given number of signals. Recycle takes it back.
func (e *Engine) Waiter(signals int) *Waiter {
	last := len(e.freeWaiters) - 1
	if last < 0 {
		return &Waiter{engine: e, awaited: signals, index: -1, wake: make(chan struct{}, 1)}
	}
	w := e.freeWaiters[last]
	e.freeWaiters = e.freeWaiters[:last]
	w.awaited = signals
	return w
}

// Recycle takes back a waiter that nothing will signal any more.
func (e *Engine) Recycle(w *Waiter) { e.freeWaiters = append(e.freeWaiters, w) }

// Expect makes the waiter need more signals.
func (w *Waiter) Expect(signals int) { w.awaited += signals }

// Signal counts one of the events that the waiter waits for.
func (w *Waiter) Signal() {
	w.awaited--
	if w.awaited == 0 && w.index >= 0 {
		w.engine.unpark(w)
	}
}

// SignalIfAwake is Signal for a waiter that is not parked, and is inlined. For another it only reports false.
func (w *Waiter) SignalIfAwake() bool {
	if w.index >= 0 {
		return false
	}
	w.awaited--
	return true
}

// Satisfied reports whether the polling goroutine has what it waits for. A source stops early then, so that the
// next message can meet its receive instead of going through the unexpected queue.
func (e *Engine) Satisfied() bool { return e.stepping || e.poller != nil && e.poller.awaited <= 0 }

// Wait blocks until w has had its signals or the engine has failed. Every blocking call comes through here and
// leaves site as the record of what it waits for. The lock is released while others need it.
func (e *Engine) Wait(w *Waiter, site *errclass.Site) error {
	w.site, w.stack = site, nil
	e.waits++
	e.fast.Waiters++
	for w.awaited > 0 && e.failure == nil {
		sleep := e.spin(w)
		if sleep {
			e.park(w)
		}
	}
	e.fast.Waiters--
	if w.awaited > 0 {
		return e.failure
	}
	return nil
}

// spin polls on behalf of all waiters, and reports whether w should park: because the doorbells are armed, or
// because a newer waiter has taken over. The newest polls since a goroutine that calls often is likely to be next.
func (e *Engine) spin(w *Waiter) bool {
	e.poller = w
	e.fast.Polls++
	for idle := (idling{}); w.awaited > 0 && e.failure == nil; e.yieldLock() {
		if e.poller != w && e.poller != nil {
			return true
		}
		e.poller = w
		if e.armed {
			e.disarm()
		}
		worked := e.pollInCall()
		if worked {
			idle.end(e)
			continue
		}
		if idle.spins(e) {
			continue
		}
		if idle.maySleep(e) {
			idleSources := e.arm()
			if idleSources && w.awaited > 0 {
				e.poller = nil
				return true
			}
		}
		w.noteStackIfAsked()
		e.yieldInWait(&idle)
	}
	if e.poller == w {
		e.poller = nil
	}
	return false
}

// park sleeps until w is unparked. It first looks for what would have unparked w, had it been parked already (step 4).
func (e *Engine) park(w *Waiter) {
	w.mayCallProgram = e.MayCallProgram()
	if e.failure != nil || w.mayCallProgram && len(e.queued) > 0 {
		return
	}
	w.index = len(e.parked)
	e.parked = append(e.parked, w)
	for w.index >= 0 {
		w.noteStackIfAsked()
		e.showRunning(false)
		e.lock.Unlock()
		<-w.wake
		e.Lock()
		e.fast.YieldsLeft = 0 // It may have woken on any CPU.
		e.showRunning(true)
	}
	if i := slices.Index(e.roused, w); i >= 0 {
		e.roused = slices.Delete(e.roused, i, i+1)
	}
}

func (e *Engine) unpark(w *Waiter) {
	last := len(e.parked) - 1
	moved := e.parked[last]
	e.parked[w.index], moved.index = moved, w.index
	e.parked = e.parked[:last]
	w.index = -1
	w.notify()
}

// notify makes a parked waiter look whether it still is.
func (w *Waiter) notify() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// Unlock releases the lock. Whoever held it may have left work behind, so it first makes sure that parked waiters will
// be woken, and that the background goroutine advances pending operations.
func (e *Engine) Unlock() {
	if len(e.parked) > 0 || e.fast.Pending > 0 && !e.fast.TimerSet {
		e.handOverPolling()
	}
	e.lock.Unlock()
}

func (e *Engine) handOverPolling() {
	if len(e.queued) > 0 {
		e.wakeForCallbacks()
	}
	switch {
	case e.poller != nil:
	case len(e.parked) == 0:
		e.setTimer()
	default:
		idleSources := e.arm()
		if !idleSources {
			e.Wake()
		}
	}
}

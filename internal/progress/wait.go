package progress

import (
	"time"

	"github.com/muster-mpi/muster/internal/errclass"
)

// A Waiter is one blocked goroutine.
type Waiter struct {
	engine  *Engine
	awaited int            // signals still to come
	site    *errclass.Site // what it waits for
	place   int            // in engine.parked, or -1
	wake    chan struct{}
	asked   bool // for its stack
	stack   []uintptr

	mayCallProgram bool // while it is parked
}

// Waiter returns a waiter that is satisfied by the given number of signals. Recycle takes it back.
func (e *Engine) Waiter(signals int) *Waiter {
	last := len(e.spare) - 1
	if last < 0 {
		return &Waiter{engine: e, awaited: signals, place: -1, wake: make(chan struct{}, 1)}
	}
	w := e.spare[last]
	e.spare = e.spare[:last]
	w.awaited = signals
	return w
}

// Recycle takes back a waiter that nothing will signal any more.
func (e *Engine) Recycle(w *Waiter) { e.spare = append(e.spare, w) }

// Expect makes the waiter need more signals.
func (w *Waiter) Expect(signals int) { w.awaited += signals }

// Signal counts one of the events that the waiter waits for.
func (w *Waiter) Signal() {
	w.awaited--
	if w.awaited == 0 && w.place >= 0 {
		w.engine.unpark(w)
	}
}

// Satisfied reports whether the polling goroutine has what it waits for. A source stops early then, so that the
// next message can meet its receive instead of going through the unexpected queue.
func (e *Engine) Satisfied() bool { return e.poller != nil && e.poller.awaited <= 0 }

// Wait blocks until w has had its signals or the engine has failed. Every blocking call comes through here and
// leaves site as the record of what it waits for. The lock is released while others need it.
func (e *Engine) Wait(w *Waiter, site *errclass.Site) error {
	w.site, w.stack = site, w.stack[:0]
	e.waits++
	for w.awaited > 0 && e.failure == nil {
		if e.spin(w) {
			e.park(w)
		}
	}
	e.Leave()
	if w.awaited > 0 {
		return e.failure
	}
	return nil
}

// spin polls on behalf of all waiters, and reports whether w should park: because the doorbells are armed, or
// because a newer waiter has taken over. The newest polls since a goroutine that calls often is likely to be next.
func (e *Engine) spin(w *Waiter) bool {
	// About 30 µs of polls before the first system call: longer than a peer takes to copy a chunk.
	const spinsBeforeYield, spinsBetweenYields = 4096, 256
	e.poller = w
	e.visits++
	var idleSince time.Time
	for idle := 0; w.awaited > 0 && e.failure == nil; e.admitContenders() {
		if e.poller != w && e.poller != nil {
			return true
		}
		if e.poller = w; e.armed {
			e.disarm()
		}
		if e.pollInCall() {
			idle, idleSince = 0, time.Time{}
			continue
		}
		idle++
		if e.manner == OwnCore && (idle < spinsBeforeYield || idle%spinsBetweenYields != 0) {
			continue
		}
		if idleSince.IsZero() {
			idleSince = time.Now()
		} else if time.Since(idleSince) >= e.patience && e.arm() && w.awaited > 0 {
			e.poller = nil
			return true
		}
		w.noteStackIfAsked()
		e.Unlock()
		e.yield()
		e.Lock()
	}
	if e.poller == w {
		e.poller = nil
	}
	return false
}

// park sleeps until w is unparked. It does not if something that would unpark w has happened while it armed the sources
// or another goroutine had the lock.
func (e *Engine) park(w *Waiter) {
	w.mayCallProgram = e.MayCallProgram()
	if e.failure != nil || w.mayCallProgram && len(e.queued) > 0 {
		return
	}
	w.place = len(e.parked)
	e.parked = append(e.parked, w)
	for w.place >= 0 {
		w.noteStackIfAsked()
		e.Unlock()
		<-w.wake
		e.Lock()
	}
}

func (e *Engine) unpark(w *Waiter) {
	last := len(e.parked) - 1
	moved := e.parked[last]
	e.parked[w.place], moved.place = moved, w.place
	e.parked = e.parked[:last]
	w.place = -1
	w.rouse()
}

// rouse makes a parked waiter look whether it still is.
func (w *Waiter) rouse() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// Leave must precede the return to the program from a call that may have left work behind. It makes sure that
// parked waiters will be woken, and that the background looks in on pending operations.
func (e *Engine) Leave() {
	if len(e.parked) > 0 || e.pending > 0 && !e.watching {
		e.handOver()
	}
}

func (e *Engine) handOver() {
	if len(e.queued) > 0 {
		e.wakeForCallbacks()
	}
	switch {
	case e.poller != nil:
	case len(e.parked) == 0:
		e.watch()
	case !e.arm():
		e.Wake()
	}
}

package progress

import "time"

// A program that keeps calling MPI polls for itself, so the background only looks in after a nap, and naps longer
// each time that it was not needed.
const (
	shortestNap = time.Millisecond
	longestNap  = 8 * time.Millisecond
)

type background struct {
	bell, quit, gone chan struct{}

	timer      *time.Timer
	watching   bool // the timer is set
	nap        time.Duration
	seenVisits uint64
	stopped    bool
}

func (e *Engine) startBackground() {
	e.bell, e.quit, e.gone = make(chan struct{}, 1), make(chan struct{}), make(chan struct{})
	e.nap = shortestNap
	e.timer = time.NewTimer(longestNap)
	e.timer.Stop()
	go e.runBackground()
}

// Wake makes somebody poll soon. It needs no lock and never blocks.
func (e *Engine) Wake() {
	select {
	case e.bell <- struct{}{}:
	default:
	}
}

// Halt fails the engine with cause and stops polling for good.
func (e *Engine) Halt(cause error) {
	e.Fail(cause)
	e.sources, e.stopped = nil, true
	e.timer.Stop()
}

// Stop is Halt, and also ends the background goroutine. It must be called once, without the lock.
func (e *Engine) Stop(cause error) {
	e.Lock()
	e.Halt(cause)
	e.Unlock()
	close(e.quit)
	<-e.gone
}

func (e *Engine) watch() {
	if !e.stopped {
		e.watching, e.seenVisits = true, e.visits
		e.timer.Reset(e.nap)
	}
}

func (e *Engine) runBackground() {
	defer close(e.gone)
	for {
		select {
		case <-e.bell:
			e.Lock()
			e.serve()
		case <-e.timer.C:
			e.Lock()
			e.lookIn()
		case <-e.quit:
			return
		}
		e.Unlock()
	}
}

func (e *Engine) lookIn() {
	e.watching = false
	if e.visits == e.seenVisits && e.poller == nil {
		e.nap = shortestNap
		e.serve()
		return
	}
	e.nap = min(2*e.nap, longestNap)
	if e.pending > 0 && e.poller == nil {
		e.watch()
	}
}

// serve polls until there is nothing to do, and then leaves the doorbells armed if anything depends on them.
// It does so even beside a polling waiter, who might return before it reaches what the bell was rung for.
func (e *Engine) serve() {
	for !e.stopped {
		switch {
		case e.poll():
		case e.poller == nil && len(e.parked) > 0:
			e.unpark(e.parked[0])
			return
		case e.poller != nil, e.pending == 0, e.arm():
			return
		}
		e.admitContenders()
	}
}

package progress

import "time"

// A program that keeps calling MPI polls for itself. So the background goroutine polls only if the program has not for
// a whole interval, and doubles the interval each time that it was not needed.
const (
	shortestInterval = time.Millisecond
	longestInterval  = 8 * time.Millisecond
)

type background struct {
	doorbell, quit, exited chan struct{}

	timer            *time.Timer
	interval         time.Duration
	seenProgramPolls uint64
	stopped          bool
}

func (e *Engine) startBackground() {
	e.doorbell, e.quit, e.exited = make(chan struct{}, 1), make(chan struct{}), make(chan struct{})
	e.interval = shortestInterval
	e.timer = time.NewTimer(longestInterval)
	e.timer.Stop()
	go e.runBackground()
}

// Wake makes somebody poll soon. It needs no lock and never blocks.
func (e *Engine) Wake() {
	select {
	case e.doorbell <- struct{}{}:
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
	<-e.exited
}

func (e *Engine) setTimer() {
	if !e.stopped {
		e.fast.TimerSet, e.seenProgramPolls = true, e.fast.Polls
		e.timer.Reset(e.interval)
	}
}

func (e *Engine) runBackground() {
	defer close(e.exited)
	for {
		select {
		case <-e.doorbell:
			e.Lock()
			e.pollInBackground()
		case <-e.timer.C:
			e.Lock()
			e.tick()
		case <-e.quit:
			return
		}
		e.lock.Unlock()
	}
}

func (e *Engine) tick() {
	e.fast.TimerSet = false
	if e.fast.Polls == e.seenProgramPolls && e.poller == nil {
		e.interval = shortestInterval
		e.pollInBackground()
		return
	}
	e.interval = min(2*e.interval, longestInterval)
	if e.fast.Pending > 0 && e.poller == nil {
		e.setTimer()
	}
}

// pollInBackground polls until there is nothing to do, and then leaves the doorbells armed if anything depends on them.
// It does so even beside a polling waiter, who might return before it reaches what the doorbell was rung for.
func (e *Engine) pollInBackground() {
	for !e.stopped {
		worked := e.poll()
		switch {
		case worked:
		case e.poller == nil && len(e.parked) > 0:
			e.roused = append(e.roused, e.parked[0])
			e.unpark(e.parked[0])
			return
		case e.poller != nil, e.fast.Pending == 0:
			return
		default:
			idleSources := e.arm()
			if idleSources {
				return
			}
		}
		e.yieldLock()
	}
}

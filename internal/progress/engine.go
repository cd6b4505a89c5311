// Package progress decides who polls, who sleeps and who wakes.
//
// Each rank has one Engine, whose lock guards all of that rank's messaging state. Of the goroutines that wait in
// MPI calls one polls and the others park. When it has found nothing for a while it arms the sources' doorbells
// and parks too. A background goroutine answers doorbells, and polls while the program computes.
//
// Methods need the lock unless their comment says otherwise.
package progress

import (
	"runtime"
	"time"

	"github.com/muster-mpi/muster/internal/fastpath"
)

// A Source is something that must be polled. The engine calls it with the lock held.
type Source interface {
	// Poll does a bounded amount of work and reports whether there was any.
	Poll() bool
	// Arm asks for a call of Engine.Wake when Poll has work. It reports false if there is work already.
	// A program that tests in a loop never arms, so nothing that a peer waits for may be put off until Arm.
	Arm() bool
	// Disarm withdraws that request, to save the peers the cost of it.
	Disarm()
}

// A Task is work put off until the next poll. It runs with the lock held and no source in mid-call, so it may
// start messages, and may release the lock for a while.
type Task interface{ Run() }

// A WaitPolicy says how a rank with nothing to do gives way to others.
type WaitPolicy uint8

// The policies.
const (
	OwnCore       WaitPolicy = iota // spin first: nobody else needs the core
	SharedCore                      // yield the core at once: the awaited rank may need it
	SharedProcess                   // yield the goroutine at once: the other ranks are goroutines too
)

// An Engine drives the communication of one rank.
type Engine struct {
	lock
	// Rank is the rank that the engine belongs to, for naming it in errors.
	Rank int
	// Explore is nil unless a seed decides which requests a call such as WaitAny returns. It gives a random number for
	// that. If more requests are pending it first waits for them a while, and releases the lock.
	Explore func(op string, morePending bool) uint64

	sources  []Source
	tasks    []Task
	nextTask int
	policy   WaitPolicy
	spinTime time.Duration

	poller      *Waiter
	parked      []*Waiter
	roused      []*Waiter // unparked to poll, and not yet running
	freeWaiters []*Waiter
	armed       bool
	stepping    bool   // see Step
	activity    uint64 // polls that found work
	failure     error

	sharing
	background
	callbacks
	deadlockCounters
	contexts
}

// New starts an engine whose waiters poll for spinTime before they sleep. Stop ends it.
func New(policy WaitPolicy, spinTime time.Duration) *Engine {
	e := &Engine{policy: policy, spinTime: spinTime, lock: lock{retry: make(chan struct{}, 1)}}
	e.fast.Epoch, e.home = 1, -1
	if policy != OwnCore {
		e.fast.Oversubscribed = 1
	}
	e.startBackground()
	return e
}

// Add makes the engine poll a source.
func (e *Engine) Add(s Source) {
	e.fast.Work |= fastpath.WorkAlways
	e.AddReporting(s)
}

// AddReporting is Add for a source that has no work while fastpath.Rank.Idle is true. If all sources are such, an idle
// poll asks none of them, and C can make it without entering Go.
func (e *Engine) AddReporting(s Source) { e.sources = append(e.sources, s) }

// FastPath returns the state that the rank shares with C. It needs no lock, but what it returns does.
func (e *Engine) FastPath() *fastpath.State { return &e.fast }

// Defer runs a task in the next poll.
func (e *Engine) Defer(t Task) {
	e.tasks = append(e.tasks, t)
	e.fast.Work |= fastpath.WorkTasks
}

// AddPending counts operations that need polling even if the program never waits for them.
func (e *Engine) AddPending(delta int) { e.fast.Pending += delta }

// Pending reports whether any operation needs polling.
func (e *Engine) Pending() bool { return e.fast.Pending > 0 }

// Oversubscribed reports whether this rank competes with others for its core.
func (e *Engine) Oversubscribed() bool { return e.policy != OwnCore }

func (e *Engine) poll() bool {
	if e.fast.Idle() {
		return false
	}
	worked := false
	for _, source := range e.sources {
		if source.Poll() {
			worked = true
		}
	}
	if len(e.tasks) != 0 {
		e.runTasks()
		worked = true
	}
	if worked {
		e.activity++
	}
	return worked
}

// runTasks keeps its position in the engine, since another goroutine may carry on while a task has let go of the lock.
func (e *Engine) runTasks() {
	for e.nextTask < len(e.tasks) {
		task := e.tasks[e.nextTask]
		e.tasks[e.nextTask] = nil
		e.nextTask++
		e.runTask(task)
	}
	e.tasks, e.nextTask = e.tasks[:0], 0
	e.fast.Work &^= fastpath.WorkTasks
}

func (e *Engine) runTask(task Task) {
	e.runningTasks++
	task.Run()
	e.runningTasks--
}

// pollInCall is poll for a goroutine that waits or tests, which also runs the callbacks if it may.
func (e *Engine) pollInCall() bool {
	worked := e.poll()
	if len(e.queued) != 0 && e.MayCallProgram() {
		e.runCallbacks()
		return true
	}
	return worked
}

// Progress does the work that is ready, without waiting. It reports whether there was any.
func (e *Engine) Progress() bool {
	// Enough to empty a full ring, and a bound so that a flood cannot hold up a call that promises not to block.
	const mostPolls = 64
	e.fast.Polls++
	polls := 0
	for polls < mostPolls && e.pollInCall() {
		polls++
	}
	return polls > 0
}

// Relax gives way to ranks that share this one's core. A call that found nothing and will be repeated in a loop
// ends with it. It must be called without the lock.
func (e *Engine) Relax() {
	if e.policy != OwnCore || e.pollAsked.Load() {
		e.relax()
	}
}

func (e *Engine) relax() {
	if e.pollAsked.Load() {
		e.notePoll()
	}
	if e.policy != OwnCore {
		e.yield()
	}
}

func (e *Engine) yield() {
	if e.policy == SharedProcess {
		runtime.Gosched()
	} else {
		yieldCore()
	}
}

func (e *Engine) arm() bool {
	e.armed = true
	for _, source := range e.sources {
		if !source.Arm() {
			return false
		}
	}
	return len(e.tasks) == 0
}

func (e *Engine) disarm() {
	e.armed = false
	for _, source := range e.sources {
		source.Disarm()
	}
}

// Fail ends every wait, now and later, with an error. The first cause stays.
func (e *Engine) Fail(cause error) {
	if e.failure == nil {
		e.failure = cause
		e.fast.Epoch++
	}
	for len(e.parked) > 0 {
		e.unpark(e.parked[0])
	}
}

// Failure returns the cause given to Fail.
func (e *Engine) Failure() error { return e.failure }

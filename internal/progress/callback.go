package progress

import (
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/fastpath"
)

// A C program's functions, such as a user operation, may run only on its own threads, inside its MPI calls. A callback
// is a task that calls one. It waits in a queue until one of those threads polls, and if they are all parked, one is woken.

type callbacks struct {
	// OnProgramThread, if set, reports whether the calling goroutine is in a call by the program. Otherwise every
	// goroutine may run the program's functions, as in a Go program.
	OnProgramThread func() bool

	queued []Task
}

// MayCallProgram reports whether this goroutine may run the program's functions. It needs no lock.
func (e *Engine) MayCallProgram() bool { return e.OnProgramThread == nil || e.OnProgramThread() }

// DeferCallback runs a task in the next wait or test of a goroutine that MayCallProgram.
func (e *Engine) DeferCallback(t Task) {
	e.queued = append(e.queued, t)
	e.fast.Work |= fastpath.WorkCallbacks
	e.wakeForCallbacks()
}

func (e *Engine) wakeForCallbacks() {
	for _, w := range e.parked {
		if w.mayCallProgram {
			e.unpark(w)
			return
		}
	}
}

// runCallbacks empties the queue. Each callback may release the lock.
func (e *Engine) runCallbacks() {
	for len(e.queued) > 0 {
		task := e.queued[0]
		e.queued[0], e.queued = nil, e.queued[1:]
		e.runTask(task)
	}
	e.fast.Work &^= fastpath.WorkCallbacks
}

// CallProgram runs f on a goroutine that MayCallProgram, and waits for it. It returns an error if the engine fails
// before f has started. Neither it nor f holds the lock.
func (e *Engine) CallProgram(site errclass.Site, f func()) error {
	if e.MayCallProgram() {
		f()
		return nil
	}
	e.Lock()
	call := &programCall{engine: e, f: f, waiter: e.Waiter(1), returned: make(chan struct{})}
	e.DeferCallback(call)
	err := e.Wait(call.waiter, &site)
	started := call.f == nil
	call.f = nil
	e.Unlock()
	if !started {
		return err
	}
	<-call.returned // After a failure too, since f may use the caller's memory.
	return nil
}

type programCall struct {
	engine   *Engine
	f        func() // nil once it has started or been withdrawn
	waiter   *Waiter
	returned chan struct{}
}

func (c *programCall) Run() {
	f := c.f
	if f == nil {
		return
	}
	c.f = nil
	c.engine.Unlock()
	f()
	close(c.returned)
	c.engine.Lock()
	c.waiter.Signal()
}

// Connection is what Block waits for.
const Connection = "a connection to another job"

// Block runs f, which waits for another process without the engine. The caller waits in the engine meanwhile, where it
// runs the callbacks and a report finds it. Neither it nor f holds the lock.
func (e *Engine) Block(f func()) {
	e.Lock()
	defer e.BlockingCall()()
	w, returned := e.Waiter(1), make(chan struct{})
	go func() {
		defer close(returned)
		f()
		e.Lock()
		defer e.Unlock()
		w.Signal()
	}()
	_ = e.Wait(w, &errclass.Site{Op: Connection, Rank: e.Rank}) // f ends in its own way.
	e.Unlock()
	<-returned
}

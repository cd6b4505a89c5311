package request

import (
	"cmp"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/progress"
)

// Callbacks are the user's side of a generalized request. Any may be nil. They run on the goroutine of the call
// that needs them, without the lock, so they may call MPI.
type Callbacks struct {
	Query  func(*Status) error
	Free   func() error
	Cancel func(completed bool) error

	inspection *inspection // in place of the others, on a request that is not generalized
}

// A Generalized request is work that the user carries out.
type Generalized struct {
	request   Request
	completed func()
}

// StartGeneralized returns a request that is completed by calling Complete.
func StartGeneralized(engine *progress.Engine, site errclass.Site, callbacks Callbacks) (*Generalized, Handle) {
	g := &Generalized{completed: engine.External()}
	r := &g.request
	r.Init(engine, g)
	// There is nothing to poll for, so the request counts as released from the start.
	r.Status, r.Site, r.callbacks, r.ended = Empty(), site, &callbacks, released
	return g, r.Handle()
}

// Complete declares the work done. It takes the lock.
func (g *Generalized) Complete() error {
	r := &g.request
	r.engine.Lock()
	defer r.engine.Unlock()
	if r.Completed() {
		return errclass.In("Complete", errclass.New(errclass.Request, "the request is already complete"))
	}
	g.completed()
	r.Complete()
	if r.Dropped() {
		return r.freeGeneralized()
	}
	return nil
}

// Cancel passes the cancellation on to the user.
func (g *Generalized) Cancel() error {
	r := &g.request
	if r.callbacks.Cancel == nil {
		return nil
	}
	completed := r.Completed()
	return r.unlocked(func() error { return r.callbacks.Cancel(completed) })
}

// Recycle leaves the request to the garbage collector.
func (*Generalized) Recycle() {}

func (r *Request) unlocked(callback func() error) error {
	r.engine.Unlock()
	defer r.engine.Lock()
	return callback()
}

func (r *Request) query() *Status {
	inspected := r.inspect()
	if inspected {
		return &r.Status
	}
	status := Empty()
	if r.callbacks.Query != nil {
		status.err = r.unlocked(func() error { return r.callbacks.Query(&status) })
	}
	return &status
}

func (r *Request) freeGeneralized() error {
	inspected := r.inspect()
	if inspected || r.callbacks.Free == nil {
		return nil
	}
	return r.Site.Wrap(r.unlocked(r.callbacks.Free))
}

func (r *Request) collectGeneralized(status *Status) error {
	inspected := r.inspect()
	if inspected {
		return r.collect(status)
	}
	r.Drop()
	err := cmp.Or(r.outcome(status), r.freeGeneralized())
	if status != nil {
		status.err = err
	}
	return err
}

// Package request is the life cycle of an operation in flight, and every way to wait for one.
//
// A request has three endings, which come in any order: it is completed when the caller may reuse the buffer,
// released when the layer that runs it is finished with it, and dropped when the caller has given up the handle.
// After the last it goes back to its pool. Methods of Request need the engine's lock; methods of Handle take it.
package request

import (
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/progress"
)

// An Operation is the work behind a request. It usually embeds the Request.
type Operation interface {
	// Cancel tries to withdraw the work. The request ends either way, and its status tells which.
	// An error means that this kind of work cannot be cancelled.
	Cancel() error
	// Recycle is called after the last of the three endings.
	Recycle()
}

// An Observer is told, with the lock held, when a request is released. It may be in the middle of a poll, so it
// should note the outcome and use Engine.Defer for anything more.
type Observer interface{ Released(r *Request) }

type endings uint8

const (
	completed endings = 1 << iota
	released
	dropped
	bare       // not an ending: Recycle would only put the request among its Spares
	seen       // not an ending: the caller may know of the completion, and has kept the handle
	allEndings = completed | released | dropped
)

// A Request is one operation in flight.
type Request struct {
	// Status is the outcome, valid once the request is completed.
	Status Status
	// Site is the user's call, for errors and for the record of who waits for what.
	Site errclass.Site

	engine     *progress.Engine // never changes, so that a stale handle can still find the lock
	operation  Operation
	pool       *Spares
	nextSpare  *Request
	generation uint64
	ended      endings
	waiter     *progress.Waiter
	observer   Observer
	callbacks  *Callbacks
	stall      error
	done       *doneSignal
}

// Init binds a newly allocated request to its engine and operation for good.
func (r *Request) Init(engine *progress.Engine, operation Operation) {
	r.engine, r.operation, r.Site.Rank = engine, operation, engine.Rank
}

// Begin starts a life of the request.
func (r *Request) Begin() {
	r.Status.clear()
	r.ended = 0
	r.engine.AddPending(1)
}

// BeginFinished is Begin and Finish, for work that is already done.
func (r *Request) BeginFinished() {
	r.Status.clear()
	r.ended = completed | released
}

// BeginBare is BeginFinished for a message of which the operation keeps nothing, so that the request may go to its
// Spares without Recycle.
func (r *Request) BeginBare(bytes int) {
	r.Status.Set(AnySource, AnyTag, bytes)
	r.ended = completed | released | bare
}

// TryFinishBare is Finish for an operation that keeps nothing of this life, and is inlined. Finish must follow if
// it reports false: the request is observed or dropped, or its waiter has to be woken.
func (r *Request) TryFinishBare() bool {
	r.ended |= bare
	if r.observer != nil || r.ended != bare || r.waiter != nil && !r.waiter.SignalIfAwake() {
		return false
	}
	r.engine.AddPending(-1)
	r.waiter, r.ended = nil, completed|released|bare
	return true
}

// Operation returns the work behind the request.
func (r *Request) Operation() Operation { return r.operation }

// Completed reports whether the caller may reuse the buffer.
func (r *Request) Completed() bool { return r.ended&completed != 0 }

// Released reports whether the operation is over.
func (r *Request) Released() bool { return r.ended&released != 0 }

// Dropped reports whether the caller has given up the request.
func (r *Request) Dropped() bool { return r.ended&dropped != 0 }

// Complete lets the caller go on, perhaps before the operation is over.
func (r *Request) Complete() {
	r.ended |= completed
	r.done.fire()
	if w := r.waiter; w != nil {
		r.waiter = nil
		w.Signal()
	}
}

// Finish completes and releases the request. The operation must not touch it afterwards.
func (r *Request) Finish() {
	r.engine.AddPending(-1)
	r.ended |= completed
	if w := r.waiter; w != nil {
		r.waiter = nil
		w.Signal()
	}
	if o := r.observer; o != nil {
		r.observer = nil
		o.Released(r)
	}
	r.end(released)
}

// Fail finishes the request with an error.
func (r *Request) Fail(err error) {
	r.Status.SetErr(err)
	r.Finish()
}

// Stall makes every wait and test of a handle return cause at once and leave the request as it is, until it is called
// with nil. That must happen before the request finishes.
func (r *Request) Stall(cause error) {
	r.stall = cause
	if cause != nil {
		r.done.fire()
	}
	if w := r.waiter; w != nil && cause != nil {
		r.waiter = nil
		w.Signal()
	}
}

// Reopen takes back the completion and release of a request that has not been dropped: a message did not leave at
// once after all, or did and must now wait for the answer to its cancellation.
func (r *Request) Reopen() {
	if r.Released() {
		r.engine.AddPending(1)
	}
	r.ended = 0
}

// Drop gives up the caller's claim and makes every handle stale. It never cancels.
func (r *Request) Drop() {
	r.generation++
	r.end(dropped)
}

func (r *Request) end(ending endings) {
	r.ended |= ending
	if r.ended&allEndings == allEndings {
		r.operation.Recycle()
	}
}

// Observe reports the request's release to o, at once if it has happened. Earlier observers are told first.
func (r *Request) Observe(o Observer) {
	switch {
	case r.Released():
		o.Released(r)
	case r.observer == nil:
		r.observer = o
	default:
		r.observer = observers{r.observer, o}
	}
}

type observers [2]Observer

func (both observers) Released(r *Request) {
	both[0].Released(r)
	both[1].Released(r)
}

// Handle returns the caller's reference to this life of the request.
func (r *Request) Handle() Handle { return Handle{r, r.generation} }

// Reissue makes the present handles stale without ending the request.
func (r *Request) Reissue() { r.generation++ }

// Await is the rest of a blocking call: it waits for completion and drops the request.
func (r *Request) Await() (status Status, err error) {
	err = r.AwaitInto(&status)
	return status, err
}

// AwaitInto is Await for the message path, where passing a status up by value is a cost. Status may be nil.
func (r *Request) AwaitInto(status *Status) error {
	if !r.Completed() {
		if err := r.block(r.engine.Waiter(1)); err != nil {
			return status.fail(r.Site.Wrap(err))
		}
	}
	return r.collect(status)
}

// block waits with w, which it recycles.
func (r *Request) block(w *progress.Waiter) error {
	r.waiter = w
	err := r.engine.Wait(w, &r.Site)
	if r.waiter == w {
		r.waiter = nil
	}
	r.engine.Recycle(w)
	return err
}

// outcome copies the status of a completed request, unless status is nil, and names the call in its error.
func (r *Request) outcome(status *Status) error {
	from := &r.Status
	if r.callbacks != nil {
		from = r.query()
	}
	err := from.err
	if err != nil {
		err = r.Site.Wrap(err)
	}
	if status != nil {
		status.Source, status.Tag, status.Cancelled = from.Source, from.Tag, from.Cancelled
		status.bytes, status.err = from.bytes, err
	}
	return err
}

func (r *Request) collect(status *Status) error {
	if r.isBare() {
		if status != nil {
			status.Set(r.Status.Source, r.Status.Tag, r.Status.bytes)
		}
		r.dropBare()
		return nil
	}
	if r.callbacks != nil {
		return r.collectGeneralized(status)
	}
	err := r.outcome(status)
	r.Drop()
	return err
}

// isBare reports whether the request is that of an eager message that has ended well, and has not been dropped.
func (r *Request) isBare() bool {
	return r.ended == completed|released|bare && r.Status.err == nil && r.callbacks == nil
}

func (r *Request) dropBare() {
	r.generation++
	r.ended |= dropped
	r.pool.Put(r)
}

package request

import (
	"context"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/progress"
)

// A Handle is the caller's reference to one life of a request. The zero Handle is the null request.
type Handle struct {
	request    *Request
	generation uint64
}

var (
	errStale  = errclass.New(errclass.Request, "the request has already been completed or freed")
	errShared = errclass.New(errclass.Request, "the request is already being waited for")
	errNull   = errclass.New(errclass.Request, "the request is null")
)

// Refused returns the handle of an operation that did not start. Waiting for it gives err.
func Refused(err error) Handle {
	r := &Request{Status: Empty(), ended: completed | released}
	r.Status.err = err
	return Handle{r, r.generation + 1} // never live
}

// Null reports whether h is the null request.
func (h Handle) Null() bool { return h.request == nil }

// Refusal returns why the operation did not start, or nil if it did.
func (h Handle) Refusal() error {
	if h.Null() || h.started() {
		return nil
	}
	return h.request.Status.err
}

func (h Handle) started() bool { return h.request != nil && h.request.engine != nil }

// Live returns the request, or nil if h is null, refused or stale. It needs the engine's lock.
func (h Handle) Live() *Request {
	if h.request == nil || h.request.generation != h.generation {
		return nil
	}
	return h.request
}

// misuse says why a started request cannot be completed or freed through h.
func (h Handle) misuse(op string) error {
	switch {
	case h.request.generation != h.generation:
		return errclass.In(op, errStale)
	case h.request.waiter != nil:
		return errclass.In(op, errShared)
	}
	return nil
}

// Wait blocks until the request is completed, and uses the handle up.
func (h Handle) Wait() (status Status, err error) {
	err = h.WaitInto(&status)
	return status, err
}

// WaitInto is Wait without the cost of returning a status by value.
func (h Handle) WaitInto(status *Status) error { return h.wait(context.Background(), status) }

// WaitContext is Wait, but returns ctx's error when ctx ends first. The handle is then still good.
func (h Handle) WaitContext(ctx context.Context) (status Status, err error) {
	if ctx == nil {
		return Empty(), errclass.In("WaitContext", errclass.New(errclass.Arg, "the context is nil"))
	}
	err = h.wait(ctx, &status)
	return status, err
}

func (h Handle) wait(ctx context.Context, status *Status) error {
	if !h.started() {
		return status.fail(h.Refusal())
	}
	r := h.request
	r.engine.Lock()
	defer r.engine.Unlock()
	if err := h.misuse("Wait"); err != nil {
		return status.fail(err)
	}
	if !r.Completed() {
		err := r.blockUntil(ctx)
		// Another goroutine with a copy of the handle may have come between the completion and our waking.
		if h.Live() == nil {
			return status.fail(errclass.In("Wait", errStale))
		}
		if err != nil {
			return status.fail(r.Site.Wrap(err))
		}
	}
	return r.collect(status)
}

func (r *Request) blockUntil(ctx context.Context) error {
	engine := r.engine
	if ctx.Done() != nil {
		defer engine.UnmarkContext(engine.MarkContext(ctx))
	}
	for !r.Completed() {
		if r.stall != nil {
			engine.Progress() // Its message may be here all the same.
			if r.stall != nil || r.Completed() {
				return r.stall
			}
		}
		w, generation := engine.Waiter(1), r.generation
		stop := func() bool { return false }
		if ctx.Done() != nil {
			stop = context.AfterFunc(ctx, func() {
				engine.Lock()
				defer engine.Unlock()
				if r.waiter == w && r.generation == generation {
					r.waiter = nil
					w.Signal()
				}
			})
		}
		err := r.block(w)
		stop()
		switch {
		case err != nil || r.generation != generation:
			return err
		case !r.Completed() && ctx.Err() != nil:
			return ctx.Err()
		}
	}
	return nil
}

// Stalled reports whether a wait would return at once and leave the request active.
func (h Handle) Stalled() bool {
	if !h.started() {
		return false
	}
	h.request.engine.Lock()
	defer h.request.engine.Unlock()
	return h.stalled()
}

// Test reports whether the request is completed, and if so uses the handle up.
func (h Handle) Test() (status Status, done bool, err error) {
	done, err = h.TestInto(&status)
	return status, done, err
}

// TestInto is Test without the cost of returning a status by value.
func (h Handle) TestInto(status *Status) (bool, error) { return h.check("Test", true, status) }

// Peek is Test without using the handle up.
func (h Handle) Peek() (status Status, done bool, err error) {
	done, err = h.check("GetStatus", false, &status)
	return status, done, err
}

func (h Handle) check(op string, consume bool, status *Status) (done bool, err error) {
	if !h.started() {
		return true, status.fail(h.Refusal())
	}
	engine := h.request.engine
	engine.Lock()
	defer func() { endTest(engine, done) }()
	if h.pending() {
		worked := engine.Step()
		if worked && h.pending() {
			engine.Progress()
		}
	}
	if r := h.Live(); r != nil && r.isBare() && consume {
		return true, r.collect(status)
	}
	if h.ready() {
		done = !h.stalled()
		return done, h.take(op, consume, status)
	}
	if err = engine.Failure(); err != nil {
		err = h.request.Site.Wrap(err)
	}
	return false, status.fail(err)
}

// endTest ends a call that does not block. It is deferred, since a generalized request's callback may panic.
func endTest(engine *progress.Engine, found bool) {
	engine.Unlock()
	if !found {
		engine.Relax()
	}
}

// Cancel tries to withdraw the operation. The request must still be completed or freed.
func (h Handle) Cancel() error {
	if h.Null() {
		return errclass.In("Cancel", errNull)
	}
	if !h.started() {
		return h.Refusal()
	}
	r := h.request
	r.engine.Lock()
	defer r.engine.Unlock()
	if h.Live() == nil {
		return errclass.In("Cancel", errStale)
	}
	err := r.engine.Failure()
	if err == nil {
		err = r.operation.Cancel()
	}
	return errclass.In("Cancel", err)
}

// Free uses the handle up and lets the operation run on.
func (h Handle) Free() error {
	if h.Null() {
		return errclass.In("Free", errNull)
	}
	if !h.started() {
		return h.Refusal()
	}
	r := h.request
	r.engine.Lock()
	defer r.engine.Unlock()
	if err := h.misuse("Free"); err != nil {
		return err
	}
	r.done.fire()
	r.Drop()
	if r.callbacks != nil && r.Completed() {
		return r.freeGeneralized()
	}
	return nil
}

package request

import (
	"context"

	"github.com/muster-mpi/muster/internal/errclass"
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
	return r.Handle()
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

// unstarted is the outcome of a null or refused request.
func (h Handle) unstarted() (Status, error) {
	if h.Null() {
		return Empty(), nil
	}
	return h.request.Status, h.request.Status.err
}

// Live returns the request, or nil if h is null, refused or stale. It needs the engine's lock.
func (h Handle) Live() *Request {
	if !h.started() || h.request.generation != h.generation {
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

func failed(err error) (Status, error) {
	status := Empty()
	status.err = err
	return status, err
}

// Wait blocks until the request is completed, and uses the handle up.
func (h Handle) Wait() (Status, error) { return h.WaitContext(nil) } //nolint:staticcheck // nil means no deadline.

// WaitContext is Wait, but returns ctx's error when ctx ends first. The handle is then still good.
func (h Handle) WaitContext(ctx context.Context) (Status, error) {
	if !h.started() {
		return h.unstarted()
	}
	r := h.request
	r.engine.Lock()
	defer r.engine.Unlock()
	if err := h.misuse("Wait"); err != nil {
		return failed(err)
	}
	if !r.Completed() {
		site := r.Site
		err := r.blockUntil(ctx)
		// Another goroutine with a copy of the handle may have come between the completion and our waking.
		if h.Live() == nil {
			return failed(errclass.In("Wait", errStale))
		}
		if err != nil {
			return failed(site.Wrap(err))
		}
	}
	return r.collect()
}

func (r *Request) blockUntil(ctx context.Context) error {
	engine := r.engine
	for !r.Completed() {
		w, generation := engine.Waiter(1), r.generation
		stop := func() bool { return false }
		if ctx != nil {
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
		case ctx != nil && ctx.Err() != nil && !r.Completed():
			return ctx.Err()
		}
	}
	return nil
}

// Test reports whether the request is completed, and if so uses the handle up.
func (h Handle) Test() (Status, bool, error) { return h.check("Test", (*Request).collect) }

// Peek is Test without using the handle up.
func (h Handle) Peek() (Status, bool, error) { return h.check("GetStatus", (*Request).outcome) }

func (h Handle) check(op string, take func(*Request) (Status, error)) (Status, bool, error) {
	if !h.started() {
		status, err := h.unstarted()
		return status, true, err
	}
	r := h.request
	r.engine.Lock()
	if h.Live() != nil && !r.Completed() {
		r.engine.Progress()
		r.engine.Leave()
	}
	status, err := Empty(), h.misuse(op)
	done := err == nil && r.Completed()
	if done {
		status, err = take(r)
	} else if err == nil {
		err = r.Site.Wrap(r.engine.Failure())
	}
	r.engine.Unlock()
	if !done {
		r.engine.Relax()
	}
	return status, done, err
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
		r.engine.Leave()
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
	r.Drop()
	if r.callbacks != nil && r.Completed() {
		return r.freeGeneralized()
	}
	return nil
}

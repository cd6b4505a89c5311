package mpi

import (
	"context"

	"github.com/muster-mpi/muster/internal/request"
	"github.com/muster-mpi/muster/internal/trace"
)

// A Request is an operation in flight. It is a small value, and its zero value is the null request, which is
// always complete. Completing or freeing a request uses it up: a copy then gives ErrRequest, and never touches
// another operation.
type Request request.Handle

// Wait blocks until the operation is complete.
func (r Request) Wait() (status Status, err error) {
	if trace.On() {
		defer trace.Begin("Wait", nil).End()
	}
	err = request.Handle(r).WaitInto((*request.Status)(&status))
	return status, err
}

// WaitContext is Wait, but returns ctx's error if ctx ends first. That ends the wait only: the request lives on
// and still owns its buffer.
func (r Request) WaitContext(ctx context.Context) (Status, error) {
	if trace.On() {
		defer trace.Begin("WaitContext", nil).End()
	}
	return public(request.Handle(r).WaitContext(ctx))
}

// Done returns a channel that is closed when Wait would return at once, for use in a select. The request must still be
// completed or freed. A request on which Done is never called costs nothing more.
func (r Request) Done() <-chan struct{} { return request.Handle(r).Done() }

// Test is Wait, but reports false instead of blocking.
func (r Request) Test() (status Status, done bool, err error) {
	if trace.On() {
		defer trace.Begin("Test", nil).End()
	}
	done, err = request.Handle(r).TestInto((*request.Status)(&status))
	return status, done, err
}

// GetStatus is Test, but leaves a complete request to be waited for again.
func (r Request) GetStatus() (Status, bool, error) {
	if trace.On() {
		defer trace.Begin("GetStatus", nil).End()
	}
	status, done, err := request.Handle(r).Peek()
	return Status(status), done, err
}

// Cancel tries to withdraw a send or receive that has not been matched. The request must still be completed or
// freed, which then does not depend on the peer's calls, unless a matched probe there has set the message
// aside. Status.Cancelled tells whether it was withdrawn.
func (r Request) Cancel() error {
	if trace.On() {
		defer trace.Begin("Cancel", nil).End()
	}
	return request.Handle(r).Cancel()
}

// Free uses the request up and lets the operation run on, at the latest until shut-down. It never cancels.
func (r Request) Free() error { return request.Handle(r).Free() }

// A Persistent is an operation whose arguments are fixed, and which is started many times.
type Persistent request.Persistent

// Start begins a round. The previous round must have been completed or freed.
func (p *Persistent) Start() Request {
	if trace.On() {
		defer trace.Begin("Start", nil).End()
	}
	return Request((*request.Persistent)(p).Start())
}

// Wait completes the active round. Without one it returns an empty status at once.
func (p *Persistent) Wait() (Status, error) { return Request((*request.Persistent)(p).Round()).Wait() }

// Free ends the persistent operation. An active round runs on, and its Request can still be completed.
func (p *Persistent) Free() error { return (*request.Persistent)(p).Free() }

// StartAll starts each operation in order, and appends the requests to reqs.
func StartAll(reqs []Request, operations ...*Persistent) []Request {
	for _, p := range operations {
		reqs = append(reqs, p.Start())
	}
	return reqs
}

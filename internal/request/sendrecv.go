package request

import (
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/progress"
)

// A Sendrecv is a send and a receive under one request. Its status is the receive's.
type Sendrecv struct {
	Request
	// Staged is room for a copy of what is sent, which is kept from one life to the next.
	Staged []byte

	pool       *Pool[Sendrecv]
	send, recv *Request // nil once over
	sendErr    error
}

// BeginSendrecv returns a request from the pool, or a new one. Join must follow.
func BeginSendrecv(engine *progress.Engine, pool *Pool[Sendrecv]) *Sendrecv {
	x := pool.Get()
	if x == nil {
		x = &Sendrecv{pool: pool}
		x.Init(engine, x)
	}
	x.Begin()
	return x
}

// Join takes over the two halves.
func (x *Sendrecv) Join(send, recv *Request) {
	x.send, x.recv = send, recv
	for _, half := range [...]*Request{send, recv} {
		half.Observe(x)
		half.Drop()
	}
}

// Released makes a Sendrecv an Observer.
func (x *Sendrecv) Released(half *Request) {
	if half == x.recv {
		x.recv, x.Status = nil, half.Status
	} else {
		x.send, x.sendErr = nil, half.Status.Err()
		if half.Status.Cancelled {
			x.sendErr = errSendWithdrawn
		}
	}
	if x.send == nil && x.recv == nil {
		if x.Status.Err() == nil {
			x.Status.SetErr(x.sendErr)
		}
		x.Finish()
	}
}

// Cancel refuses, because one status cannot say that half of the work was done.
func (*Sendrecv) Cancel() error {
	return errclass.New(errclass.Request, "a send-receive cannot be cancelled")
}

var errSendWithdrawn = errclass.New(errclass.Other, "the send was withdrawn")

// withdraw cancels each half that has not matched.
func (x *Sendrecv) withdraw() {
	for _, half := range [...]*Request{x.send, x.recv} {
		if half != nil {
			_ = half.operation.Cancel() // Messages never refuse.
		}
	}
}

// Recycle returns the request to its pool.
func (x *Sendrecv) Recycle() {
	const largestKept = 64 << 10
	if cap(x.Staged) > largestKept {
		x.Staged = nil
	}
	x.pool.Put(x)
}

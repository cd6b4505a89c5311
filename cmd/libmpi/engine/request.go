//go:build cgo && linux

package main

import (
	"cmp"
	"sync/atomic"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/partitioned"
	"github.com/muster-mpi/muster/internal/request"
)

// A Request is what an MPI_Request names. It lives in its slot, so making one allocates nothing.
type Request struct {
	active      request.Handle // null while a persistent request is inactive
	owner       *object
	persistent  *request.Persistent
	partitioned *partitioned.Request
	generalized *generalized
	watcher     *watcher
}

// A generalized request keeps its handle for MPI_Grequest_complete, even after MPI_Request_free.
type generalized struct {
	*request.Generalized
	holders atomic.Int32
}

var requests = newRequestTable(newTable[Request]("request", MPI_REQUEST_NULL, "MPI_REQUEST_NULL", errclass.Request))

func (c *Call) Request(h Handle) *Request {
	r := requests.find(h)
	if r == nil {
		c.refuse(requests.invalid(h))
		return nil
	}
	c.concerns(r.owner)
	return r
}

// putRequest gives the program a handle, unless the operation did not start.
func (c *Call) putRequest(to *Handle, active request.Handle, err error) error {
	if err == nil {
		err = active.Refusal()
	}
	if *to = MPI_REQUEST_NULL; err == nil {
		*to = requests.add(Request{active: active, owner: c.target})
	}
	return err
}

func (c *Call) putPersistent(to *Handle, p *request.Persistent, partitioned *partitioned.Request) {
	if *to = MPI_REQUEST_NULL; p != nil {
		*to = requests.add(Request{owner: c.target, persistent: p, partitioned: partitioned})
	}
}

// retire follows the completion of an operation: a persistent request becomes inactive, and any other null.
func (r *Request) retire(h *Handle) {
	r.watcher.completed()
	if r.persistent != nil {
		r.active = request.Handle{}
		shareActive(*h, false)
		return
	}
	r.letGo(*h)
	*h = MPI_REQUEST_NULL
}

// isPending recognizes the one outcome that leaves its request active.
func isPending(err error) bool { return err != nil && errclass.Of(err) == errclass.ProcFailedPending }

func (r *Request) letGo(h Handle) {
	r.watcher.freed()
	if r.generalized == nil || r.generalized.holders.Add(-1) == 0 {
		requests.remove(h)
	}
}

func Wait(c *Call, h *Handle) (request.Status, error) {
	if *h == MPI_REQUEST_NULL {
		return request.Empty(), nil
	}
	r := c.Request(*h)
	if r == nil {
		return request.Empty(), c.refusal
	}
	status, err := r.active.Wait()
	if !isPending(err) {
		r.retire(h)
	}
	return status, err
}

func Test(c *Call, h *Handle) (bool, request.Status, error) {
	if *h == MPI_REQUEST_NULL {
		return true, request.Empty(), nil
	}
	r := c.Request(*h)
	if r == nil {
		return false, request.Empty(), c.refusal
	}
	status, done, err := r.active.Test()
	if done {
		r.retire(h)
	}
	return done, status, err
}

func RequestGetStatus(c *Call, h Handle) (bool, request.Status, error) {
	if h == MPI_REQUEST_NULL {
		return true, request.Empty(), nil
	}
	r := c.Request(h)
	if r == nil {
		return false, request.Empty(), c.refusal
	}
	status, done, err := r.active.Peek()
	if done {
		r.watcher.completed()
	}
	return done, status, err
}

func Cancel(c *Call, h *Handle) error {
	r := c.Request(*h)
	if r == nil {
		return c.refusal
	}
	if r.active.Null() {
		return errclass.New(errclass.Request, "the persistent request is not active")
	}
	return r.active.Cancel()
}

func RequestFree(c *Call, h *Handle) (err error) {
	r := c.Request(*h)
	if r == nil {
		return c.refusal
	}
	if !r.active.Null() {
		err = r.active.Free()
	}
	if r.persistent != nil {
		err = cmp.Or(err, r.persistent.Free())
	}
	r.letGo(*h)
	*h = MPI_REQUEST_NULL
	return err
}

func Start(c *Call, h *Handle) error {
	r := c.Request(*h)
	if r == nil {
		return c.refusal
	}
	if r.persistent == nil {
		return errclass.New(errclass.Request, "the request is not persistent")
	}
	if !r.active.Null() { // The front may have started the round.
		return errclass.New(errclass.Request, "the persistent request is still active: complete it before the next Start")
	}
	r.watcher.starting()
	round := r.persistent.Start()
	if err := round.Refusal(); err != nil {
		return err
	}
	r.active = round
	shareActive(*h, true)
	return nil
}

func Startall(c *Call, handles []Handle) error {
	for i := range handles {
		c.target = nil
		if err := Start(c, &handles[i]); err != nil {
			return err
		}
	}
	return nil
}

func GrequestStart(query, free, cancel, state Address) (Handle, error) {
	var callbacks request.Callbacks
	if query.real() {
		callbacks.Query = func(status *request.Status) error {
			var s Status
			s.put(*status)
			err := callQuery(query, state, &s)
			*status = s.get()
			return err
		}
	}
	if free.real() {
		callbacks.Free = func() error { return callFree(free, state) }
	}
	if cancel.real() {
		callbacks.Cancel = func(complete bool) error { return callCancel(cancel, state, complete) }
	}
	work, active := anyComm().StartGeneralized(callbacks)
	if err := active.Refusal(); err != nil {
		return MPI_REQUEST_NULL, err
	}
	g := &generalized{Generalized: work}
	g.holders.Store(2)
	return requests.add(Request{active: active, generalized: g}), nil
}

func GrequestComplete(c *Call, h Handle) error {
	r := c.Request(h)
	if r == nil {
		return c.refusal
	}
	if r.generalized == nil {
		return errclass.New(errclass.Request, "the request was not made by MPI_Grequest_start")
	}
	err := r.generalized.Complete()
	if errclass.Of(err) != errclass.Request { // That is a second completion.
		r.letGo(h)
	}
	return err
}

//go:build cgo && linux

package main

import (
	"slices"
	"sync"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/request"
)

// A batch is the engine's view of an array of requests.
type batch struct {
	active   []request.Handle
	statuses []request.Status
	indices  []int
}

var batches = sync.Pool{New: func() any { return new(batch) }}

func resized[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

// newBatch returns nil if it refuses a handle.
func (c *Call) newBatch(handles []Handle) *batch {
	b, n := batches.Get().(*batch), len(handles)
	b.active, b.statuses, b.indices = resized(b.active, n), resized(b.statuses, n), resized(b.indices, n)
	for i, h := range handles {
		if s := sharedRequestOf(h); s != nil && s.startedByFront(h) {
			adoptRequests(handles[i:])
		}
		if r := requests.table.find(h); r != nil {
			b.active[i] = r.active
		} else if b.active[i] = (request.Handle{}); h != MPI_REQUEST_NULL {
			c.refuse(requests.invalid(h))
			return nil
		}
	}
	return b
}

// reported says whether a wait that failed has an outcome for every request.
func (b *batch) reported() bool {
	for i, h := range b.active {
		if !h.Null() && !isPending(b.statuses[i].Err()) {
			return false
		}
	}
	return true
}

// concernsStalled lets a request that a death has stalled choose the error handler.
func (c *Call) concernsStalled(handles []Handle, err error) {
	for i := 0; i < len(handles) && c.target == nil && isPending(err); i++ {
		if r := requests.find(handles[i]); r != nil && r.active.Stalled() {
			c.concerns(r.owner)
		}
	}
}

// take retires a request that the engine has reported on. The first that failed chooses the error handler.
func (c *Call) take(mode request.Mode, h *Handle, status *request.Status) {
	r := requests.table.find(*h)
	if r == nil {
		return
	}
	if status.Err() != nil && c.inStatus == MPI_SUCCESS {
		c.target, c.inStatus = r.owner, codeOf(status.Err())
	}
	switch {
	case isPending(status.Err()):
	case mode == request.Peek:
		r.watcher.completed()
	default:
		r.retire(h)
	}
}

// putStatuses returns MPI_ERR_IN_STATUS if err is that of some of the requests.
func putStatuses(to []Status, from []request.Status, err error) error {
	for i := range min(len(to), len(from)) {
		to[i].put(from[i])
		if to[i].error = MPI_SUCCESS; err != nil {
			to[i].error = int32(codeOf(from[i].Err()))
		}
	}
	if err != nil && len(from) > 0 {
		return errclass.New(errclass.InStatus, "%v", err)
	}
	return err
}

func Waitall(c *Call, handles []Handle, statuses []Status) error {
	_, err := Testall(c, handles, statuses, request.Wait)
	return err
}

func Testall(c *Call, handles []Handle, statuses []Status, mode request.Mode) (done bool, err error) {
	b := c.newBatch(handles)
	if b == nil {
		return false, c.refusal
	}
	defer batches.Put(b)
	switch mode {
	case request.Wait:
		err = request.WaitAll(b.active, b.statuses)
		done = err == nil || b.reported()
	case request.Test:
		done, err = request.TestAll(b.active, b.statuses)
	case request.Peek:
		done, err = request.PeekAll(b.active, b.statuses)
	}
	if !done {
		c.concernsStalled(handles, err)
		return false, err
	}
	for i := range handles {
		c.take(mode, &handles[i], &b.statuses[i])
	}
	return true, putStatuses(statuses, b.statuses, err)
}

func Waitany(c *Call, handles []Handle) (int, request.Status, error) {
	index, _, status, err := Testany(c, handles, request.Wait)
	return index, status, err
}

func Testany(c *Call, handles []Handle, mode request.Mode) (int, bool, request.Status, error) {
	b := c.newBatch(handles)
	if b == nil {
		return MPI_UNDEFINED, false, request.Empty(), c.refusal
	}
	defer batches.Put(b)
	index, status, done, err := request.Any(mode, b.active)
	if index != MPI_UNDEFINED {
		c.take(mode, &handles[index], &status)
	}
	return index, done, status, err
}

func Waitsome(c *Call, handles []Handle, indices []int32, statuses []Status) (int, error) {
	return Testsome(c, handles, indices, statuses, request.Wait)
}

func Testsome(c *Call, handles []Handle, indices []int32, statuses []Status, mode request.Mode) (int, error) {
	b := c.newBatch(handles)
	if b == nil {
		return 0, c.refusal
	}
	defer batches.Put(b)
	n, err := request.Some(mode, b.active, b.indices, b.statuses)
	for i := range n {
		indices[i] = int32(b.indices[i])
		c.take(mode, &handles[b.indices[i]], &b.statuses[i])
	}
	return n, putStatuses(statuses, b.statuses[:max(n, 0)], err)
}

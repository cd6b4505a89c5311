package mpi

import (
	"unsafe"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/request"
	"github.com/muster-mpi/muster/internal/trace"
)

func handles(reqs []Request) []request.Handle {
	return unsafe.Slice((*request.Handle)(unsafe.SliceData(reqs)), len(reqs))
}

// innerStatuses checks that there is a status for each request. Nil asks for none.
func innerStatuses(op string, statuses []Status, reqs []Request) ([]request.Status, error) {
	if statuses == nil {
		return nil, nil
	}
	return unsafe.Slice((*request.Status)(unsafe.SliceData(statuses)), len(statuses)), checkRoom(op, "statuses", len(statuses), reqs)
}

func checkRoom(op, name string, room int, reqs []Request) error {
	if room < len(reqs) {
		return errclass.In(op, errclass.New(errclass.Arg, "%s has %d entries for %d requests", name, room, len(reqs)))
	}
	return nil
}

// WaitAll waits for every request, sets each entry to the null request and returns the errors joined.
// If an entry failed to start, it first cancels the others, so that it does not wait for what can never happen.
func WaitAll(reqs ...Request) error {
	if trace.On() {
		defer trace.Begin("WaitAll", nil).End()
	}
	return request.WaitAll(handles(reqs), nil)
}

// WaitAllStatuses is WaitAll, and stores the outcome of reqs[i] in statuses[i].
func WaitAllStatuses(statuses []Status, reqs ...Request) error {
	if trace.On() {
		defer trace.Begin("WaitAllStatuses", nil).End()
	}
	inner, err := innerStatuses("WaitAllStatuses", statuses, reqs)
	if err != nil {
		return err
	}
	return request.WaitAll(handles(reqs), inner)
}

// TestAll is WaitAll if every request is complete. Otherwise it reports false and changes nothing.
func TestAll(reqs ...Request) (bool, error) {
	if trace.On() {
		defer trace.Begin("TestAll", nil).End()
	}
	return request.TestAll(handles(reqs), nil)
}

// TestAllStatuses is TestAll, and stores the outcome of reqs[i] in statuses[i].
func TestAllStatuses(statuses []Status, reqs ...Request) (bool, error) {
	if trace.On() {
		defer trace.Begin("TestAllStatuses", nil).End()
	}
	inner, err := innerStatuses("TestAllStatuses", statuses, reqs)
	if err != nil {
		return false, err
	}
	return request.TestAll(handles(reqs), inner)
}

// GetStatusAll is TestAllStatuses, but leaves the requests to be waited for again. Statuses may be nil.
func GetStatusAll(statuses []Status, reqs ...Request) (bool, error) {
	if trace.On() {
		defer trace.Begin("GetStatusAll", nil).End()
	}
	inner, err := innerStatuses("GetStatusAll", statuses, reqs)
	if err != nil {
		return false, err
	}
	return request.PeekAll(handles(reqs), inner)
}

// WaitAny waits for one request, sets its entry to the null request and returns its index.
// If all entries are null, the index is Undefined.
func WaitAny(reqs ...Request) (int, Status, error) {
	index, status, _, err := one("WaitAny", request.Wait, reqs)
	return index, status, err
}

// TestAny is WaitAny, but reports Undefined and false instead of blocking.
func TestAny(reqs ...Request) (int, Status, bool, error) { return one("TestAny", request.Test, reqs) }

// GetStatusAny is TestAny, but leaves the request to be waited for again.
func GetStatusAny(reqs ...Request) (int, Status, bool, error) {
	return one("GetStatusAny", request.Peek, reqs)
}

func one(op string, mode request.Mode, reqs []Request) (int, Status, bool, error) {
	if trace.On() {
		defer trace.Begin(op, nil).End()
	}
	index, status, done, err := request.Any(mode, handles(reqs))
	return index, Status(status), done, err
}

// WaitSome waits for at least one request, completes all that can be, and sets their entries to the null request.
// It stores their indices and outcomes at the start of indices and statuses, and returns how many there are, or
// Undefined if all entries are null. Both slices need room for every request, but statuses may be nil.
func WaitSome(indices []int, statuses []Status, reqs ...Request) (int, error) {
	return several("WaitSome", request.Wait, indices, statuses, reqs)
}

// TestSome is WaitSome, but returns 0 instead of blocking.
func TestSome(indices []int, statuses []Status, reqs ...Request) (int, error) {
	return several("TestSome", request.Test, indices, statuses, reqs)
}

// GetStatusSome is TestSome, but leaves the requests to be waited for again.
func GetStatusSome(indices []int, statuses []Status, reqs ...Request) (int, error) {
	return several("GetStatusSome", request.Peek, indices, statuses, reqs)
}

func several(op string, mode request.Mode, indices []int, statuses []Status, reqs []Request) (int, error) {
	if trace.On() {
		defer trace.Begin(op, nil).End()
	}
	inner, err := innerStatuses(op, statuses, reqs)
	if err == nil {
		err = checkRoom(op, "indices", len(indices), reqs)
	}
	if err != nil {
		return 0, err
	}
	return request.Some(mode, handles(reqs), indices, inner)
}

package request

import (
	"errors"
	"slices"

	"github.com/muster-mpi/muster/internal/errclass"
)

// A Mode is one of the three ways to ask after requests.
type Mode uint8

// The modes.
const (
	Wait Mode = iota // block until there is an outcome, and use the handle up
	Test             // do not block
	Peek             // do not block, and leave the handle as it is
)

var (
	anyNames  = [...]string{Wait: "WaitAny", Test: "TestAny", Peek: "GetStatusAny"}
	someNames = [...]string{Wait: "WaitSome", Test: "TestSome", Peek: "GetStatusSome"}
)

// Any takes the outcome of one completed request. If all are null it reports Undefined and done.
func Any(mode Mode, handles []Handle) (index int, status Status, done bool, err error) {
	var indices [1]int
	statuses := [1]Status{Empty()}
	n, err := some(anyNames[mode], mode, handles, indices[:], statuses[:])
	if n != 1 {
		return Undefined, statuses[0], n == Undefined, err
	}
	return indices[0], statuses[0], errclass.Of(statuses[0].err) != errclass.ProcFailedPending, statuses[0].err
}

// Some takes the outcomes of the completed requests, as many as indices holds, and returns how many it took, or
// Undefined if all are null. Statuses is nil or as long as indices.
func Some(mode Mode, handles []Handle, indices []int, statuses []Status) (int, error) {
	return some(someNames[mode], mode, handles, indices, statuses)
}

func some(op string, mode Mode, handles []Handle, indices []int, statuses []Status) (n int, err error) {
	engine, _, err := engineOf(op, handles)
	if err != nil {
		return 0, err
	}
	if engine == nil {
		n, err = takeReady(op, mode, handles, indices, statuses)
		if n == 0 {
			n = Undefined
		}
		return n, err
	}
	engine.Lock()
	defer func() { endTest(engine, n > 0) }()
	// A caller who asks for several wants all that can be had, so that no request starves.
	if len(indices) > 1 || !slices.ContainsFunc(handles, Handle.over) {
		engine.Progress()
	}
	for mode == Wait && err == nil && !anyReady(handles) {
		err = block(engine, handles, false)
	}
	switch {
	case err != nil:
	case engine.Explore != nil:
		n, err = takeChosen(engine, op, mode, handles, indices, statuses)
	default:
		n, err = takeReady(op, mode, handles, indices, statuses)
	}
	if n == 0 && err == nil {
		err = errclass.In(op, engine.Failure())
	}
	return n, err
}

func (h Handle) over() bool { return !h.Null() && !h.pending() }

func anyReady(handles []Handle) bool {
	for _, h := range handles {
		if !h.Null() && h.ready() {
			return true
		}
	}
	return false
}

func takeReady(op string, mode Mode, handles []Handle, indices []int, statuses []Status) (int, error) {
	var errs []error
	n := 0
	for i := 0; i < len(handles) && n < len(indices); i++ {
		if handles[i].Null() || !handles[i].ready() {
			continue
		}
		indices[n] = i
		if err := handles[i].take(op, mode != Peek, statusAt(statuses, n)); err != nil {
			errs = append(errs, err)
		}
		n++
	}
	return n, errors.Join(errs...)
}

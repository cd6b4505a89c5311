package request

import (
	"errors"
	"slices"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/progress"
)

// engineOf returns the engine of the started requests among handles, or nil if there are none, and whether any
// request was refused.
func engineOf(op string, handles []Handle) (engine *progress.Engine, refused bool, err error) {
	for _, h := range handles {
		switch {
		case h.Null():
		case !h.started():
			refused = true
		case engine == nil:
			engine = h.request.engine
		case engine != h.request.engine:
			return nil, false, errclass.In(op, errclass.New(errclass.Request, "the requests belong to different ranks"))
		}
	}
	return engine, refused, nil
}

// ready reports whether taking h's outcome would not block. That is so for every misused handle.
func (h Handle) ready() bool {
	r := h.Live()
	return r == nil || r.Completed() || r.waiter != nil || r.stall != nil
}

// stalled reports whether h is ready only to say why it may never complete.
func (h Handle) stalled() bool {
	r := h.Live()
	return r != nil && r.stall != nil
}

func (h Handle) pending() bool { return !h.ready() || h.stalled() }

// take gives the outcome of a ready handle, and with consume also uses it up and makes it null, unless
// it is stalled.
func (h *Handle) take(op string, consume bool, status *Status) error {
	was := *h
	if was.stalled() {
		return status.fail(was.request.Site.Wrap(was.request.stall))
	}
	if consume {
		*h = Handle{}
	}
	switch r := was.Live(); {
	case !was.started():
		return status.fail(was.Refusal())
	case r == nil || r.waiter != nil:
		return status.fail(was.misuse(op))
	case consume:
		return r.collect(status)
	default:
		r.ended |= seen
		return r.outcome(status)
	}
}

func statusAt(statuses []Status, i int) *Status {
	if statuses == nil {
		return nil
	}
	return &statuses[i]
}

// takeAll fills statuses, which may be nil, and joins the errors. It waits for the handles that are not ready.
func takeAll(op string, handles []Handle, statuses []Status, consume bool) error {
	var errs []error
	for i := 0; i < len(handles); i++ {
		if consume && statuses == nil {
			i += dropBare(handles[i:])
			if i == len(handles) {
				break
			}
		}
		if handles[i].stalled() {
			handles[i].request.engine.Progress() // Its message may be here all the same.
		}
		for !handles[i].ready() {
			if err := block(handles[i].request.engine, handles[i:], true); err != nil {
				return errors.Join(append(errs, err)...)
			}
		}
		if err := handles[i].take(op, consume, statusAt(statuses, i)); err != nil {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// dropBare uses up the leading handles of bare requests that have ended well, and returns how many they are.
// Its loop makes no call, so it stays in registers.
func dropBare(handles []Handle) int {
	for i, h := range handles {
		r := h.Live()
		if r == nil || !r.isBare() {
			return i
		}
		handles[i] = Handle{}
		r.dropBare()
	}
	return len(handles)
}

// block waits until all, or else one, of the handles that are not ready have completed.
func block(engine *progress.Engine, handles []Handle, all bool) error {
	var first *Request
	w, awaited := engine.Waiter(0), 0
	for _, h := range handles {
		if !h.ready() {
			h.request.waiter = w
			awaited++
			if first == nil {
				first = h.request
			}
		}
	}
	if !all {
		w.SetChoices(awaited)
		awaited = 1
	}
	w.Expect(awaited)
	var err error
	if first != nil {
		err = engine.Wait(w, &first.Site)
		if err != nil {
			err = first.Site.Wrap(err)
		}
	}
	if !all || err != nil {
		w.SetChoices(0)
		for _, h := range handles {
			if h.started() && h.request.waiter == w {
				h.request.waiter = nil
			}
		}
	}
	engine.Recycle(w)
	return err
}

func allOver(handles []Handle) bool {
	for _, h := range handles {
		if h.pending() {
			return false
		}
	}
	return true
}

// WaitAll completes every request and makes the handles null. If one did not start, its partners may never be
// matched, so the others are cancelled first. Statuses is nil or as long as handles.
func WaitAll(handles []Handle, statuses []Status) error {
	const op = "WaitAll"
	engine, refused, err := engineOf(op, handles)
	if err != nil {
		return err
	}
	for i := 0; refused && i < len(handles); i++ {
		_ = handles[i].Cancel() // What cannot be cancelled is waited for.
	}
	if engine != nil {
		engine.Lock()
		defer engine.Unlock()
	}
	return takeAll(op, handles, statuses, true)
}

// TestAll reports whether every request is completed, and only then does what WaitAll does.
func TestAll(handles []Handle, statuses []Status) (bool, error) {
	return checkAll("TestAll", handles, statuses, true)
}

// PeekAll is TestAll without using the handles up.
func PeekAll(handles []Handle, statuses []Status) (bool, error) {
	return checkAll("GetStatusAll", handles, statuses, false)
}

func checkAll(op string, handles []Handle, statuses []Status, consume bool) (bool, error) {
	engine, _, err := engineOf(op, handles)
	if err != nil {
		return false, err
	}
	if engine != nil {
		engine.Lock()
		if !allOver(handles) {
			engine.Progress()
		}
		if !allOver(handles) {
			err := engine.Failure()
			if i := slices.IndexFunc(handles, Handle.stalled); i >= 0 {
				err = handles[i].request.stall
			}
			engine.Unlock()
			engine.Relax()
			return false, errclass.In(op, err)
		}
		defer engine.Unlock()
	}
	return true, takeAll(op, handles, statuses, consume)
}

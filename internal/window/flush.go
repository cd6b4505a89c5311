package window

import (
	"cmp"
	"slices"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/request"
)

// A Depth says how far accesses must have come.
type Depth bool

// The depths.
const (
	Locally  Depth = false // the origin's buffers are free, and results are in them
	Remotely Depth = true  // and the target's memory is updated
)

// Flush completes the accesses to a locked rank.
func (w *Window) Flush(op string, rank int, depth Depth) error {
	t := w.nearOrNil(rank)
	if t != nil && t.direct && t.epoch.Load() >= unchecked {
		w.memoryBarrier()
		return nil
	}
	return w.flushByMessage(op, rank, depth)
}

func (w *Window) flushByMessage(op string, rank int, depth Depth) error {
	t := w.target(rank)
	if t == nil {
		return w.noTarget(op, rank)
	}
	return w.communicate(op, func() error {
		if w.access == byLockAll {
			if err := w.lockLazilyLocked(op, t); err != nil {
				return err
			}
		}
		if t.epoch.Load() < unchecked {
			return t.refuse(errclass.RMASync, "rank %d is not locked", rank)
		}
		return w.completeLocked(op, depth, t)
	})
}

// FlushAll is Flush for every rank.
func (w *Window) FlushAll(op string, depth Depth) error {
	err := w.communicate(op, func() error {
		if w.access != byLockAll && w.lockedTargetLocked() == nil {
			return errclass.New(errclass.RMASync, "no rank is locked")
		}
		return w.completeAllLocked(op, depth, w.flushableLocked())
	})
	if err == nil {
		w.memoryBarrier()
	}
	return err
}

// flushableLocked returns the busy targets, less those whose lock another thread waits for. That may take until this
// thread has unlocked.
func (w *Window) flushableLocked() []*target {
	isLocking := func(t *target) bool { return t.epoch.Load() == locking }
	if !slices.ContainsFunc(w.busy, isLocking) {
		return w.busy
	}
	return slices.DeleteFunc(slices.Clone(w.busy), isLocking)
}

// Sync orders this rank's loads and stores with the accesses of others.
func (w *Window) Sync(op string) error {
	err := w.communicate(op, func() error {
		if !w.allDirect {
			w.engine.Progress()
		}
		return nil
	})
	if err == nil {
		w.memoryBarrier()
	}
	return err
}

// memoryBarrier orders all loads and stores. A program may spin on it until another rank has written, so now and then
// it also polls and gives way.
func (w *Window) memoryBarrier() {
	flushes := w.flushes.Add(1)
	completeBarrier()
	if flushes&w.pollMask == 0 {
		w.poll()
	}
}

func (w *Window) poll() {
	w.engine.Lock()
	w.engine.Progress()
	w.leave()
	w.engine.Relax()
}

// A completion is a request that finishes when some batches have.
type completion struct {
	request.Request
	window *Window
	left   int
}

func (*completion) Cancel() error {
	return errclass.New(errclass.Request, "a one-sided operation cannot be cancelled")
}

func (x *completion) Recycle() { x.window.completions.Put(x) }

// newCompletionLocked returns a completion that cannot finish before a call of finishPart.
func (w *Window) newCompletionLocked(op string) *completion {
	x := w.completions.Get()
	if x == nil {
		x = &completion{window: w}
		x.Init(w.engine, x)
	}
	x.Begin()
	x.Site, x.left = w.comm.Site(op), 1
	return x
}

func (x *completion) add(b *batch) {
	x.left++
	x.Site.Peer = b.target.rank
	b.completions = append(b.completions, x)
}

func (x *completion) finishPart(err error) {
	if err != nil && x.Status.Err() == nil {
		x.Status.SetErr(err)
	}
	x.left--
	if x.left == 0 {
		x.Finish()
	}
}

func (x *completion) await() error {
	x.finishPart(nil)
	return x.AwaitInto(nil)
}

// flushLocked waits for the accesses that have been made to the targets, and reports the first that has failed since the
// last time. It lets go of the lock while it waits.
func (w *Window) flushLocked(op string, depth Depth, targets ...*target) error {
	if !slices.ContainsFunc(targets, (*target).needsFlush) {
		return nil
	}
	x := w.newCompletionLocked(op)
	for _, t := range targets {
		// A batch that holds only copies goes too, so that the target need not wait for a later call.
		w.sendBatchLocked(t)
		for _, b := range t.inFlight {
			if depth == Remotely || b.holdsBuffers() {
				x.add(b)
			}
		}
		if t.failure != nil {
			x.Status.SetErr(cmp.Or(x.Status.Err(), t.failure))
			t.failure = nil
		}
	}
	w.busy = slices.DeleteFunc(w.busy, func(t *target) bool {
		t.isBusy = t.needsFlush()
		return !t.isBusy
	})
	return x.await()
}

func (t *target) needsFlush() bool { return t.open != nil || len(t.inFlight) > 0 || t.failure != nil }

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
func (w *Window) Flush(op string, rank int, far Depth) error {
	t := w.target(rank)
	if t != nil && t.direct && t.epoch.Load() >= unchecked {
		w.order()
		return nil
	}
	return w.flushByMessage(op, rank, far)
}

func (w *Window) flushByMessage(op string, rank int, far Depth) error {
	t := w.target(rank)
	if t == nil {
		return w.noTarget(op, rank)
	}
	return w.communicate(op, func() error {
		if t.epoch.Load() < unchecked {
			return t.refuse(errclass.RMASync, "rank %d is not locked", rank)
		}
		return w.settle(op, far, t)
	})
}

// FlushAll is Flush for every rank.
func (w *Window) FlushAll(op string, far Depth) error {
	err := w.communicate(op, func() error {
		if w.locks == 0 && w.access != byLockAll {
			return errclass.New(errclass.RMASync, "no rank is locked")
		}
		return w.settle(op, far, w.unclaimed()...)
	})
	if err == nil {
		w.order()
	}
	return err
}

// unclaimed returns the busy targets, less those whose lock another thread waits for. That may take until this
// thread has unlocked.
func (w *Window) unclaimed() []*target {
	isClaimed := func(t *target) bool { return t.epoch.Load() == claiming }
	if !slices.ContainsFunc(w.busy, isClaimed) {
		return w.busy
	}
	return slices.DeleteFunc(slices.Clone(w.busy), isClaimed)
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
		w.order()
	}
	return err
}

// order is a full memory barrier. A program may spin on it until another rank has written, so now and then it also
// polls and gives way.
func (w *Window) order() {
	flushes := w.flushes.Add(1)
	completeBarrier()
	if flushes&w.breathMask == 0 {
		w.breathe()
	}
}

func (w *Window) breathe() {
	w.engine.Lock()
	w.engine.Progress()
	w.leave()
	w.engine.Relax()
}

// A wait is a request that finishes when some batches have.
type wait struct {
	request.Request
	hub  *hub
	left int
}

func (*wait) Cancel() error {
	return errclass.New(errclass.Request, "a one-sided operation cannot be cancelled")
}

func (x *wait) Recycle() { x.hub.waits.Put(x) }

// newWait returns a wait that cannot finish before a call of arrive.
func (w *Window) newWait(op string) *wait {
	x := w.hub.waits.Get()
	if x == nil {
		x = &wait{hub: w.hub}
		x.Init(w.engine, x)
	}
	x.Begin()
	x.Site, x.left = w.comm.Site(op), 1
	return x
}

func (x *wait) add(b *batch) {
	x.left++
	x.Site.Peer = b.target.rank
	b.waits = append(b.waits, x)
}

func (x *wait) arrive(err error) {
	if err != nil && x.Status.Err() == nil {
		x.Status.SetErr(err)
	}
	if x.left--; x.left == 0 {
		x.Finish()
	}
}

func (x *wait) await() error {
	x.arrive(nil)
	return x.AwaitInto(nil)
}

// settle waits for the accesses that have been made to the targets, and reports the first that has failed since the
// last time. It needs the lock, and lets go of it while it waits.
func (w *Window) settle(op string, far Depth, targets ...*target) error {
	if !slices.ContainsFunc(targets, (*target).unsettled) {
		return nil
	}
	x := w.newWait(op)
	for _, t := range targets {
		// A batch that holds only copies goes too, so that the target need not wait for a later call.
		w.ship(t)
		for _, b := range t.flying {
			if far == Remotely || b.holdsBuffers() {
				x.add(b)
			}
		}
		if t.failure != nil {
			x.Status.SetErr(cmp.Or(x.Status.Err(), t.failure))
			t.failure = nil
		}
	}
	w.busy = slices.DeleteFunc(w.busy, func(t *target) bool {
		t.isBusy = t.unsettled()
		return !t.isBusy
	})
	return x.await()
}

func (t *target) unsettled() bool { return t.open != nil || len(t.flying) > 0 || t.failure != nil }

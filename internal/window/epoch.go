package window

import (
	"cmp"
	"fmt"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/request"
)

// An Assert is promises about an epoch, numbered as in the standard ABI.
type Assert int

// The promises.
const (
	NoCheck Assert = 1 << (10 + iota)
	NoPrecede
	NoPut
	NoStore
	NoSucceed
)

const fenceAsserts = NoPrecede | NoPut | NoStore | NoSucceed

func (a Assert) within(allowed Assert) error {
	if a&^allowed != 0 {
		return errclass.New(errclass.Assert, "the call does not take the assertion %d", int(a&^allowed))
	}
	return nil
}

// The fence states. A fence only begins an epoch if an access follows it, so another kind of epoch may instead.
const (
	unfenced uint32 = iota
	fenced
	fencedAndUsed
)

// The epoch states of a target. From started on it may be accessed, and from unchecked on flushed.
const (
	closed uint32 = iota
	locking
	unlocking
	started
	unchecked // locked by a promise alone
	heldShared
	heldExclusive
)

// An accessKind is an access epoch that covers the whole window.
type accessKind uint8

const (
	noAccess accessKind = iota
	changing            // a call is opening or closing one
	byStart
	byLockAll
)

// openAccessLocked describes the access epoch that is open, or returns "".
func (w *Window) openAccessLocked() string {
	switch {
	case w.access == changing:
		return "another call is opening or closing an epoch"
	case w.access == byStart:
		return "Start has not been followed by Complete"
	case w.access == byLockAll:
		return "LockAll has not been followed by UnlockAll"
	case w.fence.Load() == fencedAndUsed:
		return "there have been accesses since the last Fence"
	}
	if t := w.lockedTargetLocked(); t != nil {
		return fmt.Sprintf("rank %d is locked", t.rank)
	}
	return ""
}

// lockedTargetLocked returns a target that Lock holds or waits for, or nil.
func (w *Window) lockedTargetLocked() *target {
	if !w.byLock {
		return nil
	}
	for t := range w.known {
		if t.epoch.Load() != closed {
			return t
		}
	}
	return nil
}

// openEpochLocked describes an access or exposure epoch that is open, or returns "".
func (w *Window) openEpochLocked() string {
	if w.comm.Faults().Err() != nil {
		return ""
	}
	if w.exposure != nil {
		return cmp.Or(w.openAccessLocked(), "Post has not been followed by Wait")
	}
	return w.openAccessLocked()
}

func stillOpen(epoch string) error {
	if epoch == "" {
		return nil
	}
	return errclass.New(errclass.RMASync, "an epoch is open: %s", epoch)
}

// CheckIdle fails if an epoch is open.
func (w *Window) CheckIdle(op string) error {
	return w.withLock(op, func() error { return stillOpen(w.openEpochLocked()) })
}

// beginAccessLocked reserves the window for an access epoch.
func (w *Window) beginAccessLocked() error {
	err := stillOpen(w.openAccessLocked())
	if err == nil {
		w.access, w.byLock = changing, false
		w.fence.Store(unfenced)
	}
	return err
}

// Fence completes the accesses of all ranks, and allows new ones.
func (w *Window) Fence(op string, assert Assert) error {
	var failure error
	if w == nil || w.fastPath.Load() != fastFences || assert&^fenceAsserts != 0 {
		if err := w.communicate(op, func() error {
			if err := assert.within(fenceAsserts); err != nil {
				return err
			}
			if w.fence.Load() != fencedAndUsed {
				return stillOpen(w.openEpochLocked())
			}
			failure = w.completeAllLocked(op, Remotely, w.busy)
			w.fence.Store(fenced)
			return nil
		}); err != nil {
			return err
		}
	}
	// An access that failed is no reason to keep the others waiting.
	err := w.comm.Barrier(op)
	if err != nil || assert&NoSucceed != 0 {
		w.fence.Store(unfenced)
	} else {
		w.fence.Store(fenced)
	}
	if w.fastPath.Load() != fastFences {
		w.engine.Lock()
		w.checker.passFenceLocked()
		if err == nil && w.allDirect && w.openEpochLocked() == "" {
			w.byLock = false
			w.fastPath.Store(fastFences)
		}
		w.leave()
	}
	return w.Wrap(op, cmp.Or(failure, err))
}

// An exposure is the epoch from Post to Wait. While a call works on it, one with nil completions stands in.
type exposure struct{ completions []request.Handle }

// signal sends each of the ranks an empty message, which needs no waiting for.
func (w *Window) signal(op string, ranks []int, tag int) (err error) {
	for _, rank := range ranks {
		err = cmp.Or(err, w.comm.Isend(op, datatype.Buffer{}, rank, tag, comm.Standard).Free())
	}
	return err
}

func (w *Window) expect(op string, ranks []int, tag int) []request.Handle {
	handles := make([]request.Handle, len(ranks))
	for i, rank := range ranks {
		handles[i] = w.comm.Irecv(op, datatype.Buffer{}, rank, tag)
	}
	return handles
}

// Post lets a group of origins access this rank. It tells them even with NoCheck, so that the sides cannot disagree.
func (w *Window) Post(op string, origins *comm.Group, assert Assert) error {
	var ranks []int
	e := &exposure{}
	if err := w.communicate(op, func() (err error) {
		ranks, err = w.ranksOf(origins)
		if err = cmp.Or(err, assert.within(NoCheck|NoPut|NoStore)); err != nil {
			return err
		}
		if w.exposure != nil {
			return stillOpen("Post has not been followed by Wait")
		}
		w.exposure = &exposure{}
		return nil
	}); err != nil {
		return err
	}
	e.completions = w.expect(op, ranks, completeTag)
	w.setExposure(e)
	return w.signal(op, ranks, postTag)
}

func (w *Window) setExposure(e *exposure) {
	w.engine.Lock()
	defer w.engine.Unlock()
	w.exposure = e
	if e == nil {
		w.checker.endExposureLocked()
	}
}

// Start waits until a group of targets has posted, and allows access to them.
func (w *Window) Start(op string, targets *comm.Group, assert Assert) error {
	var ranks []int
	if err := w.communicate(op, func() (err error) {
		ranks, err = w.ranksOf(targets)
		if err = cmp.Or(err, assert.within(NoCheck)); err != nil {
			return err
		}
		return w.beginAccessLocked()
	}); err != nil {
		return err
	}
	err := request.WaitAll(w.expect(op, ranks, postTag), nil)
	w.engine.Lock()
	defer w.leave()
	w.access = noAccess
	if err != nil {
		return err
	}
	w.access, w.started = byStart, ranks
	for _, rank := range ranks {
		w.target(rank).epoch.Store(started)
	}
	return nil
}

// Complete ends the epoch of Start, once its accesses are complete at their targets.
func (w *Window) Complete(op string) error {
	var ranks []int
	err := w.communicate(op, func() error {
		if w.access != byStart {
			return errclass.New(errclass.RMASync, "there has been no Start")
		}
		ranks, w.access = w.started, changing
		for _, rank := range ranks {
			w.target(rank).epoch.Store(closed)
		}
		defer func() { w.access = noAccess }()
		return w.completeAllLocked(op, Remotely, w.busy)
	})
	return cmp.Or(err, w.signal(op, ranks, completeTag))
}

// Wait ends the epoch of Post, once every origin has called Complete.
func (w *Window) Wait(op string) error {
	_, err := w.endExposure(op, func(handles []request.Handle) (bool, error) { return true, request.WaitAll(handles, nil) })
	return err
}

// Test is Wait, but reports false instead of blocking.
func (w *Window) Test(op string) (bool, error) {
	return w.endExposure(op, func(handles []request.Handle) (bool, error) { return request.TestAll(handles, nil) })
}

func (w *Window) endExposure(op string, complete func([]request.Handle) (bool, error)) (bool, error) {
	var e *exposure
	if err := w.communicate(op, func() error {
		e = w.exposure
		if e == nil {
			return errclass.New(errclass.RMASync, "there has been no Post")
		}
		if e.completions == nil {
			return errclass.New(errclass.RMASync, "another call is opening or closing the epoch")
		}
		w.exposure = &exposure{}
		return nil
	}); err != nil {
		return false, err
	}
	done, err := complete(e.completions)
	if done {
		e = nil
	}
	w.setExposure(e)
	return done, w.Wrap(op, err)
}

// ranksOf returns the ranks that the members of g have in the window.
func (w *Window) ranksOf(g *comm.Group) ([]int, error) {
	if err := w.comm.CheckSubgroup(g); err != nil {
		return nil, err
	}
	ranks := make([]int, g.Size())
	for i, p := range g.Members().Members {
		ranks[i] = w.comm.Ranks().Local.RankOf(p)
	}
	return ranks, nil
}

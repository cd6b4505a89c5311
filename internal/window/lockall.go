package window

import (
	"cmp"
	"slices"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// LockAll takes some locks at once, in order of rank, so that two such calls cannot each wait behind a request that
// waits for the other. In a large window those are only the locks of the memory that the program can load and store.
// Any other target is locked when it is first used, which is in no order. So that request goes ahead of those that wait:
//
//  1. A holds the shared lock of rank 1, and B that of rank 2.
//  2. X asks for rank 1's exclusive lock, and Y for rank 2's.
//  3. A first uses rank 2, and B rank 1. Behind Y and X they would wait for ever.
//
// An origin that has overtaken is told so, and its next LockAll queues for that lock at once. So nobody starves.

// A lockAllEpoch is the state of LockAll.
type lockAllEpoch struct {
	assert    Assert
	held      []*target
	overtaken []overtaking // in this epoch, or the last
}

// An overtaking has a byte that the target sets to 1 if the request has gone ahead of one for an exclusive lock.
type overtaking struct {
	target *target
	did    []byte
}

// LockAll allows access to every rank, under its shared lock.
func (w *Window) LockAll(op string, assert Assert) error {
	return w.communicate(op, func() error {
		if err := assert.within(NoCheck); err != nil {
			return err
		}
		if err := w.beginAccessLocked(); err != nil {
			return err
		}
		all := &w.lockAll
		all.assert, all.held = assert, w.appendLockedAtOnce(all.held[:0])
		for i, t := range all.held {
			if err := w.acquireLocked(op, t, false, assert); err != nil {
				all.held = all.held[:i]
				_ = w.unlockAllLocked(op) // The first error is the one to report.
				return err
			}
		}
		w.access = byLockAll
		return nil
	})
}

func (w *Window) appendLockedAtOnce(targets []*target) []*target {
	for i := range w.near {
		if t := &w.near[i]; w.size <= largestSmall || t.control != nil {
			targets = append(targets, t)
		}
	}
	for _, o := range w.lockAll.overtaken {
		if o.did[0] != 0 {
			targets = append(targets, o.target)
		}
	}
	w.lockAll.overtaken = nil
	slices.SortFunc(targets, func(a, b *target) int { return cmp.Compare(a.rank, b.rank) })
	return slices.Compact(targets)
}

// lockLazilyLocked waits until the epoch of LockAll has a target's lock. Several goroutines may wait for the same.
func (w *Window) lockLazilyLocked(op string, t *target) error {
	all := &w.lockAll
	if t.epoch.CompareAndSwap(closed, locking) {
		all.held = append(all.held, t)
		if all.assert&NoCheck != 0 {
			t.epoch.Store(unchecked)
			return nil
		}
		o := overtaking{t, []byte{0}}
		b := w.openBatchLocked(t, recordHeaderSize, len(o.did))
		b.add(recordHeader{command: cmdLockAhead})
		b.results, b.fetched = append(b.results, resultBuffer{datatype.FromBytes(o.did), 0, len(o.did)}), len(o.did)
		all.overtaken = append(all.overtaken, o)
	}
	if t.epoch.Load() != locking {
		return nil
	}
	err := w.flushLocked(op, Remotely, t)
	if err == nil {
		t.epoch.CompareAndSwap(locking, heldShared)
	}
	return err
}

// UnlockAll completes all accesses and ends the epoch of LockAll.
func (w *Window) UnlockAll(op string) error {
	return w.communicate(op, func() error {
		if w.access != byLockAll {
			return errclass.New(errclass.RMASync, "there has been no LockAll")
		}
		return w.unlockAllLocked(op)
	})
}

func (w *Window) unlockAllLocked(op string) error {
	w.access = changing
	defer func() { w.access = noAccess }()
	return w.unlockLocked(op, w.lockAll.held...)
}

package window

import (
	"cmp"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/muster-mpi/muster/internal/errclass"
)

// A LockType is numbered as in the standard ABI.
type LockType int

// The lock types.
const (
	LockExclusive LockType = 301 + iota
	LockShared
)

// A control block holds a rank's locks, where its neighbours can reach them.
//
// An origin that maps it takes a free lock itself. Any other origin, and one that finds the lock taken, sends a claim
// to the owner, who grants claims in order. While there are claims nobody may go first, and an origin that releases
// the lock itself tells the owner.
type control struct {
	lock atomic.Uint64 // exclusiveBit, claimsBit, and below them the number of shared holders
	_    [120]byte
	// guard is held during an update of elements that the processor has no atomics for. It is the holder's
	// rank plus one.
	guard atomic.Uint32
	_     [124]byte
}

const (
	controlSize  = int(unsafe.Sizeof(control{}))
	exclusiveBit = 1 << 63
	claimsBit    = 1 << 62
)

func weight(exclusive bool) uint64 {
	if exclusive {
		return exclusiveBit
	}
	return 1
}

// take takes the lock if that is possible now, overlooking the bits in ignore.
func (c *control) take(exclusive bool, ignore uint64) bool {
	for {
		word := c.lock.Load()
		if others := word &^ ignore; others >= claimsBit || exclusive && others != 0 {
			return false
		}
		if c.lock.CompareAndSwap(word, word+weight(exclusive)) {
			return true
		}
	}
}

// give releases the lock and reports whether there are claims.
func (c *control) give(exclusive bool) bool { return c.lock.Add(-weight(exclusive))&claimsBit != 0 }

// A claim is an origin that waits for this rank's lock.
type claim struct {
	from      sender
	exclusive bool
}

func (w *Window) enqueue(c claim) {
	// The bit is set before the attempt, so a holder either is seen to be gone or sees the bit.
	w.queue = append(w.queue, c)
	w.own.control.lock.Or(claimsBit)
	w.grant()
}

func (w *Window) grant() {
	granted := 0
	for granted < len(w.queue) && w.own.control.take(w.queue[granted].exclusive, claimsBit) {
		w.answer(w.queue[granted].from, nil, verdict{})
		granted++
	}
	if w.queue = slices.Delete(w.queue, 0, granted); len(w.queue) == 0 {
		w.own.control.lock.And(^uint64(claimsBit))
	}
}

// Lock waits for a rank's lock, and allows access to it.
func (w *Window) Lock(op string, kind LockType, rank int, assert Assert) error {
	if kind != LockExclusive && kind != LockShared {
		return w.Wrap(op, errclass.New(errclass.Locktype, "%d is no lock type", kind))
	}
	t := w.target(rank)
	if t == nil {
		return w.noTarget(op, rank)
	}
	return w.communicate(op, func() error {
		if err := assert.within(NoCheck); err != nil {
			return err
		}
		if w.locks == 0 {
			if err := w.beginAccess(); err != nil {
				return err
			}
			w.access = noAccess
		} else if t.epoch.Load() != closed {
			return t.refuse(errclass.RMASync, "rank %d is already locked", rank)
		}
		w.locks++
		err := w.acquire(op, t, kind == LockExclusive, assert)
		if err != nil {
			w.locks--
		}
		return err
	})
}

func (w *Window) acquire(op string, t *target, exclusive bool, assert Assert) error {
	state, verb := heldShared, verbLockShared
	if exclusive {
		state, verb = heldExclusive, verbLockExclusive
	}
	if assert&NoCheck != 0 {
		state = unchecked
	} else if !w.takeDirectly(t, exclusive) {
		t.epoch.Store(claiming)
		w.tell(t, verb)
		if err := w.settle(op, Remotely, t); err != nil {
			t.epoch.Store(closed)
			return err
		}
	}
	t.epoch.Store(state)
	return nil
}

// takeDirectly keeps trying for a few microseconds, which is less than a claim costs.
func (w *Window) takeDirectly(t *target, exclusive bool) bool {
	tries := 4096
	if w.engine.Crowded() {
		tries = 1
	}
	for ; t.control != nil && tries > 0; tries-- {
		if t.control.take(exclusive, 0) {
			return true
		}
	}
	return false
}

// unlock completes the accesses to the targets and releases their locks, even if an access has failed.
func (w *Window) unlock(op string, targets ...*target) (err error) {
	for _, t := range targets {
		state := t.epoch.Swap(unlocking)
		// A release that is a record follows the other records, but could overtake a bulk transfer.
		if t.control != nil || slices.ContainsFunc(t.flying, (*batch).isBulk) {
			err = cmp.Or(err, w.settle(op, Remotely, t))
		}
		switch exclusive := state == heldExclusive; {
		case state == unchecked:
		case t.control == nil && exclusive:
			w.tell(t, verbUnlockExclusive)
		case t.control == nil:
			w.tell(t, verbUnlockShared)
		case t.control.give(exclusive):
			w.tell(t, verbGrant)
		}
	}
	err = cmp.Or(err, w.settle(op, Remotely, targets...))
	for _, t := range targets {
		t.epoch.Store(closed)
	}
	return err
}

// Unlock completes the accesses to a rank and ends the epoch of Lock.
func (w *Window) Unlock(op string, rank int) error {
	t := w.target(rank)
	if t == nil {
		return w.noTarget(op, rank)
	}
	return w.communicate(op, func() error {
		if w.locks == 0 || t.epoch.Load() < unchecked {
			return t.refuse(errclass.RMASync, "there has been no Lock of rank %d", rank)
		}
		defer func() { w.locks-- }()
		return w.unlock(op, t)
	})
}

// LockAll takes a shared lock on every rank. It goes in order of rank, so that two such calls cannot each wait
// behind a claim that waits for the other.
func (w *Window) LockAll(op string, assert Assert) error {
	return w.communicate(op, func() error {
		if err := assert.within(NoCheck); err != nil {
			return err
		}
		if err := w.beginAccess(); err != nil {
			return err
		}
		for rank := range w.targets {
			if err := w.acquire(op, &w.targets[rank], false, assert); err != nil {
				_ = w.unlockFirst(op, rank) // The first error is the one to report.
				return err
			}
		}
		w.access = byLockAll
		return nil
	})
}

// UnlockAll completes all accesses and ends the epoch of LockAll.
func (w *Window) UnlockAll(op string) error {
	return w.communicate(op, func() error {
		if w.access != byLockAll {
			return errclass.New(errclass.RMASync, "there has been no LockAll")
		}
		return w.unlockFirst(op, len(w.targets))
	})
}

func (w *Window) unlockFirst(op string, ranks int) error {
	targets := make([]*target, ranks)
	for rank := range targets {
		targets[rank] = &w.targets[rank]
	}
	w.access = changing
	defer func() { w.access = noAccess }()
	return w.unlock(op, targets...)
}

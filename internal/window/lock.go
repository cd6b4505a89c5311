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

// A controlBlock holds a rank's locks, where the ranks of its host can reach them.
//
// An origin that maps it takes a free lock itself. Any other origin, and one that finds the lock taken, sends a request
// to the owner, who grants requests in order. While any are queued nobody may go first, and an origin that releases
// the lock itself tells the owner.
type controlBlock struct {
	lock atomic.Uint64 // exclusiveBit, waitersBit, and below them the number of shared holders
	_    [120]byte

	accumulates accumulateLock
}

const (
	controlSize  = int(unsafe.Sizeof(controlBlock{}))
	exclusiveBit = 1 << 63
	waitersBit   = 1 << 62
)

func weight(exclusive bool) uint64 {
	if exclusive {
		return exclusiveBit
	}
	return 1
}

// tryLock takes the lock if that is possible now, overlooking the bits in ignore.
func (c *controlBlock) tryLock(exclusive bool, ignore uint64) bool {
	for {
		word := c.lock.Load()
		if others := word &^ ignore; others >= waitersBit || exclusive && others != 0 {
			return false
		}
		if c.lock.CompareAndSwap(word, word+weight(exclusive)) {
			return true
		}
	}
}

// unlock releases the lock and reports whether requests for it are queued.
func (c *controlBlock) unlock(exclusive bool) bool {
	return c.lock.Add(-weight(exclusive))&waitersBit != 0
}

// A lockRequest is an origin that waits for this rank's lock.
type lockRequest struct {
	from      replyAddress
	exclusive bool
	overtakes bool // see lockall.go
}

func (w *Window) enqueueLocked(c lockRequest) {
	// The bit is set before the attempt, so a holder either is seen to be gone or sees the bit.
	place := len(w.lockQueue)
	if c.overtakes {
		place = 0
	}
	w.lockQueue = slices.Insert(w.lockQueue, place, c)
	w.own.control.lock.Or(waitersBit)
	w.grantLocked()
}

func (w *Window) grantLocked() {
	granted := 0
	for granted < len(w.lockQueue) && w.own.control.tryLock(w.lockQueue[granted].exclusive, waitersBit) {
		var overtaken []byte
		if w.lockQueue[granted].overtakes && slices.ContainsFunc(w.lockQueue[granted:], func(c lockRequest) bool { return c.exclusive }) {
			overtaken = []byte{1}
		}
		w.replyLocked(w.lockQueue[granted].from, overtaken, rangeError{})
		granted++
	}
	w.lockQueue = slices.Delete(w.lockQueue, 0, granted)
	if len(w.lockQueue) == 0 {
		w.own.control.lock.And(^uint64(waitersBit))
	}
}

// Lock waits for a rank's lock, and allows access to it.
func (w *Window) Lock(op string, kind LockType, rank int, assert Assert) error {
	if kind != LockExclusive && kind != LockShared {
		return w.Wrap(op, errclass.New(errclass.Locktype, "%d is no lock type", kind))
	}
	if t := w.nearOrNil(rank); t != nil && w.tryLockFast(t, kind == LockExclusive, assert) {
		return nil
	}
	t := w.target(rank)
	if t == nil {
		return w.noTarget(op, rank)
	}
	return w.communicate(op, func() error { return w.lockLocked(op, t, kind == LockExclusive, assert) })
}

func (w *Window) lockLocked(op string, t *target, exclusive bool, assert Assert) error {
	if err := assert.within(NoCheck); err != nil {
		return err
	}
	if !w.byLock || w.fence.Load() != unfenced {
		if err := w.beginAccessLocked(); err != nil {
			return err
		}
		w.access, w.byLock = noAccess, true
	}
	if !t.epoch.CompareAndSwap(closed, locking) {
		return t.refuse(errclass.RMASync, "rank %d is already locked", t.rank)
	}
	err := w.acquireLocked(op, t, exclusive, assert)
	if err == nil && t.direct {
		w.fastPath.Store(fastLocks)
	}
	return err
}

func heldState(exclusive bool, assert Assert) uint32 {
	switch {
	case assert&NoCheck != 0:
		return unchecked
	case exclusive:
		return heldExclusive
	}
	return heldShared
}

func (w *Window) acquireLocked(op string, t *target, exclusive bool, assert Assert) error {
	state, command := heldState(exclusive, assert), cmdLockShared
	if exclusive {
		command = cmdLockExclusive
	}
	if state != unchecked && !w.lockDirectly(t, exclusive) {
		t.epoch.Store(locking)
		w.sendCommandLocked(t, command)
		if err := w.flushLocked(op, Remotely, t); err != nil {
			t.epoch.Store(closed)
			return err
		}
	}
	t.epoch.Store(state)
	return nil
}

// lockDirectly keeps trying for a few microseconds, which is less than a lock request costs.
func (w *Window) lockDirectly(t *target, exclusive bool) bool {
	tries := 4096
	if w.engine.Oversubscribed() {
		tries = 1
	}
	for ; t.control != nil && tries > 0; tries-- {
		if t.control.tryLock(exclusive, 0) {
			return true
		}
	}
	return false
}

// unlockLocked completes the accesses to the targets and releases their locks, even if an access has failed.
func (w *Window) unlockLocked(op string, targets ...*target) (err error) {
	if w.checker != nil {
		err = w.completeLocked(op, Remotely, targets...)
	}
	for _, t := range targets {
		state := t.epoch.Swap(unlocking)
		// A release that is a record follows the other records, but could overtake a bulk transfer.
		if t.control != nil || slices.ContainsFunc(t.inFlight, (*batch).isBulk) {
			err = cmp.Or(err, w.flushLocked(op, Remotely, t))
		}
		switch exclusive := state == heldExclusive; {
		case state == unchecked:
		case t.control == nil && exclusive:
			w.sendCommandLocked(t, cmdUnlockExclusive)
		case t.control == nil:
			w.sendCommandLocked(t, cmdUnlockShared)
		case t.control.unlock(exclusive):
			w.sendCommandLocked(t, cmdGrant)
		}
	}
	err = cmp.Or(err, w.flushLocked(op, Remotely, targets...))
	for _, t := range targets {
		t.epoch.Store(closed)
	}
	return err
}

// Unlock completes the accesses to a rank and ends the epoch of Lock.
func (w *Window) Unlock(op string, rank int) error {
	t := w.nearOrNil(rank) // It spares the fast path a call.
	if t == nil {
		t = w.farTarget(rank)
	}
	if t == nil {
		return w.noTarget(op, rank)
	}
	done, queued := w.tryUnlockFast(t)
	if done && !queued {
		return nil
	}
	return w.communicate(op, func() error {
		if done {
			w.sendCommandLocked(t, cmdGrant)
			return w.flushLocked(op, Remotely, t)
		}
		if !w.byLock || t.epoch.Load() < unchecked {
			return t.refuse(errclass.RMASync, "there has been no Lock of rank %d", rank)
		}
		return w.unlockLocked(op, t)
	})
}

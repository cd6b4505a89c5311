package window

// A program usually opens one kind of epoch again and again. On mapped memory that needs only atomics, and not the
// rank's lock. A call that has found under that lock that no other kind is open turns on the fast path for its kind.
// Every other call that takes the lock turns it off before it looks at the epochs, and so does a failure.
//
// A fast path changes an epoch first and reads the switch second, and the others do the reverse. So one sees the other.
const (
	noFastPath uint32 = iota
	fastLocks
	fastFences
)

func (w *Window) stopFastPathLocked() {
	if w.fastPath.Load() != noFastPath {
		w.fastPath.Store(noFastPath)
	}
}

// tryLockFast takes the lock of a direct target if it is free.
func (w *Window) tryLockFast(t *target, exclusive bool, assert Assert) bool {
	if !t.direct || assert&^NoCheck != 0 || w.fastPath.Load() != fastLocks {
		return false
	}
	if !t.epoch.CompareAndSwap(closed, heldState(exclusive, assert)) {
		return false
	}
	if w.fastPath.Load() == fastLocks && (assert == NoCheck || t.control.tryLock(exclusive, 0)) {
		return true
	}
	t.epoch.Store(closed)
	return false
}

// tryUnlockFast releases the lock of a direct target, and reports whether requests for it are queued.
func (w *Window) tryUnlockFast(t *target) (done, queued bool) {
	state := t.epoch.Load()
	if !t.direct || state < unchecked || w.fastPath.Load() != fastLocks || !t.epoch.CompareAndSwap(state, closed) {
		return false, false
	}
	if state == unchecked {
		completeBarrier()
		return true, false
	}
	return true, t.control.unlock(state == heldExclusive)
}

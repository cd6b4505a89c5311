package window

// When a rank of a window has died, the window fails at all the others: the dead rank may hold locks and have left
// updates half done, and a live one that has given up leaves the rest waiting. Each rank acts on its own news of the
// death, so none owes another a reply any more. Every epoch counts as closed, and Free waits for no other rank.

// OnFault fails the window once one of its ranks has died, or a context has revoked it.
func (w *Window) OnFault() {
	if w.procFailure == nil {
		w.procFailure = w.comm.Faults().RevokeIfFailed()
	}
	w.closeEpochsIfFailedLocked()
}

// closeEpochsIfFailedLocked makes direct accesses, which take no lock, turn to the slow path and fail there.
func (w *Window) closeEpochsIfFailedLocked() {
	if w.procFailure == nil {
		return
	}
	w.stopFastPathLocked()
	w.stopCheckingLocked()
	w.fence.Store(unfenced)
	for t := range w.known {
		t.epoch.Store(closed)
	}
}

// communicate is withLock for a call that involves other ranks. A transfer that has begun outlasts the window's failure,
// so a call that fails by that first waits until the buffers of all accesses are free.
func (w *Window) communicate(op string, call func() error) error {
	return w.withLock(op, func() error {
		err := w.procFailure
		if err == nil {
			err = call()
		}
		if err != nil && w.procFailure != nil {
			_ = w.flushLocked(op, Locally, w.busy...) // They fail for the same cause.
		}
		return err
	})
}

func (w *Window) hasFailedRank() bool {
	w.engine.Lock()
	defer w.engine.Unlock()
	return w.comm.Faults().Err() != nil
}

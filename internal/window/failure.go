package window

// When a rank of a window has died, the window fails at all the others: the dead rank may hold locks and have left
// updates half done, and a live one that has given up leaves the rest waiting. Each rank acts on its own news of the
// death, so none owes another an answer any more. Every epoch counts as closed, and Free waits for no other rank.

// Troubled fails the window once one of its ranks has died.
func (w *Window) Troubled() {
	if w.damage == nil {
		w.damage = w.comm.Damage()
		_ = w.comm.Collapse()
	}
	w.shutIfDamaged()
}

// shutIfDamaged sends the accesses that take no lock down the path that does, where they fail.
func (w *Window) shutIfDamaged() {
	if w.damage == nil {
		return
	}
	w.fence.Store(unfenced)
	for i := range w.targets {
		w.targets[i].epoch.Store(closed)
	}
}

// communicate is locked for a call that involves other ranks.
func (w *Window) communicate(op string, call func() error) error {
	return w.locked(op, func() error {
		if w.damage != nil {
			return w.damage
		}
		return call()
	})
}

// isDamaged takes the lock.
func (w *Window) isDamaged() bool {
	w.engine.Lock()
	defer w.engine.Unlock()
	return w.comm.Damage() != nil
}

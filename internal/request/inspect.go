package request

// An inspection takes the place of a generalized request's callbacks, so that other requests pay nothing for it.
type inspection struct {
	look func(*Status)
	of   Handle
}

// Inspect calls look once, with the lock held, when the caller learns that the request is complete or frees it complete.
// Look may change the status. A request that is freed earlier is not inspected.
func (r *Request) Inspect(look func(*Status)) {
	if c := r.callbacks; c != nil && c.inspection.of == r.Handle() {
		earlier, later := c.inspection.look, look
		look = func(status *Status) {
			earlier(status)
			later(status)
		}
	}
	r.callbacks = &Callbacks{inspection: &inspection{look, r.Handle()}}
}

// inspect carries out and removes the request's inspection. It reports false for a generalized request.
func (r *Request) inspect() bool {
	i := r.callbacks.inspection
	if i == nil {
		return false
	}
	// Free has just made the handle stale. Otherwise a stale one is left over from an earlier life of the request.
	r.callbacks = nil
	if i.of.Live() != nil || r.Dropped() && i.of.generation+1 == r.generation {
		i.look(&r.Status)
	}
	return true
}

package progress

// These serve calls that wait for one message and have no Waiter.

// Step is a single poll, in which each link delivers one frame. A call that tests tries it before Progress, since a
// look at the cell after the awaited one is a cache miss. It reports whether there was any work.
func (e *Engine) Step() bool {
	e.fast.Polls++
	e.stepping = true
	worked := e.pollInCall()
	e.stepping = false
	return worked
}

// PollIfIdle counts a poll and reports true if it would find nothing. It asks no source.
func (e *Engine) PollIfIdle() bool {
	idle := e.fast.Idle()
	if idle {
		e.fast.Polls++
	}
	return idle
}

// SpinWhileIdle waits for about a microsecond for work to come, if the rank has its own core. It reports false if there
// was work already, or it may not wait.
func (e *Engine) SpinWhileIdle() bool {
	const looks = 600
	if e.policy != OwnCore || e.armed || !e.PollIfIdle() {
		return false
	}
	for left := looks; left > 0 && e.fast.Idle(); {
		left -= 1 + int(e.fast.Rings/2)
	}
	return true
}

// Armed reports whether the peers have been asked to ring for their next frames. A wait withdraws that.
func (e *Engine) Armed() bool { return e.armed }

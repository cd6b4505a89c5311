package progress

import "time"

const (
	// A rank with a core of its own spins for this long before its first system call. It is longer than a peer takes to
	// copy a chunk.
	spinBeforeYield   = 30 * time.Microsecond
	spinBetweenYields = 4 * time.Microsecond
	// Reading the clock takes as long as several polls, so a short wait never does.
	pollsPerReading = 32
)

var epoch = time.Now()

// Now returns the time since the process started, at half the cost of time.Now. It needs no lock.
func Now() time.Duration { return time.Since(epoch) }

// InBubble reports whether the caller runs under testing/synctest, whose clock has no monotonic reading. It needs no lock.
func InBubble() bool {
	now := time.Now()
	return now.String() == now.Round(0).String()
}

// idling is what a waiter knows of the polls since the last that found work.
type idling struct {
	polls, yields         int
	since, now, nextYield time.Duration // since is zero until the clock has been read

	hasPartner bool
	spin       partnerSpin
}

// spins counts a poll, and reports whether the next should follow without a yield.
func (i *idling) spins(e *Engine) bool {
	i.polls++
	if e.policy == OwnCore && i.polls%pollsPerReading != 0 {
		Pause()
		return true
	}
	i.now = Now()
	if i.since == 0 {
		i.since, i.nextYield = i.now, i.now+spinBeforeYield
		i.hasPartner = e.neighbours != nil && e.neighbours.FindPartner()
	}
	if e.policy == OwnCore && i.now < i.nextYield || i.hasPartner && i.spinsForPartner(e) {
		Pause()
		return true
	}
	i.nextYield = i.now + spinBetweenYields
	i.yields++
	return false
}

func (i *idling) spinsForPartner(e *Engine) bool {
	if e.neighbours == nil {
		return false
	}
	partner := e.neighbours.Partner()
	if partner == nil || !i.spin.continues(&e.sharing, partner, i.now) {
		return false
	}
	e.fast.YieldsLeft = 0
	return true
}

// end follows a poll that has found work.
func (i *idling) end(e *Engine) {
	if i.spin.began != 0 {
		e.earn(turnCost)
	}
	*i = idling{}
}

// maySleep follows spins.
func (i *idling) maySleep(e *Engine) bool { return i.yields > 1 && i.now-i.since >= e.spinTime }

package transport

import "time"

// Pacing spares a rank that waits for a neighbour in shared memory, or probes, a look at the network in each poll. The
// longer that has been silent, the longer the gaps between looks, so a frame is delayed by a small part of the silence.
type Pacing struct {
	Active               bool // a frame was sent or something came since the last poll
	lastActive, nextLook time.Duration
}

// SkipsPoll reports whether this poll should leave the network alone.
func (p *Pacing) SkipsPoll(now time.Duration) bool {
	const silencePerGap, longestGap = 32, 10 * time.Microsecond
	if p.Active {
		p.Active, p.lastActive = false, now
	} else if now < p.nextLook {
		return true
	}
	p.nextLook = now + min((now-p.lastActive)/silencePerGap, longestGap)
	return false
}

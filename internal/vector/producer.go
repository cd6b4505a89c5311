package vector

import "time"

// A Producer copies into memory that another core reads over and over, such as a ring. If the two cores share a
// cache, ordinary stores are best. If not, each must first take its line from the reader, and non-temporal stores
// are nearly twice as fast for both. Threads move, and a virtual machine hides which cores share what, so a Producer
// times its copies now and then. It tries non-temporal stores only when they are likely to win, since they take the
// lines out of the caches. The zero value is ready for use.
type Producer struct {
	copies      uint
	nonTemporal float32 // nanoseconds a byte, or zero until they have been tried
	votes       int8    // for non-temporal stores, from 0 to mostVotes: one trial may have been interrupted
}

const (
	smallestTimed      = 8 << 10
	trialPeriod        = 32 // copies
	mostVotes          = 3
	fastestNonTemporal = 0.05 // nanoseconds a byte: one core writes no faster to memory
)

// Copy copies between two slices of one length that do not overlap.
func (p *Producer) Copy(dst, src []byte) {
	if len(src) < smallestTimed {
		Copy(dst, src)
		return
	}
	p.copies++
	switch turn := p.copies % trialPeriod; {
	case turn == 0:
		p.vote(timed(Copy, dst, src))
	case !p.prefersNonTemporal():
		Copy(dst, src)
	case turn == 1:
		p.noteNonTemporal(timed(copyNonTemporal, dst, src))
	default:
		copyNonTemporal(dst, src)
	}
}

func (p *Producer) prefersNonTemporal() bool { return p.votes > mostVotes/2 }

// vote asks for a clear gain, since the reader then has to go to memory, whose bandwidth the other cores need too.
func (p *Producer) vote(ordinary float32) {
	if ordinary > 2*max(p.nonTemporal, fastestNonTemporal) {
		p.votes = min(p.votes+1, mostVotes)
	} else {
		p.votes = max(p.votes-1, 0)
	}
	p.nonTemporal *= 0.99 // A bad trial does not count for ever.
}

func (p *Producer) noteNonTemporal(took float32) {
	if p.nonTemporal == 0 {
		p.nonTemporal = took
	}
	p.nonTemporal = min(took, 1.25*p.nonTemporal)
}

func timed(move func(dst, src []byte), dst, src []byte) float32 {
	start := time.Now()
	move(dst, src)
	return float32(time.Since(start)) / float32(len(src))
}

package vector

import "time"

// A Producer copies into memory that another core reads over and over, such as a ring. If the two cores share a
// cache, ordinary stores are best. If not, each must first take its line from the reader, and non-temporal stores
// are nearly twice as fast for both. Threads move, and a virtual machine hides which cores share what, so a Producer
// times both kinds now and then. The zero value is ready for use.
type Producer struct {
	copies   uint
	ordinary float32 // nanoseconds a byte, in the last trial
	votes    int8    // for non-temporal stores, from 0 to mostVotes: one trial may have been interrupted
}

const (
	smallestTimed = 8 << 10
	trialPeriod   = 32 // copies
	mostVotes     = 3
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
		p.ordinary = timed(Copy, dst, src)
	case turn == 1:
		p.vote(timed(copyNonTemporal, dst, src))
	case p.nonTemporal():
		copyNonTemporal(dst, src)
	default:
		Copy(dst, src)
	}
}

func (p *Producer) nonTemporal() bool { return p.votes > mostVotes/2 }

// vote asks for a clear gain, since non-temporal stores use up memory bandwidth that the other cores need too.
func (p *Producer) vote(nonTemporal float32) {
	if nonTemporal < 0.8*p.ordinary {
		p.votes = min(p.votes+1, mostVotes)
	} else {
		p.votes = max(p.votes-1, 0)
	}
}

func timed(move func(dst, src []byte), dst, src []byte) float32 {
	start := time.Now()
	move(dst, src)
	return float32(time.Since(start)) / float32(len(src))
}

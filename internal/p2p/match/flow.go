package match

import (
	"math/bits"

	"github.com/muster-mpi/muster/internal/transport"
)

// Flow control: a sender pays for each eager message out of a budget, and the receiver refunds it when the message
// has been received. A sender that cannot pay sends an offer, which carries no data. So a link is always drained,
// and the message that a rank waits for can never be stuck behind the others.

const (
	arrivalCost  = 256 // an arrival, with its share of the index
	smallestSlab = 6   // log2 of the smallest block that holds an unexpected payload
	slabSizes    = 11
	mostStored   = 8 << 20 // bytes of free blocks kept for reuse
)

func slabOf(size int) int { return bits.Len(uint(size-1) >> smallestSlab) }

// cost is the memory that an eager message takes while it waits for its receive.
func cost(size int) int {
	if size <= 1<<smallestSlab {
		return arrivalCost + 1<<smallestSlab
	}
	return arrivalCost + 1<<bits.Len(uint(size-1))
}

func (p *peer) mayGoEagerly(size int) bool {
	return size <= p.eagerLimit && cost(size) <= p.credit
}

// refund returns the cost of an eager message to its sender, in batches.
func (p *peer) refund(size int) {
	if p.owe(size) {
		p.pay()
	}
}

// owe adds a message to the batch and reports whether that is due. Unlike refund it is inlined.
func (p *peer) owe(size int) bool {
	p.owed += cost(size)
	return p.owed >= p.m.config.Budget/4
}

func (p *peer) pay() {
	owed := p.owed
	p.owed = 0
	p.tell(kindCredit, transport.Header{Label: uint64(owed)}, nil)
}

// A store recycles the memory of unexpected payloads.
type store struct {
	free  [slabSizes][][]byte
	bytes int
}

// keep returns a copy of data.
func (s *store) keep(data []byte) []byte {
	if len(data) == 0 {
		return nil
	}
	slab := slabOf(len(data))
	last := len(s.free[slab]) - 1
	if last < 0 {
		return append(make([]byte, 0, 1<<(smallestSlab+slab)), data...)
	}
	block := s.free[slab][last]
	s.free[slab][last], s.free[slab] = nil, s.free[slab][:last]
	s.bytes -= cap(block)
	return append(block, data...)
}

func (s *store) release(block []byte) {
	if len(block) > 0 && s.bytes < mostStored {
		slab := slabOf(len(block))
		s.free[slab] = append(s.free[slab], block[:0])
		s.bytes += cap(block)
	}
}

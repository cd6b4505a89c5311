package match

import (
	"math/bits"

	"github.com/muster-mpi/muster/internal/bufpool"
	"github.com/muster-mpi/muster/internal/transport"
)

// Flow control: a sender pays for each eager message out of a budget, and the receiver refunds it when the message
// has been received. A sender that cannot pay sends an RTS, which carries no data. So a link is always drained,
// and the message that a rank waits for can never be stuck behind the others.

const (
	unexpectedCost = 256     // an unexpectedMessage, with its share of the index
	mostPooled     = 8 << 20 // bytes of free payload buffers kept for reuse
)

// cost is the memory that an eager message takes while it waits for its receive.
func cost(size int) int {
	if size <= bufpool.Smallest {
		return unexpectedCost + bufpool.Smallest
	}
	return unexpectedCost + 1<<bits.Len(uint(size-1))
}

func (p *peer) mayGoEagerly(size int) bool {
	return size <= p.eagerLimit && cost(size) <= p.credit
}

// returnCredit returns the cost of an eager message to its sender, in batches.
func (p *peer) returnCredit(size int) {
	if p.addCredit(size) {
		p.sendCredit()
	}
}

// addCredit adds a message to the batch and reports whether that is due. Unlike returnCredit it is inlined.
func (p *peer) addCredit(size int) bool {
	p.owed += cost(size)
	return p.owed >= p.m.config.Budget/4
}

func (p *peer) sendCredit() {
	owed := p.owed
	p.owed = 0
	p.sendControl(kindCredit, transport.Header{Label: uint64(owed)}, nil)
}

// keep returns a copy of an unexpected message's data.
func (m *Messenger) keep(data []byte) []byte {
	if len(data) == 0 {
		return nil
	}
	return append(m.payloads.Get(len(data))[:0], data...)
}

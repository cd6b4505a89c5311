package match

import (
	"github.com/muster-mpi/muster/internal/fastpath"
	"github.com/muster-mpi/muster/internal/transport"
)

// Flow control: a sender pays for each eager message out of a budget, and the receiver refunds it when the message
// has been received. A sender that cannot pay sends an RTS, which carries no data. So a link is always drained,
// and the message that a rank waits for can never be stuck behind the others.

const mostPooled = 8 << 20 // bytes of free payload buffers kept for reuse

func (p *peer) mayGoEagerly(size int) bool {
	return size <= p.eagerLimit && fastpath.Cost(size) <= p.fast.Credit
}

// returnCredit returns the cost of an eager message to its sender, in batches.
func (p *peer) returnCredit(size int) {
	if p.addCredit(size) {
		p.sendCredit()
	}
}

// addCredit adds a message to the batch and reports whether that is due. Unlike returnCredit it is inlined.
func (p *peer) addCredit(size int) bool {
	p.fast.Owed += fastpath.Cost(size)
	return p.fast.Owed >= p.m.fast.CreditBatch
}

func (p *peer) sendCredit() {
	owed := p.fast.Owed
	p.fast.Owed = 0
	p.sendControl(kindCredit, transport.Header{Label: uint64(owed)}, nil)
}

// keep returns a copy of an unexpected message's data.
func (m *Messenger) keep(data []byte) []byte {
	if len(data) == 0 {
		return nil
	}
	return append(m.payloads.Get(len(data))[:0], data...)
}

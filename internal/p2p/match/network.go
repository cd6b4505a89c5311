package match

import (
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/transport"
)

// Place returns the part of a receive's buffer that the next bytes of its stream belong in, if that is one block.
func (m *Messenger) Place(_ *proc.Peer, header transport.Header, size int) []byte {
	r := m.receiveTickets.holder(header.Context)
	if memory, ok := r.buf.Bytes(); ok && r.sink == nil {
		return memory[r.received : r.received+size]
	}
	return nil
}

// Placed counts the bytes that have been put where Place said.
func (m *Messenger) Placed(_ *proc.Peer, header transport.Header, size int) {
	r := m.receiveTickets.holder(header.Context)
	if r.received += size; r.received == r.Status.Bytes() {
		r.finishTransfer()
	}
}

// Awaited yields the peer of each receive and probe that waits for a named source.
func (m *Messenger) Awaited(yield func(*proc.Peer) bool) {
	for r := range m.posted.order.all {
		if r.from != nil && !yield(r.from) {
			return
		}
	}
	for w := range m.probers.all {
		if w.from != nil && !yield(w.from) {
			return
		}
	}
}

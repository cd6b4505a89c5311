package offload

import (
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/proc"
)

// A hope is a receive without a request. It lasts for one call of TryRecv.
type hope struct {
	open     bool
	envelope p2p.Envelope
	memory   []byte
	size     int
}

// TryRecv only serves a fabric that leaves the matching to the layer. Any other gives a message only to a receive
// that it has been told of, and that needs a request.
func (m *Messenger) TryRecv(_ *proc.Peer, envelope p2p.Envelope, buf datatype.Buffer) (int, bool) {
	memory, contiguous := buf.Bytes()
	if !m.layout.blind || !contiguous || !m.held.Empty() || len(m.early) > 0 || m.engine.Pending() {
		return 0, false
	}
	if m.sweep == nil {
		m.postSweep()
	}
	polls := 8
	if m.engine.Crowded() {
		polls = 1
	}
	h := &m.hope
	h.open, h.envelope, h.memory = true, envelope, memory
	for i := 0; i < polls && m.sweep != nil; i++ {
		m.fabric.Poll(m.done)
	}
	received := !h.open
	h.open, h.memory = false, nil
	return h.size, received
}

// fulfil takes a swept packet if it is the message that is hoped for.
func (h *hope) fulfil(p *peer, header *header, data []byte) bool {
	if !h.open || header.kind != kindEager || header.Envelope != h.envelope || len(data) > len(h.memory) {
		return false
	}
	h.open, h.size = false, copy(h.memory, data)
	p.heard(header.serial)
	p.refund(len(data))
	return true
}

package offload

import (
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/request"
)

// An inlineReceive is a receive without a request. It lasts for one call of TryRecv.
type inlineReceive struct {
	open     bool
	envelope p2p.Envelope
	memory   []byte
	size     int
}

// TryRecv only serves a fabric that leaves the matching to the layer. Any other gives a message only to a receive
// that it has been told of, and that needs a request.
func (m *Messenger) TryRecv(_ *proc.Peer, envelope p2p.Envelope, buf datatype.Buffer) (int, bool) {
	memory, contiguous := buf.Bytes()
	if !m.layout.blind || !contiguous || !m.held.Empty() || len(m.unexpected) > 0 || m.engine.Pending() {
		return 0, false
	}
	if m.catchAll == nil {
		m.postCatchAll()
	}
	polls := 8
	if m.engine.Oversubscribed() {
		polls = 1
	}
	h := &m.inlineReceive
	h.open, h.envelope, h.memory = true, envelope, memory
	for i := 0; i < polls && m.catchAll != nil; i++ {
		m.fabric.Poll(m.done)
	}
	received := !h.open
	h.open, h.memory = false, nil
	return h.size, received
}

// Resolve cannot tell without a receive.
func (*Messenger) Resolve(p2p.Envelope) (source, tag int, ok bool) { return 0, 0, false }

// TryProbe has no ring to look into.
func (*Messenger) TryProbe(p2p.Envelope, *request.Status) bool { return false }

// take consumes a packet of the catch-all receive if it is the message that TryRecv waits for.
func (h *inlineReceive) take(p *peer, header *header, data []byte) bool {
	if !h.open || header.kind != kindEager || header.Envelope != h.envelope || len(data) > len(h.memory) {
		return false
	}
	h.open, h.size = false, copy(h.memory, data)
	p.noteReceived(header.serial)
	p.returnCredit(len(data))
	return true
}

package match

import (
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/transport"
)

// Handlers must be filled in before any peer is used.
func (m *Messenger) Handlers() *p2p.Handlers { return &m.handlers }

// SendActive sends an active message.
func (m *Messenger) SendActive(to *proc.Peer, kind p2p.Active, payload []byte) error {
	if err := p2p.CheckActive(payload); err != nil {
		return err
	}
	p := m.peer(to)
	p.sendControl(kindActiveMessage, transport.Header{Tag: int32(kind)}, payload)
	return p.lost
}

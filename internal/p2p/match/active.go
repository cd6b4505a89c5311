package match

import (
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/transport"
)

// Serve registers the handler of one kind of active message.
func (m *Messenger) Serve(service p2p.Service, handler p2p.Handler) { m.handlers[service] = handler }

// Notify sends an active message.
func (m *Messenger) Notify(to *proc.Peer, service p2p.Service, payload []byte) error {
	if err := p2p.CheckService(payload); err != nil {
		return err
	}
	p := m.peer(to)
	p.sendControl(kindActiveMessage, transport.Header{Tag: int32(service)}, payload)
	return p.lost
}

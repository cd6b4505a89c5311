package route

import (
	"errors"

	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/transport"
)

// A fabric takes the place of TCP within a job, and between jobs that have both chosen it and are on the same one. The
// processes of two jobs keep a TCP connection all the same: a fabric does not tell when its peer has ended.

// A FabricContact says how another job reaches a process by its fabric. The zero value says that none can.
type FabricContact struct{ Network, Address string }

// Fabric returns nil unless the rank has started one.
func (m *Manager) Fabric() transport.Fabric { return m.fabric }

// ByFabric reports whether the messages to a peer go by the fabric.
func (m *Manager) ByFabric(peer *proc.Peer) bool {
	switch {
	case m.fabric == nil:
		return false
	case m.table.IsRemote(peer):
		r, _ := m.lookUp(peer.Name())
		return r.fabricAddress != ""
	}
	return m.world.Fabric != nil && m.world.NeedsTCP(m.table.Self, peer)
}

func (m *Manager) startFabric(fabric transport.Fabric) {
	m.fabric = fabric
	m.matcher.UseFabric(fabric)
	fabric.Start(transport.FabricConfig{
		Engine: m.engine, Table: m.table, Receiver: m.matcher, Lookup: m.fabricAddress, InUse: m.InUse,
		EagerLimit: param.EagerLimit.In(m.settings), Timeout: param.TCPTimeout.In(m.settings), DeathGrace: DeathGrace,
		Tolerant: param.FaultTolerant.In(m.settings), Paced: m.memory != nil,
	})
}

// fabricAddress needs no lock.
func (m *Manager) fabricAddress(peer *proc.Peer) (string, error) {
	if !m.table.IsRemote(peer) {
		addresses, err := m.world.Lookup(peer.Rank)
		return addresses.Fabric, err
	}
	if r, _ := m.lookUp(peer.Name()); r.fabricAddress != "" {
		return r.fabricAddress, nil
	}
	return "", errors.New("its address is not known yet")
}

// JoinFabric follows UseWorld, without the lock.
func (m *Manager) JoinFabric() error {
	if m.world.Fabric == nil {
		return nil
	}
	return m.world.Fabric.Join(func(yield func(*proc.Peer) bool) {
		for _, peer := range m.table.World {
			if m.world.NeedsTCP(m.table.Self, peer) && !yield(peer) {
				return
			}
		}
	})
}

// prepareFabric opens the fabric for a remote process, if the job itself has had no use for it.
func (m *Manager) prepareFabric(r *remote) error {
	if m.fabric != nil || !r.card.Fabric || !param.UsesFabricLink(m.settings) {
		return nil
	}
	fabric, err := transport.OpenFabric(m.settings, len(m.table.World), r.path == byLoopback)
	if err != nil {
		return err
	}
	if fabric.Network(m.table.Self) == "" {
		fabric.Close()
		return nil
	}
	m.startFabric(fabric)
	return nil
}

func (m *Manager) fabricContact() FabricContact {
	if m.fabric == nil || m.fabric.Network(m.table.Self) == "" {
		return FabricContact{}
	}
	return FabricContact{m.fabric.Network(m.table.Self), m.fabric.Address()}
}

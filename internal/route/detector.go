package route

import (
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/proc"
)

// A detector is the failure detector for remote processes, of whose deaths no launcher tells a rank. Only a link can
// notice one. Most jobs end as a whole, so one link to each is enough until that breaks.
type detector struct {
	watched   map[*proc.Peer]bool
	unwatched map[string]map[*proc.Peer]bool // by job: there is an entry while one rank of the job is watched for all
}

// cover makes sure that a remote process's death will be noticed. One that may die alone needs a link of its own.
func (m *Manager) cover(peer *proc.Peer, mayDieAlone bool) {
	if m.watched == nil {
		m.watched, m.unwatched = map[*proc.Peer]bool{}, map[string]map[*proc.Peer]bool{}
	}
	switch others := m.unwatched[peer.Job]; {
	case m.watched[peer]:
	case mayDieAlone:
		m.watch(peer)
	case others != nil:
		others[peer] = true
	default:
		m.unwatched[peer.Job] = map[*proc.Peer]bool{}
		m.watch(peer)
	}
}

func (m *Manager) watch(peer *proc.Peer) {
	m.watched[peer] = true
	if r, _ := m.lookUp(peer.Name()); r.fabricAddress != "" {
		m.networks[r.path].Dial(peer)
		return
	}
	_ = m.matcher.SendActive(peer, p2p.Ping, nil) // What waits for a lost peer reports it.
}

// RemoteFailed finds out, from the next poll, which other ranks of a lost process's job are alive.
func (m *Manager) RemoteFailed(peer *proc.Peer) {
	if others := m.unwatched[peer.Job]; len(others) > 0 && m.table.ConnectedOutside() {
		m.engine.Defer(&watchTask{m, others})
	}
	delete(m.unwatched, peer.Job)
}

type watchTask struct {
	manager *Manager
	peers   map[*proc.Peer]bool
}

func (t *watchTask) Run() {
	for peer := range t.peers {
		t.manager.watch(peer)
	}
}

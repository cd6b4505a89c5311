// Package route is a rank's connection manager: it chooses the transport that reaches each peer, and opens the ones
// that remote processes, those of other jobs, need. Everything here needs the engine's lock, unless it says otherwise.
package route

import (
	"time"

	"github.com/muster-mpi/muster/internal/fastpath"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/p2p/match"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/progress"
	"github.com/muster-mpi/muster/internal/transport"
	"github.com/muster-mpi/muster/internal/transport/local"
	"github.com/muster-mpi/muster/internal/transport/secure"
	"github.com/muster-mpi/muster/internal/transport/shm"
	"github.com/muster-mpi/muster/internal/transport/tcp"
)

// DeathGrace is how long the launcher has to end the job, and name the right rank, before a survivor's calls fail.
const DeathGrace = time.Second

// A Manager dials the links of one rank.
type Manager struct {
	engine   *progress.Engine
	table    *proc.Table
	settings param.Values
	matcher  *match.Messenger

	inbox    *local.Endpoint
	siblings []*Manager // by world rank, if the ranks are goroutines
	world    World
	memory   *shm.Transport // nil if the rank does not use shared memory, or has had no need to

	fabric transport.Fabric // nil until some peer needs it
	// InUse reports whether the program has a session open.
	InUse func() bool

	remotes
	detector
}

// New returns a manager that reaches only its own rank, and the matcher that uses its links.
func New(engine *progress.Engine, table *proc.Table, settings param.Values) (*Manager, *match.Messenger) {
	m := &Manager{engine: engine, table: table, settings: settings}
	m.matcher = match.New(engine, table, match.Config{
		EagerLimit: param.EagerLimit.In(settings), Budget: p2p.Budget(table, settings), Dial: m.dial,
	})
	m.inbox = local.New(table.Self, engine, m.matcher)
	return m, m.matcher
}

// UseSiblings makes the manager reach the other ranks of a job that lives in one process, before any
// of them starts. It needs no lock.
func (m *Manager) UseSiblings(byRank []*Manager) {
	m.siblings = byRank
	m.engine.FastPath().Work |= fastpath.WorkAlways
}

// InProcess reports whether the ranks are goroutines, which cannot reach other jobs. It needs no lock.
func (m *Manager) InProcess() bool { return m.siblings != nil }

func (m *Manager) dial(peer *proc.Peer) (transport.Link, error) {
	switch {
	case peer == m.table.Self:
		return m.inbox.LinkTo(m.inbox), nil
	case m.InProcess():
		return m.inbox.LinkTo(m.siblings[peer.Rank].inbox), nil
	case m.ByFabric(peer):
		return m.fabric.Dial(peer), nil
	case m.table.IsRemote(peer):
		return m.dialRemote(peer)
	case m.world.NeedsTCP(m.table.Self, peer):
		return m.world.TCP.Dial(peer), nil
	}
	return m.memory.Dial(peer, m.world.MemoryAddresses[peer.Rank])
}

// UsesMemory reports whether the settings let a rank use shared memory.
func UsesMemory(settings param.Values) bool {
	return param.Transport.In(settings) == "shm" || shm.Available && !param.NetworkAlone(settings)
}

func (m *Manager) startMemory(memory *shm.Transport, neighbours int) {
	m.memory = memory
	memory.Start(shm.Config{
		Engine: m.engine, Table: m.table, Receiver: m.matcher, Neighbours: neighbours,
		// Where ranks take turns on a core, each step of a rendezvous waits for a turn.
		EagerLimit: param.EagerLimit.In(m.settings), RaiseEagerLimit: m.engine.Oversubscribed() && !m.hasEagerLimit(),
		CrossProcessCopy: param.CrossProcessCopy.In(m.settings), DeathGrace: m.deathGrace(),
		Timeout: param.TCPTimeout.In(m.settings), RemoteGrace: DeathGrace, OnRemoteDeath: m.table.ReportDeath,
	})
}

func (m *Manager) hasEagerLimit() bool {
	_, given := m.settings[param.EagerLimit.Name]
	return given
}

// deathGrace is longer in a fault-tolerant job, whose launcher tells the survivors itself.
func (m *Manager) deathGrace() time.Duration {
	if param.FaultTolerant.In(m.settings) {
		return 10 * DeathGrace
	}
	return DeathGrace
}

// tcpConfig returns what does not depend on whom a transport leads to.
func (m *Manager) tcpConfig() tcp.Config {
	eagerLimit := transport.MaxNetworkEager
	if m.hasEagerLimit() {
		eagerLimit = param.EagerLimit.In(m.settings)
	}
	return tcp.Config{
		Engine: m.engine, Table: m.table, Receiver: m.matcher, EagerLimit: eagerLimit, Timeout: param.TCPTimeout.In(m.settings),
		Tolerant: param.FaultTolerant.In(m.settings), Encryption: param.TCPEncryption.In(m.settings),
	}
}

// ListenTCP opens the port of a TCP transport with a new key, on loopback alone if that will do. It needs no lock.
func ListenTCP(settings param.Values, loopback bool) (*tcp.Transport, error) {
	key, err := secure.NewKey()
	if err != nil {
		return nil, err
	}
	return listenWith(key, settings, loopback)
}

func listenWith(key secure.Key, settings param.Values, loopback bool) (*tcp.Transport, error) {
	addresses, err := tcp.OwnAddresses(param.TCPInterfaces.In(settings), loopback)
	if err != nil {
		return nil, err
	}
	return tcp.Listen(addresses, param.TCPPorts.In(settings), key)
}

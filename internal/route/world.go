package route

import (
	"cmp"
	"net/netip"
	"os"

	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/transport"
	"github.com/muster-mpi/muster/internal/transport/secure"
	"github.com/muster-mpi/muster/internal/transport/shm"
	"github.com/muster-mpi/muster/internal/transport/tcp"
	"github.com/muster-mpi/muster/internal/wire"
)

// A World is the transports to the other ranks of a job, with what the ranks have exchanged for them at start-up.
type World struct {
	Memory          *shm.Transport // nil if this rank does not use shared memory
	MemoryAddresses map[int]string // by rank, of those on this host that do
	Neighbours      int            // ranks on this host, with this one

	// If shared memory does not reach every rank, there is one of these.
	TCP    *tcp.Transport
	Fabric transport.Fabric

	// Lookup returns what a rank of the job has published. The first call for a rank may wait for the launcher, so it
	// is made without the engine's lock; later ones return at once. It is safe for concurrent use.
	Lookup func(rank int) (Addresses, error)
}

// Addresses say how a rank is reached from other hosts. Each is opaque, and empty if the rank has no such transport.
type Addresses struct{ TCP, Fabric string }

// TCPAddress returns what others need to reach a transport of this process.
func TCPAddress(t *tcp.Transport) string { return string(wire.Marshal(ContactOf(t))) }

// NeedsTCP reports whether shared memory does not reach a rank of the job.
func (w *World) NeedsTCP(self, peer *proc.Peer) bool {
	return peer != self && (peer.Host != self.Host || w.Memory == nil || w.MemoryAddresses[peer.Rank] == "")
}

// A Contact is a tcp.Contact in the form in which it travels.
type Contact struct {
	Host      string
	Addresses []string
	Key       secure.PublicKey
}

// ContactOf describes a transport of this process.
func ContactOf(t *tcp.Transport) Contact {
	name, _ := os.Hostname()
	c := Contact{Host: cmp.Or(name, "unnamed"), Key: t.PublicKey()}
	for _, address := range t.Addresses() {
		c.Addresses = append(c.Addresses, address.String())
	}
	return c
}

func (c Contact) parse() tcp.Contact {
	return tcp.Contact{Host: c.Host, Addresses: ParseAddresses(c.Addresses), Key: c.Key}
}

// ParseAddresses leaves out the texts that are no addresses.
func ParseAddresses(texts []string) (addresses []netip.AddrPort) {
	for _, text := range texts {
		if address, err := netip.ParseAddrPort(text); err == nil {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// UseWorld starts the transports to the other ranks of the job.
func (m *Manager) UseWorld(w World) {
	m.world = w
	if w.Memory != nil {
		m.startMemory(w.Memory, w.Neighbours)
	}
	if w.Fabric != nil {
		m.startFabric(w.Fabric)
	}
	if w.TCP == nil {
		return
	}
	observed, config := observedRank(m.table), m.tcpConfig()
	config.DeathGrace = m.deathGrace()
	config.Lookup = tcp.WorldLookup(m.table, func(rank int) (tcp.Contact, error) {
		var c Contact
		addresses, err := w.Lookup(rank)
		if err == nil {
			err = wire.Unmarshal([]byte(addresses.TCP), &c)
		}
		return c.parse(), err
	})
	config.Watched = func(yield func(*proc.Peer) bool) {
		if observed != nil && !yield(observed) {
			return
		}
		for peer := range m.matcher.Awaited {
			if !m.table.IsRemote(peer) && w.NeedsTCP(m.table.Self, peer) && !yield(peer) {
				return
			}
		}
	}
	w.TCP.Start(config)
}

// observedRank returns the rank of the next host that this one watches, or nil if there is one host. The hosts form
// a ring, so however the network is cut, ranks on both sides notice.
func observedRank(table *proc.Table) *proc.Peer {
	self, next, place := table.Self, "", 0
	seen := map[string]bool{}
	for _, peer := range table.World {
		if next == "" && seen[self.Host] && !seen[peer.Host] {
			next = peer.Host
		}
		if peer.Host == self.Host && peer.Rank < self.Rank {
			place++
		}
		seen[peer.Host] = true
	}
	if len(seen) == 1 {
		return nil
	}
	next = cmp.Or(next, table.World[0].Host)
	var ranks []*proc.Peer
	for _, peer := range table.World {
		if peer.Host == next {
			ranks = append(ranks, peer)
		}
	}
	return ranks[place%len(ranks)]
}

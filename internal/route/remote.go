package route

import (
	"context"
	"slices"
	"sync"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/transport"
	"github.com/muster-mpi/muster/internal/transport/secure"
	"github.com/muster-mpi/muster/internal/transport/shm"
	"github.com/muster-mpi/muster/internal/transport/tcp"
)

// Two groups of different jobs connect in two rounds. They swap the results of Card, and then those of Admit. A
// transport is opened when a remote process first needs it, so a job that meets no other pays nothing. Of the keys of
// the TCP connections, only the public halves travel.

// A path is the kind of transport that reaches a remote process.
type path uint8

const (
	byLoopback path = iota
	byNetwork
	byMemory
)

type remote struct {
	path    path
	card    Card
	contact tcp.Contact
	// fabricAddress is empty unless the fabric carries the frames. The path then only notices a death.
	fabricAddress string
}

type remotes struct {
	networks [byMemory]*tcp.Transport
	key      *secure.Key

	mu     sync.Mutex // guards byName, which TCP's handshakes read; it is taken after the engine's lock
	byName map[proc.Name]*remote
}

func (r *remotes) lookUp(name proc.Name) (remote, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if found := r.byName[name]; found != nil {
		return *found, true
	}
	return remote{}, false
}

func (m *Manager) dialRemote(peer *proc.Peer) (transport.Link, error) {
	switch r, known := m.lookUp(peer.Name()); {
	case !known:
		return nil, errclass.New(errclass.Intern, "there is no route to %s", m.table.Describe(peer))
	case r.path == byMemory:
		return m.memory.Dial(peer, r.card.MemoryAddress)
	default:
		return m.networks[r.path].Dial(peer), nil
	}
}

// A Card is a process's business card for another job.
type Card struct {
	MemoryAddress string // empty if it does not use shared memory
	PublicKey     secure.PublicKey
	Encryption    param.Encryption
	Tolerant      bool // its job outlives its ranks
	Fabric        bool // it would rather use a fabric than TCP
}

// Contacts are a process's transports for remote processes.
type Contacts struct {
	TCP    [byMemory]Contact // by loopback, and by the network
	Fabric FabricContact
}

// Card describes this process.
func (m *Manager) Card() (card Card, err error) {
	if m.key == nil {
		key, err := secure.NewKey()
		if err != nil {
			return card, err
		}
		m.key = &key
	}
	if m.memory == nil && UsesMemory(m.settings) {
		memory, err := shm.Listen()
		if err != nil {
			return card, err
		}
		m.startMemory(memory, 1)
	}
	if m.memory != nil {
		card.MemoryAddress = m.memory.Address()
	}
	card.PublicKey, card.Encryption = m.key.Public(), param.TCPEncryption.In(m.settings)
	card.Tolerant, card.Fabric = param.FaultTolerant.In(m.settings), param.UsesFabricLink(m.settings)
	return card, nil
}

// Admit gets ready to hear from the peers, and returns what else they need to know.
func (m *Manager) Admit(peers []*proc.Peer, cards []Card) (contacts Contacts, err error) {
	for i, peer := range peers {
		if _, known := m.lookUp(peer.Name()); !known && m.table.IsRemote(peer) {
			if err := m.admit(peer, cards[i]); err != nil {
				return contacts, err
			}
		}
	}
	for by, network := range m.networks {
		if network != nil {
			contacts.TCP[by] = ContactOf(network)
		}
	}
	contacts.Fabric = m.fabricContact()
	return contacts, nil
}

func (m *Manager) admit(peer *proc.Peer, card Card) error {
	r := &remote{path: byNetwork, card: card}
	switch self := m.table.Self; {
	case peer.Host == self.Host && m.memory != nil && card.MemoryAddress != "":
		r.path = byMemory
	case param.Transport.In(m.settings) == "shm":
		return errclass.New(errclass.Other, "%s=shm, but shared memory does not reach %s: unset it",
			param.Transport.Name, m.table.Describe(peer))
	case peer.Machine() == self.Machine():
		r.path = byLoopback
	}
	if r.path != byMemory {
		if err := m.prepareTCP(peer, r); err != nil {
			return err
		}
		if err := m.prepareFabric(r); err != nil {
			return err
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.byName == nil {
		m.byName = map[proc.Name]*remote{}
	}
	m.byName[peer.Name()] = r
	return nil
}

// prepareTCP opens the transport that a remote process needs. If the two disagree on encryption, the call that connects
// their groups fails, and not the first message.
func (m *Manager) prepareTCP(peer *proc.Peer, r *remote) error {
	by, loopback := r.path, r.path == byLoopback
	if err := tcp.CheckEncryption(param.TCPEncryption.In(m.settings).Covers(loopback), r.card.Encryption.Covers(loopback)); err != nil {
		return errclass.New(errclass.Other, "%s: %w", m.table.Describe(peer), err)
	}
	if m.networks[by] != nil {
		return nil
	}
	network, err := listenWith(*m.key, m.settings, loopback)
	if err != nil {
		return err
	}
	config := m.tcpConfig()
	config.DeathGrace, config.Watched = DeathGrace, slices.Values([]*proc.Peer(nil))
	config.Lookup = func(_ context.Context, name proc.Name) (tcp.Contact, error) {
		r, known := m.lookUp(name)
		if !known || r.path != by {
			return tcp.Contact{}, tcp.ErrStranger
		}
		r.contact.Key = r.card.PublicKey // The peer may call before Complete has brought the rest.
		return r.contact, nil
	}
	network.Start(config)
	m.networks[by] = network
	return nil
}

// Complete takes what the peers' own Admit returned, and starts to watch them.
func (m *Manager) Complete(peers []*proc.Peer, contacts []Contacts) {
	network := m.fabricContact().Network
	m.mu.Lock()
	for i, peer := range peers {
		if r := m.byName[peer.Name()]; r != nil && r.path != byMemory {
			r.contact = contacts[i].TCP[r.path].parse()
			if theirs := contacts[i].Fabric; theirs.Network == network {
				r.fabricAddress = theirs.Address
			}
		}
	}
	m.mu.Unlock()
	for i := range peers { // The ranks start at different ones, to spread the links.
		peer := peers[(i+m.table.Self.Rank)%len(peers)]
		if r, known := m.lookUp(peer.Name()); known {
			m.cover(peer, r.card.Tolerant || param.FaultTolerant.In(m.settings))
		}
	}
}

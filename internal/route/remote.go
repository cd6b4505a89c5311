package route

import (
	"crypto/ecdh"
	"crypto/rand"
	"slices"
	"sync"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/transport"
	"github.com/muster-mpi/muster/internal/transport/shm"
	"github.com/muster-mpi/muster/internal/transport/tcp"
)

// Two groups of different jobs connect in two rounds. They swap the results of Card, and then those of Admit. A
// transport is opened when a remote process first needs it, so a job that meets no other pays nothing. The secret of a
// TCP connection comes from the two ends' keys, and so never travels.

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
	secret  func() []byte
	contact tcp.Contact
}

type remotes struct {
	networks [byMemory]*tcp.Transport
	key      *ecdh.PrivateKey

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
	PublicKey     []byte
	Tolerant      bool // its job outlives its ranks
}

// Contacts are a process's TCP transports for remote processes: by loopback, and by the network.
type Contacts [byMemory]Contact

// Card describes this process.
func (m *Manager) Card() (card Card, err error) {
	if m.key == nil {
		if m.key, err = ecdh.X25519().GenerateKey(rand.Reader); err != nil {
			return card, err
		}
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
	card.PublicKey, card.Tolerant = m.key.PublicKey().Bytes(), param.FaultTolerant.In(m.settings)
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
			contacts[by] = ContactOf(network)
		}
	}
	return contacts, nil
}

func (m *Manager) admit(peer *proc.Peer, card Card) error {
	public, err := ecdh.X25519().NewPublicKey(card.PublicKey)
	if err != nil {
		return errclass.New(errclass.Other, "the key of %s: %w", m.table.Describe(peer), err)
	}
	r := &remote{path: byNetwork, card: card, secret: sync.OnceValue(func() []byte {
		secret, _ := m.key.ECDH(public) // A bad key gives nil, as for an unknown process.
		return secret
	})}
	switch self := m.table.Self; {
	case peer.Host == self.Host && m.memory != nil && card.MemoryAddress != "":
		r.path = byMemory
	case param.Transport.In(m.settings) == "shm":
		return errclass.New(errclass.Other, "%s=shm, but shared memory does not reach %s: unset it",
			param.Transport.Name, m.table.Describe(peer))
	case peer.Machine() == self.Machine():
		r.path = byLoopback
	}
	if r.path != byMemory && m.networks[r.path] == nil {
		if err := m.listen(r.path); err != nil {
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

func (m *Manager) listen(by path) error {
	network, err := ListenTCP(m.settings, by == byLoopback)
	if err != nil {
		return err
	}
	config := m.tcpConfig()
	config.DeathGrace, config.Watched = DeathGrace, slices.Values([]*proc.Peer(nil))
	config.RemoteSecret = func(name proc.Name) []byte {
		if r, known := m.lookUp(name); known && r.path == by {
			return r.secret()
		}
		return nil
	}
	config.Contact = func(peer *proc.Peer) tcp.Contact {
		r, _ := m.lookUp(peer.Name())
		return r.contact
	}
	network.Start(config)
	m.networks[by] = network
	return nil
}

// Complete takes what the peers' own Admit returned, and starts to watch them.
func (m *Manager) Complete(peers []*proc.Peer, contacts []Contacts) {
	m.mu.Lock()
	for i, peer := range peers {
		if r := m.byName[peer.Name()]; r != nil && r.path != byMemory {
			r.contact = contacts[i][r.path].parse()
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

package session

import (
	"crypto/ecdh"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/transport"
	"github.com/muster-mpi/muster/internal/transport/shm"
	"github.com/muster-mpi/muster/internal/transport/tcp"
)

// A route is the way to a process of another job.
type route uint8

const (
	byLoopback route = iota
	byNetwork
	byMemory
)

// A guest is what a rank knows of a process of another job.
type guest struct {
	route    route
	address  string // for shared memory
	secret   func() []byte
	contact  tcp.Contact
	tolerant bool // its job outlives its ranks
}

// A doorman is a rank's comm.Doorman. It opens each route when a guest first needs it, so a job that meets no other
// pays nothing. The secret of a TCP connection comes from the two ends' keys, and so never travels.
type doorman struct {
	rank *Rank

	// The engine's lock guards these.
	memory   *shm.Transport // nil if the rank does not use shared memory, or has had no need to
	networks [byMemory]*tcp.Transport
	key      *ecdh.PrivateKey
	lookout  lookout

	mu     sync.Mutex // is taken after the engine's lock
	guests map[proc.Name]*guest
}

// welcomeGuests lets the rank meet other jobs. own dials the ranks of its own, and memory is their transport or nil.
func (r *Rank) welcomeGuests(own transport.Dialer, memory *shm.Transport) {
	d := &doorman{rank: r, memory: memory, lookout: lookout{rank: r}}
	r.Table.OnGuestLoss = d.lookout.noteLoss
	r.Doorman, r.HasFreed = d, r.messenger.HasFreed
	r.dialOther = func(peer *proc.Peer) (transport.Link, error) {
		if r.Table.IsGuest(peer) {
			return d.dial(peer)
		}
		return own(peer)
	}
}

func (d *doorman) guest(name proc.Name) (g guest, known bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if found := d.guests[name]; found != nil {
		return *found, true
	}
	return g, false
}

func (d *doorman) dial(peer *proc.Peer) (transport.Link, error) {
	switch g, known := d.guest(peer.Name()); {
	case !known:
		return nil, errclass.New(errclass.Intern, "there is no route to %s", d.rank.Table.Describe(peer))
	case g.route == byMemory:
		return d.memory.Dial(peer, g.address)
	default:
		return d.networks[g.route].Dial(peer), nil
	}
}

const cardFormat = "%s %x %t"

// Card returns the rank's address for shared memory, its public key, and whether its job is fault-tolerant.
func (d *doorman) Card() (card string, err error) {
	r := d.rank
	r.Engine.Lock()
	defer r.Engine.Unlock()
	if d.key == nil {
		if d.key, err = ecdh.X25519().GenerateKey(rand.Reader); err != nil {
			return "", err
		}
	}
	if d.memory == nil && usesMemory(r.Settings) {
		if d.memory, err = shm.Listen(); err != nil {
			return "", err
		}
		r.startMemory(d.memory, 1)
	}
	address := noMemory
	if d.memory != nil {
		address = d.memory.Address()
	}
	return fmt.Sprintf(cardFormat, address, d.key.PublicKey().Bytes(), param.FaultTolerant.In(r.Settings)), nil
}

// Admit returns the rank's contacts by loopback and by the network, with a semicolon after each.
func (d *doorman) Admit(peers []*proc.Peer, cards []string) (contacts string, err error) {
	r := d.rank
	r.Engine.Lock()
	defer r.Engine.Unlock()
	for i, peer := range peers {
		if _, known := d.guest(peer.Name()); !known && r.Table.IsGuest(peer) {
			if err := d.admit(peer, cards[i]); err != nil {
				return "", err
			}
		}
	}
	for _, network := range d.networks {
		if network != nil {
			contacts += formatContact(network.Addresses())
		}
		contacts += ";"
	}
	return contacts, nil
}

func (d *doorman) admit(peer *proc.Peer, card string) error {
	var address string
	var key []byte
	var tolerant bool
	_, _ = fmt.Sscanf(card, cardFormat, &address, &key, &tolerant)
	public, err := ecdh.X25519().NewPublicKey(key)
	if err != nil {
		return errclass.New(errclass.Other, "%s runs another version of Muster", d.rank.Table.Describe(peer))
	}
	g := &guest{route: byNetwork, address: address, tolerant: tolerant, secret: sync.OnceValue(func() []byte {
		secret, _ := d.key.ECDH(public) // A bad key gives nil, as for a stranger.
		return secret
	})}
	switch self := d.rank.Table.Self; {
	case peer.Host == self.Host && d.memory != nil && address != noMemory:
		g.route = byMemory
	case param.Transport.In(d.rank.Settings) == "shm":
		return errclass.New(errclass.Other, "%s=shm, but shared memory does not reach %s: unset it",
			param.Transport.Name, d.rank.Table.Describe(peer))
	case machineOf(peer) == machineOf(self):
		g.route = byLoopback
	}
	if g.route != byMemory && d.networks[g.route] == nil {
		if err := d.listen(g.route); err != nil {
			return err
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.guests == nil {
		d.guests = map[proc.Name]*guest{}
	}
	d.guests[peer.Name()] = g
	return nil
}

func (d *doorman) listen(by route) error {
	r := d.rank
	addresses, err := tcp.OwnAddresses(param.TCPInterfaces.In(r.Settings), by == byLoopback)
	if err != nil {
		return err
	}
	network, err := tcp.Listen(addresses, param.TCPPorts.In(r.Settings))
	if err != nil {
		return err
	}
	config := r.networkConfig()
	config.DeathGrace, config.Watched = deathGrace, slices.Values([]*proc.Peer(nil))
	config.GuestSecret = func(name proc.Name) []byte {
		if g, known := d.guest(name); known && g.route == by {
			return g.secret()
		}
		return nil
	}
	config.Contact = func(peer *proc.Peer) tcp.Contact {
		g, _ := d.guest(peer.Name())
		return g.contact
	}
	network.Start(config)
	d.networks[by] = network
	return nil
}

// Note completes the routes, and starts to watch the guests.
func (d *doorman) Note(peers []*proc.Peer, contacts []string) {
	r := d.rank
	r.Engine.Lock()
	defer r.Engine.Unlock()
	d.mu.Lock()
	for i, peer := range peers {
		byRoute := strings.Split(contacts[i], ";")
		if g := d.guests[peer.Name()]; g != nil && g.route != byMemory && int(g.route) < len(byRoute) {
			g.contact = parseContact(byRoute[g.route])
		}
	}
	d.mu.Unlock()
	for i := range peers { // The ranks start at different ones, to spread the links.
		peer := peers[(i+r.Table.Self.Rank)%len(peers)]
		if g, known := d.guest(peer.Name()); known {
			d.lookout.cover(peer, g.tolerant || param.FaultTolerant.In(r.Settings))
		}
	}
	r.Engine.Leave()
}

package session

import (
	"cmp"
	"crypto/rand"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/pmi"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/transport"
	"github.com/muster-mpi/muster/internal/transport/tcp"
)

const secretKey, secretSize = "muster-secret", 32

// A network is a rank's TCP transport, with what the launcher passed round for it.
type network struct {
	*tcp.Transport
	secret   []byte
	contacts []string // by rank, from formatContact
}

// joinNetwork opens a port. Rank 0 draws the job's secret, which travels only through the launcher.
func joinNetwork(launcher *pmi.Client, settings param.Values, oneHost bool) (*network, error) {
	addresses, err := tcp.OwnAddresses(param.TCPInterfaces.In(settings), oneHost)
	if err != nil {
		return nil, err
	}
	n := &network{}
	if n.Transport, err = tcp.Listen(addresses, param.TCPPorts.In(settings)); err != nil {
		return nil, err
	}
	if err := n.exchange(launcher); err != nil {
		n.Close()
		return nil, err
	}
	return n, nil
}

func (n *network) exchange(launcher *pmi.Client) (err error) {
	if launcher.Rank() == 0 {
		secret := make([]byte, secretSize)
		_, _ = rand.Read(secret) // It never fails.
		if err := launcher.Put(secretKey, secret); err != nil {
			return err
		}
	}
	if n.contacts, err = gatherLines(launcher, "muster-tcp", formatContact(n.Addresses())); err != nil {
		return err
	}
	n.secret, err = launcher.Get(secretKey)
	return err
}

// formatContact returns this process's addresses, a space and its host's name.
func formatContact(addresses []netip.AddrPort) string {
	name, _ := os.Hostname()
	return formatAddresses(addresses) + " " + strconv.Quote(cmp.Or(name, "unnamed"))
}

func parseContact(text string) tcp.Contact {
	addresses, name, _ := strings.Cut(text, " ")
	return tcp.Contact{Host: strings.Trim(name, `"`), Addresses: parseAddresses(addresses)}
}

func formatAddresses(addresses []netip.AddrPort) string {
	texts := make([]string, len(addresses))
	for i, address := range addresses {
		texts[i] = address.String()
	}
	return strings.Join(texts, ",")
}

func parseAddresses(list string) (addresses []netip.AddrPort) {
	for text := range strings.SplitSeq(list, ",") {
		if address, err := netip.ParseAddrPort(text); err == nil {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// networkConfig returns what does not depend on whom a transport leads to.
func (r *Rank) networkConfig() tcp.Config {
	eagerLimit := transport.MaxNetworkEager
	if _, given := r.Settings[param.EagerLimit.Name]; given {
		eagerLimit = param.EagerLimit.In(r.Settings)
	}
	return tcp.Config{
		Engine: r.Engine, Table: r.Table, Receiver: r.messenger, EagerLimit: eagerLimit, Timeout: param.TCPTimeout.In(r.Settings),
	}
}

// startNetwork needs the rank's lock.
func (j *job) startNetwork(r *Rank) {
	sentinel, config := sentinelOf(j.table), r.networkConfig()
	config.Secret, config.DeathGrace = j.network.secret, r.deathGrace()
	config.Contact = func(peer *proc.Peer) tcp.Contact { return parseContact(j.network.contacts[peer.Rank]) }
	config.Watched = func(yield func(*proc.Peer) bool) {
		if sentinel != nil && !yield(sentinel) {
			return
		}
		for peer := range r.messenger.Awaited {
			if !j.table.IsGuest(peer) && j.needsNetwork(peer) && !yield(peer) {
				return
			}
		}
	}
	j.network.Start(config)
}

// sentinelOf returns the rank of the next host that this one watches, or nil if there is one host. The hosts form
// a ring, so however the network is cut, ranks on both sides notice.
func sentinelOf(table *proc.Table) *proc.Peer {
	var hosts []string
	ranksOn := map[string][]*proc.Peer{}
	for _, peer := range table.World {
		if ranksOn[peer.Host] == nil {
			hosts = append(hosts, peer.Host)
		}
		ranksOn[peer.Host] = append(ranksOn[peer.Host], peer)
	}
	if len(hosts) == 1 {
		return nil
	}
	self := table.Self
	next := ranksOn[hosts[(slices.Index(hosts, self.Host)+1)%len(hosts)]]
	return next[slices.Index(ranksOn[self.Host], self)%len(next)]
}

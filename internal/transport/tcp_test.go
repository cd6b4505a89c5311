package transport_test

import (
	"context"
	"net/netip"
	"slices"
	"testing"

	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/transport"
	"github.com/muster-mpi/muster/internal/transport/secure"
	"github.com/muster-mpi/muster/internal/transport/tcp"
)

func init() {
	connectors["tcp"] = func(t *testing.T, ends []*end) { overTCP(t, ends, param.EncryptionOn) }
	connectors["encrypted tcp"] = func(t *testing.T, ends []*end) { overTCP(t, ends, param.EncryptionAlways) }
}

// withoutPlaces takes bulk frames in pieces.
type withoutPlaces struct{ *end }

func (withoutPlaces) Place(*proc.Peer, transport.Header, int) []byte { return nil }
func (withoutPlaces) Placed(*proc.Peer, transport.Header, int)       {}

func overTCP(t *testing.T, ends []*end, encryption param.Encryption) {
	contacts := make([]tcp.Contact, len(ends))
	for i, e := range ends {
		key, err := secure.NewKey()
		if err != nil {
			t.Fatal(err)
		}
		network, err := tcp.Listen([]tcp.Address{{Prefix: netip.MustParsePrefix("127.0.0.1/8")}}, param.PortRange{}, key)
		if err != nil {
			t.Fatal(err)
		}
		contacts[i], e.closeTransport = tcp.Contact{Addresses: network.Addresses(), Key: key.Public()}, network.Close
		e.dial = func(p *proc.Peer) (transport.Link, error) { return network.Dial(p), nil }
		e.engine.Lock()
		network.Start(tcp.Config{
			Engine: e.engine, Table: e.table, Receiver: withoutPlaces{e}, Encryption: encryption, Timeout: timeout,
			Lookup:  func(_ context.Context, name proc.Name) (tcp.Contact, error) { return contacts[name.Rank], nil },
			Watched: slices.Values([]*proc.Peer{}),
		})
		e.engine.Unlock()
	}
}

package transport_test

import (
	"net/netip"
	"slices"
	"testing"

	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/transport"
	"github.com/muster-mpi/muster/internal/transport/tcp"
)

func init() { connectors["tcp"] = overTCP }

// withoutPlaces takes bulk frames in pieces.
type withoutPlaces struct{ *end }

func (withoutPlaces) Place(*proc.Peer, transport.Header, int) []byte { return nil }
func (withoutPlaces) Placed(*proc.Peer, transport.Header, int)       {}

func overTCP(t *testing.T, ends []*end) {
	contacts := make([]tcp.Contact, len(ends))
	for i, e := range ends {
		network, err := tcp.Listen([]tcp.Address{{Prefix: netip.MustParsePrefix("127.0.0.1/8")}}, param.PortRange{})
		if err != nil {
			t.Fatal(err)
		}
		contacts[i].Addresses, e.closeTransport = network.Addresses(), network.Close
		e.dial = func(p *proc.Peer) (transport.Link, error) { return network.Dial(p), nil }
		e.engine.Lock()
		network.Start(tcp.Config{
			Engine: e.engine, Table: e.table, Receiver: withoutPlaces{e}, Secret: []byte("secret"), Timeout: timeout,
			Contact: func(p *proc.Peer) tcp.Contact { return contacts[p.Rank] }, Watched: slices.Values([]*proc.Peer{}),
		})
		e.engine.Unlock()
	}
}

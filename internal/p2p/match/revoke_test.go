package match

import (
	"errors"
	"testing"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/request"
	"github.com/muster-mpi/muster/internal/transport"
)

func TestRevokeEmptiesItsContextsAndNoOther(t *testing.T) {
	n := newNetwork(t, 2)
	sender, receiver := n.ranks[0], n.ranks[1]
	revoked, spared := p2p.Envelope{Context: 8}, p2p.Envelope{Context: 16}
	sender.Send(n.peers[1], revoked, buffer(8), p2p.Standard)
	sender.Send(n.peers[1], spared, buffer(8), p2p.Standard)
	ended := []*request.Request{receiver.Recv(n.peers[0], p2p.Envelope{Context: 8, Tag: 1}, buffer(8))}
	for range 5 { // some announced, some in the backlog
		ended = append(ended, sender.Send(n.peers[1], revoked, buffer(1000), p2p.Synchronous))
	}
	for _, m := range n.ranks {
		m.Revoke(errclass.Revoked, []uint64{revoked.Context})
		n.settle(n.step)
	}
	sender.Send(n.peers[1], revoked, buffer(8), p2p.Standard) // One that was on its way.
	n.settle(n.step)
	for i, r := range ended {
		if !r.Released() || !errors.Is(r.Status.Err(), errclass.Revoked) {
			t.Errorf("request %d: released %v, error %v", i, r.Released(), r.Status.Err())
		}
	}
	_, left := receiver.Probe(revoked)
	if _, kept := receiver.Probe(spared); left || !kept {
		t.Errorf("a revoked message is left: %v; the other is kept: %v", left, kept)
	}
}

type closableLink struct {
	transport.Link
	closed bool
}

func (l *closableLink) Close() { l.closed = true }

func TestLosingAPeerClosesItsLink(t *testing.T) {
	n, link := newNetwork(t, 2), &closableLink{}
	n.ranks[0].peer(n.peers[1]).link = link
	n.ranks[0].Lose(n.peers[1], errclass.ProcAborted)
	if !link.closed {
		t.Error("the link may still hold a buffer")
	}
}

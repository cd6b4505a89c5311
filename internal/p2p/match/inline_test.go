package match

import (
	"bytes"
	"testing"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/request"
)

var anyMessage = p2p.Envelope{Source: request.AnySource, Tag: request.AnyTag}

// newStar returns a host whose rank 0 has a ring from each of two others.
func newStar(t *testing.T) *network {
	n := newNetwork(t, 3)
	n.sharesAHost = true
	for _, rank := range []int{1, 2} {
		n.ranks[rank].peer(n.peers[0]).reachable()
		n.ranks[0].peer(n.peers[rank]).reachable()
	}
	return n
}

func TestProbedMessageStaysAheadOfOtherPeers(t *testing.T) {
	for name, nextSource := range map[string]func(n *network) int{
		"posted first": func(n *network) int {
			r := n.ranks[0].Recv(nil, anyMessage, buffer(8))
			n.settle(n.step)
			return r.Status.Source
		},
		"polled first": func(n *network) int {
			n.settle(n.step)
			return n.ranks[0].Recv(nil, anyMessage, buffer(8)).Status.Source
		},
		"inline": func(n *network) int {
			source, _, _ := n.ranks[0].Resolve(anyMessage)
			return source
		},
		"claimed": func(n *network) int { return n.ranks[0].Claim(anyMessage).Status.Source },
	} {
		n := newStar(t)
		n.ranks[2].Send(n.peers[0], p2p.Envelope{Source: 2}, buffer(5), p2p.Standard)
		var status request.Status
		if !n.ranks[0].TryProbe(anyMessage, &status) || status.Source != 2 || status.Bytes() != 5 {
			t.Fatalf("the probe found %+v", status)
		}
		n.ranks[1].Send(n.peers[0], p2p.Envelope{Source: 1}, buffer(8), p2p.Standard)
		if source := nextSource(n); source != 2 {
			t.Errorf("%s: the next message is from rank %d", name, source)
		}
	}
}

func TestProbeDoesNotSeeTheMessageOfAPostedReceive(t *testing.T) {
	n := newStar(t)
	n.ranks[0].Recv(n.peers[1], p2p.Envelope{Source: 1}, buffer(8))
	n.ranks[1].Send(n.peers[0], p2p.Envelope{Source: 1}, buffer(8), p2p.Standard)
	if n.ranks[0].TryProbe(anyMessage, new(request.Status)) {
		t.Error("it does")
	}
}

func TestInlineReceiveAnswersASynchronousSendAndScatters(t *testing.T) {
	for _, mode := range []p2p.Mode{p2p.Standard, p2p.Synchronous} {
		n, envelope := newStar(t), p2p.Envelope{Source: 1}
		everyOther := func(memory []byte) datatype.Buffer {
			buf, _ := datatype.View(memory, 0, datatype.Byte.Vector(len(memory)/2, 1, 2), 1)
			return buf
		}
		send := n.ranks[1].Send(n.peers[0], envelope, everyOther([]byte("a-b-c-")), mode)
		got := []byte("........")
		if _, ok := n.ranks[0].TryRecv(n.peers[1], envelope, everyOther(got[:4])); ok {
			t.Error("a message that does not fit was taken")
		}
		size, ok := n.ranks[0].TryRecv(n.peers[1], envelope, everyOther(got))
		n.settle(n.step)
		if !ok || size != 3 || !bytes.Equal(got, []byte("a.b.c...")) || !send.Released() {
			t.Errorf("mode %d: received %v, %d bytes into %q; the send is over: %v", mode, ok, size, got, send.Released())
		}
	}
}

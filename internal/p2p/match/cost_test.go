package match

import (
	"errors"
	"testing"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/request"
)

// unmatchedSends leaves so many messages of rank 0, all with one envelope, in the unexpected queue of rank 1.
func (n *network) unmatchedSends(count int) (sends []*request.Request) {
	for range count {
		sends = append(sends, n.ranks[0].Send(n.peers[1], p2p.Envelope{}, buffer(8), p2p.Synchronous))
	}
	n.settle(n.step)
	return sends
}

func (n *network) mustCancel(t *testing.T, r *request.Request) {
	t.Helper()
	_ = r.Operation().Cancel()
	n.settle(n.step)
	if !r.Status.Cancelled {
		t.Fatal("the send was not cancelled")
	}
}

func TestCancelOfASendLooksAtNoOtherMessage(t *testing.T) {
	n := newNetwork(t, 2)
	sends := n.unmatchedSends(50)
	n.mustCancel(t, sends[49]) // The first cancel indexes the queue.
	for a := range n.ranks[1].unexpected.order.All {
		a.inOrder.Owner, a.inIndex[exact].Owner = nil, nil // A walk now panics.
	}
	for _, i := range []int{48, 20, 0, 47} {
		n.mustCancel(t, sends[i])
	}
}

func TestRevokeAndWithdrawLookOnlyAtTheirOwnContext(t *testing.T) {
	const contexts = 40
	n := newNetwork(t, 2)
	m, own := n.ranks[0], [contexts][]*request.Request{}
	for context := range uint64(contexts) {
		for range 2 {
			n.ranks[1].Send(n.peers[0], p2p.Envelope{Context: context}, buffer(8), p2p.Synchronous)
		}
		own[context] = append(own[context], m.Send(n.peers[1], p2p.Envelope{Context: context}, buffer(8), p2p.Synchronous))
		n.settle(n.step)
		m.Claim(p2p.Envelope{Context: context})
		own[context] = append(own[context], m.Recv(nil, p2p.Envelope{Context: context, Tag: 1}, buffer(8)))
	}
	looks := 0
	m.Withdraw(nil, []uint64{7}, func(*request.Request) bool {
		looks++
		return false
	})
	if looks != 1 {
		t.Errorf("%d looks for one receive", looks)
	}

	m.Revoke(errclass.Revoked, []uint64{0}) // The first indexes the queues.
	n.settle(n.step)
	// A walk over any of the queues now panics, or fails a send that should be left.
	for a := range m.unexpected.order.All {
		a.inOrder.Owner = nil
	}
	for r := range m.claimed.All {
		r.inOrder.Owner = nil
	}
	for r := range m.posted.order.All {
		if r.inOrder.Next != nil { // The newest shows that nothing is left to index.
			r.inOrder.Owner = nil
		}
	}
	for s := range m.sendIDs.all {
		if s.envelope.Context%2 == 1 {
			s.envelope.Context = 2
		}
	}
	for context := uint64(2); context < contexts; context += 2 {
		m.Revoke(errclass.Revoked, []uint64{context})
	}
	n.settle(n.step)
	for context, requests := range own {
		for i, r := range requests {
			if failed := r.Status.Err() != nil; failed != (context%2 == 0) {
				t.Errorf("request %d of context %d: failed is %v", i, context, failed)
			}
		}
	}
}

// askedBack counts how often the network is asked for a receive.
type askedBack int

func (a *askedBack) Cancel() { *a++ }

func TestRevokeAsksTheNetworkOnceAndOnlyForItsOwnContext(t *testing.T) {
	m := newNetwork(t, 2).ranks[0]
	var asked [20]askedBack
	var posted [len(asked)]*Posted
	for context := range asked {
		m.Recv(nil, p2p.Envelope{Context: uint64(context)}, buffer(8))
		posted[context] = m.OldestPosted()
		posted[context].Offload(&asked[context])
	}
	m.Revoke(errclass.Revoked, []uint64{0}) // The first indexes the queue.
	for _, r := range posted[1 : len(posted)-1] {
		r.inOrder.Owner = nil // A walk now panics.
	}
	m.Revoke(errclass.Revoked, []uint64{7, 0})
	if asked != [len(asked)]askedBack{0: 1, 7: 1} || posted[7].Completed() {
		t.Errorf("the network was asked %v times, and must answer first", asked)
	}
	if posted[7].Withdrawn(nil); !errors.Is(posted[7].Status.Err(), errclass.Revoked) {
		t.Errorf("the receive ended with %v", posted[7].Status.Err())
	}
}

func TestLossOfOnePeerLeavesTheShortCutsToTheOthers(t *testing.T) {
	n := newNetwork(t, 3)
	n.small()
	m := n.ranks[1]
	m.Lose(n.peers[2], errclass.ProcAborted)
	_, receiving := n.small()
	if receiving.Operation().(*receive).buf.Base != nil { // Only the short cut lets go of it this early.
		t.Error("the message took the general path")
	}
	if r := m.Recv(n.peers[2], p2p.Envelope{Source: 2}, buffer(8)); r.Status.Err() == nil {
		t.Error("a receive from the lost peer waits")
	}
}

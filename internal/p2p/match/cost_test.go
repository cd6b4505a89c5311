package match

import (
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

func TestRevokeLooksAtNoSendThatHasEnded(t *testing.T) {
	n := newNetwork(t, 2)
	for _, r := range n.unmatchedSends(50)[1:] {
		n.mustCancel(t, r)
	}
	m, looks := n.ranks[0], 0
	for i := range m.sendIDs.entries[1:] {
		m.sendIDs.entries[1+i].operation = &send{state: announced} // A walk now counts it.
	}
	m.Revoke(errclass.Revoked, func(uint64) bool {
		looks++
		return false
	})
	if looks != 1 {
		t.Errorf("%d looks for one send", looks)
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

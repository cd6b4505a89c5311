package match

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/request"
)

func newHost(t *testing.T) *network {
	n := newNetwork(t, 2)
	n.sharesAHost = true
	return n
}

// A transfer is a message from one of two ranks to the other.
type transfer struct {
	send, recv *request.Request
	sent, got  []byte
}

func (n *network) transfer(from, size int) transfer {
	x := transfer{sent: make([]byte, size), got: make([]byte, size)}
	_, _ = rand.NewChaCha8([32]byte{byte(from)}).Read(x.sent) // It never fails.
	x.recv = n.ranks[1-from].Recv(n.peers[from], p2p.Envelope{}, datatype.FromBytes(x.got))
	x.send = n.ranks[from].Send(n.peers[1-from], p2p.Envelope{}, datatype.FromBytes(x.sent), p2p.Standard)
	return x
}

func (x transfer) mustHaveArrived(t *testing.T) {
	t.Helper()
	for _, r := range []*request.Request{x.send, x.recv} {
		if !r.Released() || r.Status.Err() != nil || r.Status.Cancelled {
			t.Errorf("released %v with status %+v", r.Released(), r.Status)
		}
	}
	if !bytes.Equal(x.got, x.sent) {
		t.Error("the data differs")
	}
}

// splitHost is a host on which the next messages have a single copy.
func splitHost(t *testing.T) *network {
	n := newHost(t)
	for rank, m := range n.ranks {
		for class := range sizeClasses {
			m.peer(n.peers[1-rank]).costs[class] = costs{messages: longPeriod, stalls: mostStalls}
		}
	}
	return n
}

func TestBothSidesOfASingleCopyDoHalf(t *testing.T) {
	for senders := 1; senders <= 2; senders++ {
		n := splitHost(t)
		var transfers []transfer
		for from := range senders {
			transfers = append(transfers, n.transfer(from, 2*smallestUnlocked))
		}
		for from := range senders {
			n.step(from, 1-from)
		}
		n.settle(n.step)
		for _, x := range transfers {
			x.mustHaveArrived(t)
		}
		if n.pathsTaken["read"] != senders || n.pathsTaken["write"] != senders {
			t.Errorf("%d senders: took %v", senders, n.pathsTaken)
		}
	}
}

// inCopy runs do as another goroutine of the rank would, in the middle of that rank's first long read or write.
func (n *network) inCopy(t *testing.T, rank int, path string, do func(m *Messenger)) {
	m := n.ranks[rank]
	var during func(string)
	during = func(taken string) {
		if taken != path {
			n.duringCopy = during
			return
		}
		done := make(chan struct{})
		go func() {
			defer close(done)
			m.engine.Lock()
			m.engine.Unlock() //nolint:staticcheck // Getting it is the point: the test's goroutine waits meanwhile.
			do(m)
		}()
		select {
		case <-done:
		case <-time.After(10 * time.Second):
			t.Fatal("the lock is held through the copy")
		}
	}
	n.duringCopy = during
}

var copyPaths = [...]string{"write", "read"} // by rank, when rank 0 sends

func TestLossEndsARequestOnlyAfterItsCopy(t *testing.T) {
	for rank, path := range copyPaths {
		n := splitHost(t)
		x := n.transfer(0, 2*smallestUnlocked)
		r := [...]*request.Request{x.send, x.recv}[rank]
		n.inCopy(t, rank, path, func(m *Messenger) {
			m.Lose(n.peers[1-rank], errclass.ProcAborted)
			n.poll(rank)
			if r.Completed() {
				t.Errorf("the buffer was given back in the middle of a %s", path)
			}
		})
		n.settle(n.step)
		if !r.Released() || !errors.Is(r.Status.Err(), errclass.ProcAborted) || n.ranks[rank].engine.Pending() {
			t.Errorf("after the %s: released %v with status %+v", path, r.Released(), r.Status)
		}
	}
}

func TestCopyOutlastsCancelRevokeAndTheNextMessage(t *testing.T) {
	for rank, path := range copyPaths {
		n := splitHost(t)
		x, next := n.transfer(0, 2*smallestUnlocked), n.transfer(0, 2*smallestUnlocked)
		r, ran := [...]*request.Request{x.send, x.recv}[rank], false
		n.inCopy(t, rank, path, func(m *Messenger) {
			ran = true
			n.settle(n.step)
			_ = r.Operation().Cancel()
			m.Revoke(errclass.Revoked, []uint64{0})
			n.settle(n.step)
			if x.send.Completed() || x.recv.Completed() {
				t.Errorf("a buffer was given back in the middle of a %s", path)
			}
		})
		n.settle(n.step)
		x.mustHaveArrived(t)
		next.mustHaveArrived(t)
		if !ran {
			t.Errorf("there was no %s", path)
		}
	}
}

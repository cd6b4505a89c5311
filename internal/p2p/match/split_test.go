package match

import (
	"bytes"
	"errors"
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
	x := transfer{sent: bytes.Repeat([]byte{byte(1 + from)}, size), got: make([]byte, size)}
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

func TestCopyIsChosenByWhatBothSidesDo(t *testing.T) {
	for _, c := range []struct{ senders, size, reads, writes int }{
		{1, largestExchanged, 1, 1},
		{2, largestExchanged, 0, 0},
		{2, 2 * largestExchanged, 2, 2},
	} {
		n := newHost(t)
		var transfers []transfer
		for from := range c.senders {
			transfers = append(transfers, n.transfer(from, c.size))
		}
		for from := range c.senders {
			n.step(from, 1-from)
		}
		n.settle(n.step)
		for _, x := range transfers {
			x.mustHaveArrived(t)
		}
		if n.pathsTaken["read"] != c.reads || n.pathsTaken["write"] != c.writes {
			t.Errorf("%+v: took %v", c, n.pathsTaken)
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
		n := newHost(t)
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
		n := newHost(t)
		x, next := n.transfer(0, 2*smallestUnlocked), n.transfer(0, 2*smallestUnlocked)
		r, ran := [...]*request.Request{x.send, x.recv}[rank], false
		n.inCopy(t, rank, path, func(m *Messenger) {
			ran = true
			n.settle(n.step)
			_ = r.Operation().Cancel()
			m.Revoke(errclass.Revoked, func(uint64) bool { return true })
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

package match

import (
	"errors"
	"slices"
	"testing"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/fastpath"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/request"
)

func buffer(size int) datatype.Buffer { return datatype.FromBytes(make([]byte, size)) }

func TestSenderPastItsBudgetSendsNoData(t *testing.T) {
	n := newNetwork(t, 2)
	var sends []*request.Request
	for range 50 {
		sends = append(sends, n.ranks[1].Send(n.peers[0], p2p.Envelope{Source: 1}, buffer(testEagerLimit), p2p.Standard))
	}
	last := n.ranks[1].Send(n.peers[0], p2p.Envelope{Source: 1, Tag: 1}, buffer(8), p2p.Standard)
	awaited := n.ranks[0].Recv(nil, p2p.Envelope{Source: 1, Tag: 1}, buffer(8))
	n.settle(n.step)
	if !awaited.Completed() || !last.Completed() {
		t.Error("the awaited message is stuck behind the flood")
	}
	if gone := slices.IndexFunc(sends, func(r *request.Request) bool { return !r.Completed() }); gone != testBudget/fastpath.Cost(testEagerLimit) {
		t.Errorf("%d messages went eagerly", gone)
	}
}

func TestActiveMessagesBypassFlowControlKeepTheirOrderAndAlert(t *testing.T) {
	n := newNetwork(t, 2)
	var got []byte
	n.ranks[0].Handlers().Active[p2p.Ping] = func(from *proc.Peer, payload []byte) { got = append(got, payload[0]+byte(from.Rank)) }
	for i := range byte(20) {
		n.ranks[1].Send(n.peers[0], p2p.Envelope{Source: 1}, buffer(testEagerLimit), p2p.Standard)
		if err := n.ranks[1].SendActive(n.peers[0], p2p.Ping, []byte{i}); err != nil {
			t.Fatal(err)
		}
	}
	n.settle(n.step)
	if len(got) != 20 || got[0] != 1 || !slices.IsSorted(got) || n.wires[1][0].alerts != 20 {
		t.Errorf("got %v after %d alerts", got, n.wires[1][0].alerts)
	}
	if n.ranks[1].SendActive(n.peers[0], p2p.Ping, make([]byte, p2p.MaxActivePayload+1)) == nil {
		t.Error("an oversized message was accepted")
	}
}

func TestAnotherLabelFailsTheReceiveAndFreesTheSender(t *testing.T) {
	for _, size := range []int{8, 1000} {
		n := newNetwork(t, 2)
		recv := n.ranks[0].Recv(nil, p2p.Envelope{Source: 1, Label: 4}, buffer(size))
		send := n.ranks[1].Send(n.peers[0], p2p.Envelope{Source: 1, Label: 5}, buffer(size), p2p.Standard)
		n.settle(n.step)
		if !errors.Is(recv.Status.Err(), p2p.LabelMismatch{Got: 5, Want: 4}) || recv.Status.Bytes() != 0 || !send.Completed() {
			t.Errorf("%d bytes: receive %+v, send completed %v", size, recv.Status, send.Completed())
		}
	}
}

func TestLostPeerFailsWhatDependsOnItAndKeepsWhatItSent(t *testing.T) {
	n := newNetwork(t, 3)
	m, lost, cause := n.ranks[0], n.peers[1], errors.New("gone")
	from := func(tag int32) p2p.Envelope { return p2p.Envelope{Source: 1, Tag: tag} }
	for tag, size := range []int{8, 1000, 1000} {
		n.ranks[1].Send(n.peers[0], from(int32(tag)), buffer(size), p2p.Standard)
	}
	n.settle(n.step)
	failing := []*request.Request{m.Recv(lost, from(1), buffer(1000)), m.Recv(lost, from(9), buffer(8)), m.BlockingProbe(lost, from(9))}
	for range 5 { // some announced, some in the backlog
		failing = append(failing, m.Send(lost, p2p.Envelope{}, buffer(8), p2p.Synchronous))
	}
	other := m.Recv(n.peers[2], p2p.Envelope{Source: 2}, buffer(8))

	m.Lose(lost, cause)
	failing = append(failing, m.Recv(lost, from(2), buffer(1000)), m.Recv(lost, from(9), buffer(8)),
		m.Send(lost, p2p.Envelope{}, buffer(8), p2p.Standard))
	for i, r := range failing {
		if !r.Released() || !errors.Is(r.Status.Err(), cause) {
			t.Errorf("request %d: released %v, error %v", i, r.Released(), r.Status.Err())
		}
	}
	if whole := m.Recv(lost, from(0), buffer(8)); !whole.Released() || whole.Status.Err() != nil || other.Completed() {
		t.Errorf("the whole message: %+v; the other peer's receive completed: %v", whole.Status, other.Completed())
	}
}

// small starts a message that leaves at once and finds its receive posted, which WaitAll has a short way for.
func (n *network) small() (sending, receiving *request.Request) {
	receiving = n.ranks[1].Recv(nil, p2p.Envelope{}, buffer(8))
	sending = n.ranks[0].Send(n.peers[1], p2p.Envelope{}, buffer(8), p2p.Standard)
	n.settle(n.step)
	return sending, receiving
}

func TestWaitAllInspectsASmallMessageToo(t *testing.T) {
	n := newNetwork(t, 2)
	n.small() // The first frame from a peer takes the general path.
	sending, receiving := n.small()
	for name, r := range map[string]*request.Request{"send": sending, "receive": receiving} {
		finding := errors.New("the finding")
		r.Inspect(func(status *request.Status) { status.SetErr(finding) })
		if err := request.WaitAll([]request.Handle{r.Handle()}, nil); !errors.Is(err, finding) {
			t.Errorf("the %s was not inspected: got %v", name, err)
		}
	}
}

func TestWaitAllRecyclesASmallMessageOnceAndKeepsNothingOfIt(t *testing.T) {
	n := newNetwork(t, 2)
	n.small()
	sending, receiving := n.small()
	for _, r := range []*request.Request{sending, receiving} {
		if err := request.WaitAll([]request.Handle{r.Handle(), r.Handle()}, nil); !errors.Is(err, errclass.Request) {
			t.Errorf("got %v for a handle that is given twice", err)
		}
	}
	if sending.Operation().(*send).buf.Base != nil || receiving.Operation().(*receive).buf.Base != nil {
		t.Error("a spare request keeps its buffer alive")
	}
	if n.ranks[0].engine.Pending() || n.ranks[1].engine.Pending() {
		t.Error("something is still counted as pending")
	}
	if s, r := n.small(); s != sending || r != receiving {
		t.Error("not reused")
	}
	if s, r := n.small(); s == sending || r == receiving {
		t.Error("reused twice")
	}
}

func TestRequestIsRecycledAfterTheLastEndingInEitherOrder(t *testing.T) {
	n := newNetwork(t, 2)
	m := n.ranks[1]
	start := func() *request.Request {
		return m.Send(n.peers[0], p2p.Envelope{Source: 1}, buffer(1000), p2p.Standard)
	}
	freed, held := start(), start()
	freed.Drop()
	if start() == freed {
		t.Fatal("reused while the transport holds it")
	}
	n.ranks[0].Recv(nil, p2p.Envelope{Source: 1}, buffer(1000))
	n.ranks[0].Recv(nil, p2p.Envelope{Source: 1}, buffer(1000))
	n.settle(n.step)
	if start() != freed || start() == held {
		t.Fatal("the freed request must be reused now, and the held one not")
	}
	held.Drop()
	if start() != held {
		t.Error("not reused after its last ending")
	}
}

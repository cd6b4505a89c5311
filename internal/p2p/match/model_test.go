package match

import (
	"bytes"
	"flag"
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/p2p/list"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/progress"
	"github.com/muster-mpi/muster/internal/request"
	"github.com/muster-mpi/muster/internal/transport"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // -rapid.seed on the command line still wins
	_ = flag.Set("rapid.checks", "400")
	_ = flag.Set("rapid.steps", "120")
	_ = flag.Set("rapid.nofailfile", "true")
	os.Exit(m.Run())
}

// A network is messengers joined by wires whose frames move only when the test says so.
type network struct {
	peers []*proc.Peer
	ranks []*Messenger
	wires [][]*wire // by sender and receiver
}

type frame struct {
	kind    transport.Kind
	header  transport.Header
	payload []byte
}

type wire struct {
	frames   []frame
	reserved []byte
	alerts   int
}

func (w *wire) Reserve(size int) ([]byte, bool) {
	const room = 3
	w.reserved = make([]byte, size)
	return w.reserved, len(w.frames) < room
}

func (w *wire) Commit(kind transport.Kind, header transport.Header) {
	w.frames = append(w.frames, frame{kind, header, w.reserved})
}

func (w *wire) Alert() { w.alerts++ }

const testEagerLimit, testBudget = 100, 2000

func newNetwork(t interface{ Cleanup(func()) }, size int) *network {
	n := &network{peers: proc.NewJob("test", make([]string, size))}
	for rank := range size {
		wires := make([]*wire, size)
		for i := range wires {
			wires[i] = &wire{}
		}
		engine := progress.New(progress.SharedProcess, 0)
		t.Cleanup(func() { engine.Stop(nil) })
		n.wires = append(n.wires, wires)
		n.ranks = append(n.ranks, New(engine, proc.NewTable(n.peers, rank), Config{
			EagerLimit: testEagerLimit, Budget: testBudget,
			Dial: func(p *proc.Peer) (transport.Link, error) { return wires[p.Rank], nil },
		}))
	}
	return n
}

// step delivers the oldest frame of one wire and returns it.
func (n *network) step(from, to int) (f frame, ok bool) {
	w := n.wires[from][to]
	ok = len(w.frames) > 0
	if ok {
		f, w.frames = w.frames[0], w.frames[1:]
		n.ranks[to].Deliver(n.peers[from], f.kind, f.header, f.payload)
	}
	return f, ok
}

// settle runs the network until nothing moves.
func (n *network) settle(step func(from, to int) (frame, bool)) {
	for moved := true; moved; {
		moved = false
		for from, m := range n.ranks {
			moved = m.Poll() || moved
			for to := range n.ranks {
				_, ok := step(from, to)
				moved = moved || ok
			}
		}
	}
}

type modelSend struct {
	*request.Request
	envelope  p2p.Envelope
	data      []byte
	cancelled bool
}

type modelRecv struct {
	*request.Request
	envelope  p2p.Envelope
	buf       []byte
	got       *modelSend
	cancelled bool
}

// A model is the receiving rank 0 as two lists that are scanned. It sees what that rank sees: its own calls, and
// the announcements and cancellations that the wires bring.
type model struct {
	*network
	sends      []*modelSend
	receives   []*modelRecv
	travelling [3][]*modelSend // by sender, not yet announced to rank 0
	received   [3][]*modelSend
	unexpected []*modelSend
	posted     []*modelRecv
}

func accepts(recv, send p2p.Envelope) bool {
	return recv.Context == send.Context && (recv.Source == request.AnySource || recv.Source == send.Source) &&
		(recv.Tag == request.AnyTag || recv.Tag == send.Tag)
}

func (m *model) step(from, to int) (frame, bool) {
	f, ok := m.network.step(from, to)
	switch {
	case !ok || to != 0:
	case f.kind <= kindRTS:
		s := m.travelling[from][0]
		m.travelling[from], m.received[from] = m.travelling[from][1:], append(m.received[from], s)
		if i := slices.IndexFunc(m.posted, func(r *modelRecv) bool { return accepts(r.envelope, s.envelope) }); i >= 0 {
			m.posted[i].got = s
			m.posted = slices.Delete(m.posted, i, i+1)
		} else {
			m.unexpected = append(m.unexpected, s)
		}
	case f.kind == kindCancel:
		s := m.received[from][decode[cancelRequest](f.payload).serial-1]
		if i := slices.Index(m.unexpected, s); i >= 0 {
			s.cancelled, m.unexpected = true, slices.Delete(m.unexpected, i, i+1)
		}
	}
	return f, ok
}

func (m *model) oldest(envelope p2p.Envelope) int {
	return slices.IndexFunc(m.unexpected, func(s *modelSend) bool { return accepts(envelope, s.envelope) })
}

func drawEnvelope(t *rapid.T, leastSource, leastTag int32) p2p.Envelope {
	e := p2p.Envelope{
		Context: rapid.Uint64Range(0, 1).Draw(t, "context"),
		Source:  rapid.Int32Range(leastSource, 2).Draw(t, "source"),
		Tag:     rapid.Int32Range(leastTag, 3).Draw(t, "tag"),
	}
	if e.Tag < 0 {
		e.Tag = request.AnyTag
	}
	return e
}

var sizes = rapid.SampledFrom([]int{0, 8, testEagerLimit, testEagerLimit + 1, 3*pieceSize + 5})

func (m *model) send(t *rapid.T) {
	s := &modelSend{envelope: drawEnvelope(t, 0, 0), data: make([]byte, sizes.Draw(t, "size"))}
	for i := 0; i < len(s.data); i += 7 {
		s.data[i] = byte(1 + len(m.sends) + i)
	}
	mode := rapid.SampledFrom([]p2p.Mode{p2p.Standard, p2p.Synchronous, p2p.Crossing}).Draw(t, "mode")
	from := s.envelope.Source
	s.Request = m.ranks[from].Send(m.peers[0], s.envelope, datatype.FromBytes(s.data), mode)
	m.sends, m.travelling[from] = append(m.sends, s), append(m.travelling[from], s)
}

func (m *model) receive(t *rapid.T) {
	r := &modelRecv{envelope: drawEnvelope(t, request.AnySource, -1), buf: make([]byte, sizes.Draw(t, "room"))}
	i := m.oldest(r.envelope)
	if status, found := m.ranks[0].Probe(r.envelope); found != (i >= 0) || found && status.Bytes() != len(m.unexpected[i].data) {
		t.Fatalf("probe found %v with %+v; the model has message %d", found, status, i)
	}
	if i >= 0 && rapid.Bool().Draw(t, "claim") {
		r.Request = m.ranks[0].Claim(r.envelope)
		m.ranks[0].RecvClaimed(r.Request, datatype.FromBytes(r.buf))
	} else {
		r.Request = m.ranks[0].Recv(nil, r.envelope, datatype.FromBytes(r.buf))
	}
	m.receives = append(m.receives, r)
	if i >= 0 {
		r.got = m.unexpected[i]
		m.unexpected = slices.Delete(m.unexpected, i, i+1)
	} else {
		m.posted = append(m.posted, r)
	}
}

func (m *model) cancelSend(s *modelSend) {
	if s.Operation().(*send).state == queued {
		from := s.envelope.Source
		s.cancelled, m.travelling[from] = true, slices.DeleteFunc(m.travelling[from], func(o *modelSend) bool { return o == s })
	}
	_ = s.Operation().Cancel()
}

func (m *model) cancelReceive(r *modelRecv) {
	if i := slices.Index(m.posted, r); i >= 0 {
		r.cancelled, m.posted = true, slices.Delete(m.posted, i, i+1)
	}
	_ = r.Operation().Cancel()
}

func (m *model) check(t *rapid.T) {
	for i, s := range m.sends {
		if !s.Released() || s.Status.Cancelled != s.cancelled || s.Status.Err() != nil {
			t.Fatalf("send %d: released %v, status %+v; in the model cancelled is %v", i, s.Released(), s.Status, s.cancelled)
		}
	}
	for i, r := range m.receives {
		want, class := make([]byte, len(r.buf)), errclass.Success
		if s := r.got; s != nil {
			if n := copy(want, s.data); r.Status.Bytes() != n || r.Status.Source != int(s.envelope.Source) || r.Status.Tag != int(s.envelope.Tag) {
				t.Fatalf("receive %d has status %+v; the model gave it %+v", i, r.Status, s.envelope)
			}
			if len(s.data) > len(want) {
				class = errclass.Truncate
			}
		}
		if !r.Released() || r.Status.Cancelled != r.cancelled || errclass.Of(r.Status.Err()) != class || !bytes.Equal(r.buf, want) {
			t.Fatalf("receive %d: released %v, status %+v, right data %v", i, r.Released(), r.Status, bytes.Equal(r.buf, want))
		}
	}
	for rank, messenger := range m.ranks {
		if messenger.engine.Pending() || messenger.sendIDs.inUse()+messenger.receiveIDs.inUse() != 0 {
			t.Fatalf("rank %d has work or request ids left", rank)
		}
		if credit := messenger.peer(m.peers[0]).credit + m.ranks[0].peer(m.peers[rank]).owed; credit != testBudget {
			t.Fatalf("rank %d ends with %d of its budget", rank, credit)
		}
	}
}

func TestMatchingAndCancelAgreeWithNaiveModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &model{network: newNetwork(t, 3)}
		rank := rapid.IntRange(0, 2)
		t.Repeat(map[string]func(*rapid.T){
			"send":    m.send,
			"receive": m.receive,
			"forward": func(t *rapid.T) { m.step(rank.Draw(t, "from"), 0) },
			"back":    func(t *rapid.T) { m.step(0, rank.Draw(t, "to")) },
			"poll":    func(t *rapid.T) { m.ranks[rank.Draw(t, "rank")].Poll() },
			"settle":  func(*rapid.T) { m.settle(m.step) },
			"cancel": func(t *rapid.T) {
				if i := rapid.IntRange(0, 8).Draw(t, "age"); i%2 == 0 && i/2 < len(m.sends) {
					m.cancelSend(m.sends[len(m.sends)-1-i/2])
				} else if i/2 < len(m.receives) {
					m.cancelReceive(m.receives[len(m.receives)-1-i/2])
				}
			},
		})
		m.settle(m.step)
		for _, r := range m.receives {
			m.cancelReceive(r)
		}
		for _, s := range m.sends {
			m.cancelSend(s)
		}
		m.settle(m.step)
		m.check(t)
	})
}

func TestIndexAgreesWithMap(t *testing.T) {
	type entry struct{ node list.Node[entry] }
	rapid.Check(t, func(t *rapid.T) {
		var x index[entry]
		want := map[key][]*entry{}
		for range 300 {
			k := key{tag: rapid.Int32Range(0, 60).Draw(t, "tag")}
			if entries := want[k]; len(entries) > 0 && rapid.IntRange(0, 3).Draw(t, "keep") > 0 {
				x.remove(k, &entries[0].node)
				want[k] = entries[1:]
			} else {
				e := &entry{}
				x.add(k, &e.node, e)
				want[k] = append(entries, e)
			}
		}
		for k, entries := range want {
			if found := x.lookup(k); !slices.Equal(slices.Collect(found.All), entries) {
				t.Fatalf("wrong entries under %+v", k)
			}
		}
	})
}

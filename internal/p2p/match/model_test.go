package match

import (
	"bytes"
	"flag"
	"os"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/fastpath"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/p2p/list"
	"github.com/muster-mpi/muster/internal/request"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // -rapid.seed on the command line still wins
	_ = flag.Set("rapid.checks", "400")
	_ = flag.Set("rapid.steps", "120")
	_ = flag.Set("rapid.nofailfile", "true")
	os.Exit(m.Run())
}

type modelSend struct {
	*request.Request // nil after TrySend
	envelope         p2p.Envelope
	data             []byte
	buf              []byte // the copy of data that is sent; nil once the program has reused it
	cancelled        bool
}

type modelRecv struct {
	*request.Request
	envelope      p2p.Envelope
	buf           []byte
	got           *modelSend
	completedWith []byte // what buf held when the request completed
	cancelled     bool
}

// A model is the receiving rank 0 as two lists that are scanned. It sees what that rank sees: its own calls, and
// the announcements and cancellations that the wires bring.
type model struct {
	*network
	sizes      *rapid.Generator[int]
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
	if f.kind == kindData && to != from {
		m.pathsTaken["stream"]++
	}
	if f.kind == kindHelp && f.header.Tag != 0 {
		m.pathsTaken["take-over of a begun stream"]++
	}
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

func (m *model) send(t *rapid.T) {
	s := &modelSend{envelope: drawEnvelope(t, 0, 0), data: make([]byte, m.sizes.Draw(t, "size"))}
	for i := 0; i < len(s.data); i += 7 {
		s.data[i] = byte(1 + len(m.sends) + i)
	}
	mode := rapid.SampledFrom([]p2p.Mode{p2p.Standard, p2p.Synchronous}).Draw(t, "mode")
	from := s.envelope.Source
	s.buf = bytes.Clone(s.data)
	buf := datatype.FromBytes(s.buf)
	if mode != p2p.Standard || rapid.Bool().Draw(t, "with a request") || !m.ranks[from].TrySend(m.peers[0], s.envelope, buf) {
		s.Request = m.ranks[from].Send(m.peers[0], s.envelope, buf, mode)
	} else if m.ranks[from].fast.Link(0).Slow&fastpath.SlowSend == 0 {
		m.pathsTaken["inline send"]++
	}
	m.sends, m.travelling[from] = append(m.sends, s), append(m.travelling[from], s)
}

func (m *model) receive(t *rapid.T) {
	r := &modelRecv{envelope: drawEnvelope(t, request.AnySource, -1), buf: make([]byte, m.sizes.Draw(t, "room"))}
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

// tryReceive names the next message of a sender, so that the short cut is open unless matching forbids it.
func (m *model) tryReceive(t *rapid.T) {
	from := rapid.IntRange(1, 2).Draw(t, "from")
	if len(m.travelling[from]) == 0 {
		from = 3 - from
	}
	if len(m.travelling[from]) == 0 {
		return
	}
	envelope, buf := m.travelling[from][0].envelope, make([]byte, testEagerLimit)
	if rapid.Bool().Draw(t, "wild") {
		wanted := drawEnvelope(t, request.AnySource, -1)
		source, tag, ok := m.ranks[0].Resolve(wanted)
		resolved := p2p.Envelope{Context: wanted.Context, Source: int32(source), Tag: int32(tag)}
		i := m.oldest(wanted)
		if i >= 0 && (!ok || m.unexpected[i].envelope != resolved) ||
			i < 0 && ok && (!accepts(wanted, resolved) || m.travelling[source][0].envelope != resolved) {
			t.Fatalf("%+v resolved to %d, %d, %v; the model has message %d", wanted, source, tag, ok, i)
		}
		if ok {
			from, envelope = source, resolved
		}
	}
	size, ok := m.ranks[0].TryRecv(m.peers[from], envelope, datatype.FromBytes(buf))
	if !ok {
		return
	}
	var s *modelSend
	if i := m.oldest(envelope); i >= 0 {
		m.pathsTaken["inline receive of an unexpected message"]++
		s = m.unexpected[i]
		m.unexpected = slices.Delete(m.unexpected, i, i+1)
	} else {
		if slices.ContainsFunc(m.posted, func(r *modelRecv) bool { return accepts(r.envelope, envelope) }) {
			t.Fatal("the inline receive overtook a receive")
		}
		m.pathsTaken["inline receive"]++
		m.pathsTaken["inline receive beside others"] += min(len(m.posted), len(m.unexpected), 1)
		s = m.travelling[from][0]
		m.travelling[from], m.received[from] = m.travelling[from][1:], append(m.received[from], s)
	}
	if !bytes.Equal(buf[:size], s.data) {
		t.Fatalf("the inline receive got %d bytes that are not the %d that were sent", size, len(s.data))
	}
}

// emptyQueues cancels the posted receives, and receives the unexpected messages.
func (m *model) emptyQueues(*rapid.T) {
	for len(m.posted) > 0 {
		m.cancelReceive(m.posted[0])
	}
	for _, s := range m.unexpected {
		r := &modelRecv{buf: make([]byte, len(s.data)), got: s}
		r.Request = m.ranks[0].Recv(nil, s.envelope, datatype.FromBytes(r.buf))
		m.receives = append(m.receives, r)
	}
	m.unexpected = nil
}

// useBuffers does what a program may once a request has completed, which shows up a copy that comes late.
func (m *model) useBuffers(*rapid.T) {
	for _, s := range m.sends {
		if s.buf != nil && (s.Request == nil || s.Completed()) {
			clear(s.buf)
			s.buf = nil
		}
	}
	for _, r := range m.receives {
		if r.completedWith == nil && r.Completed() {
			r.completedWith = bytes.Clone(r.buf)
			clear(r.buf)
		}
	}
}

func (m *model) cancelSend(s *modelSend) {
	if s.Request == nil {
		return
	}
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
	m.useBuffers(t)
	for i, s := range m.sends {
		if s.Request != nil && (!s.Released() || s.Status.Cancelled != s.cancelled || s.Status.Err() != nil) {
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
		if !r.Released() || r.Status.Cancelled != r.cancelled || errclass.Of(r.Status.Err()) != class || !bytes.Equal(r.completedWith, want) {
			t.Fatalf("receive %d: released %v, status %+v, right data %v", i, r.Released(), r.Status, bytes.Equal(r.completedWith, want))
		}
		if bytes.Count(r.buf, []byte{0}) != len(r.buf) {
			t.Fatalf("receive %d was written to after it had completed", i)
		}
	}
	for rank, messenger := range m.ranks {
		if messenger.engine.Pending() || messenger.sendIDs.inUse()+messenger.receiveIDs.inUse() != 0 {
			t.Fatalf("rank %d has work or request ids left", rank)
		}
		if credit := messenger.peer(m.peers[0]).fast.Credit + m.ranks[0].peer(m.peers[rank]).fast.Owed; credit != testBudget {
			t.Fatalf("rank %d ends with %d of its budget", rank, credit)
		}
	}
}

func TestMatchingAndCancelAgreeWithNaiveModel(t *testing.T) {
	checkModel(t, false, 0, 8, testEagerLimit, testEagerLimit+1, 3*pieceSize+5)
}

func TestInlineAndSingleCopyPathsAgreeWithNaiveModel(t *testing.T) {
	const twoChunks = 2 * smallestChunk
	taken := checkModel(t, true, 0, 8, 8, testEagerLimit+1, smallestSingleCopy, twoChunks+5, 2*smallestUnlocked+5)
	t.Logf("paths taken: %v", taken)
	for _, path := range []string{"inline send", "inline receive", "read", "write", "denied read", "denied write", "stream", "take-over of a begun stream",
		"inline receive of an unexpected message", "inline receive beside others"} {
		if taken[path] == 0 {
			t.Errorf("no run took the path %q", path)
		}
	}
}

// checkModel returns how often the runs took each path of a hostLink.
func checkModel(t *testing.T, sharesAHost bool, sizes ...int) map[string]int {
	taken := map[string]int{}
	rapid.Check(t, func(t *rapid.T) {
		m := &model{network: newNetwork(t, 3), sizes: rapid.SampledFrom(sizes)}
		m.sharesAHost, m.pathsTaken = sharesAHost, taken
		rank := rapid.IntRange(0, 2)
		actions := map[string]func(*rapid.T){
			"":        m.useBuffers, // after every action
			"send":    m.send,
			"receive": m.receive,
			"forward": func(t *rapid.T) { m.step(rank.Draw(t, "from"), 0) },
			"back":    func(t *rapid.T) { m.step(0, rank.Draw(t, "to")) },
			"poll":    func(t *rapid.T) { m.poll(rank.Draw(t, "rank")) },
			"settle":  func(*rapid.T) { m.settle(m.step) },
			"cancel": func(t *rapid.T) {
				if i := rapid.IntRange(0, 8).Draw(t, "age"); i%2 == 0 && i/2 < len(m.sends) {
					m.cancelSend(m.sends[len(m.sends)-1-i/2])
				} else if i/2 < len(m.receives) {
					m.cancelReceive(m.receives[len(m.receives)-1-i/2])
				}
			},
		}
		if sharesAHost {
			for _, peer := range m.peers {
				m.ranks[0].peer(peer).reachable() // An inline receive needs the link.
			}
			actions["try to receive"], actions["empty the queues"] = m.tryReceive, m.emptyQueues
			actions["deny"] = func(t *rapid.T) { m.denyNext = rapid.SampledFrom([]string{"", "read", "write"}).Draw(t, "deny") }
			actions["stall"] = func(t *rapid.T) { // Some pieces may have come, and others may come too late.
				sender := rank.Draw(t, "sender")
				m.step(0, sender)
				m.poll(sender)
				for range wireRoom {
					m.step(sender, 0)
				}
				m.poll(0)
				m.clock += time.Second
				m.poll(0)
			}
			actions["answer"] = func(t *rapid.T) { // Without it a sender would seldom hear in time to help.
				sender := rank.Draw(t, "sender")
				m.poll(0)
				for range 3 {
					m.step(0, sender)
				}
				m.poll(sender)
			}
		}
		t.Repeat(actions)
		m.settle(m.step)
		for _, r := range m.receives {
			m.cancelReceive(r)
		}
		for _, s := range m.sends {
			m.cancelSend(s)
		}
		m.settle(m.step)
		m.emptyQueues(t) // What was sent without a request could not be cancelled.
		m.settle(m.step)
		m.check(t)
	})
	return taken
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

package trace

import (
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/request"
)

// A Message is a send that has started, or a receive that has succeeded.
type Message struct {
	Time        int64
	To          *proc.Peer // nil for a receive
	Context     uint64
	Source, Tag int
	Bytes       int
}

// Wrap returns a messenger that records what passes through inner.
func (r *Recorder) Wrap(inner p2p.Messenger) p2p.Messenger {
	return &messenger{Messenger: inner, recorder: r}
}

type messenger struct {
	p2p.Messenger
	recorder *Recorder
	receipts request.Pool[receipt]
}

// A send is timed before it starts, or its receive could come first.

func (m *messenger) TrySend(to *proc.Peer, envelope p2p.Envelope, buf datatype.Buffer) bool {
	start := Now()
	sent := m.Messenger.TrySend(to, envelope, buf)
	if sent {
		m.recorder.note(message(start, to, envelope, buf.Size()))
	}
	return sent
}

func (m *messenger) Send(to *proc.Peer, envelope p2p.Envelope, buf datatype.Buffer, mode p2p.Mode) *request.Request {
	m.recorder.note(message(Now(), to, envelope, buf.Size()))
	return m.Messenger.Send(to, envelope, buf, mode)
}

// Notify counts as traffic, but has no receive for an arrow to end at.
func (m *messenger) Notify(to *proc.Peer, service p2p.Service, payload []byte) error {
	err := m.Messenger.Notify(to, service, payload)
	if err == nil {
		m.recorder.mu.Lock()
		defer m.recorder.mu.Unlock()
		m.recorder.countSent(to, len(payload))
	}
	return err
}

func (m *messenger) TryRecv(from *proc.Peer, envelope p2p.Envelope, buf datatype.Buffer) (int, bool) {
	size, received := m.Messenger.TryRecv(from, envelope, buf)
	if received {
		m.recorder.note(message(Now(), nil, envelope, size))
	}
	return size, received
}

func (m *messenger) Recv(from *proc.Peer, envelope p2p.Envelope, buf datatype.Buffer) *request.Request {
	return m.await(envelope, m.Messenger.Recv(from, envelope, buf))
}

func (m *messenger) RecvInto(from *proc.Peer, envelope p2p.Envelope, size int, sink p2p.Sink) *request.Request {
	return m.await(envelope, m.Messenger.RecvInto(from, envelope, size, sink))
}

func (m *messenger) Claim(envelope p2p.Envelope) *request.Request {
	if r := m.Messenger.Claim(envelope); r != nil {
		return m.await(envelope, r)
	}
	return nil
}

func message(time int64, to *proc.Peer, envelope p2p.Envelope, size int) Message {
	return Message{time, to, envelope.Context, int(envelope.Source), int(envelope.Tag), size}
}

// A receipt waits for the end of a receive.
type receipt struct {
	messenger *messenger
	context   uint64
}

func (m *messenger) await(envelope p2p.Envelope, r *request.Request) *request.Request {
	awaited := m.receipts.Get()
	if awaited == nil {
		awaited = &receipt{messenger: m}
	}
	awaited.context = envelope.Context
	m.recorder.addReceiving(1)
	r.Observe(awaited)
	return r
}

func (awaited *receipt) Released(r *request.Request) {
	m, status := awaited.messenger, &r.Status
	m.recorder.addReceiving(-1)
	if status.Err() == nil && !status.Cancelled {
		m.recorder.note(Message{Now(), nil, awaited.context, status.Source, status.Tag, status.Bytes()})
	}
	m.receipts.Put(awaited)
}

func (r *Recorder) addReceiving(delta int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.counters.Receiving += delta
}

func (r *Recorder) countSent(to *proc.Peer, size int) {
	one, tally := Volume{1, int64(size)}, entry(&r.peers, to)
	r.counters.Sent.Add(one)
	tally.total.Add(one)
	tally.untold.Add(one)
}

func (r *Recorder) note(m Message) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if m.To != nil {
		r.countSent(m.To, m.Bytes)
	} else {
		r.counters.Received.Add(Volume{1, int64(m.Bytes)})
	}
	if r.listener != nil {
		r.listener(m)
	}
	if r.stream.hasTimeline() {
		record := Record{
			Kind: Received, Time: m.Time,
			Context: int64(m.Context), Source: int64(m.Source), Tag: int64(m.Tag), Bytes: int64(m.Bytes),
		}
		if m.To != nil {
			record.Kind, record.Name, record.Rank = Sent, r.stream.jobOf(m.To), int64(m.To.Rank)
		}
		r.stream.add(&record)
	}
}

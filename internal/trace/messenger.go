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
	recorder  *Recorder
	observers request.Pool[recvObserver]
}

// A send is timed before it starts, or its receive could come first.

func (m *messenger) TrySend(to *proc.Peer, envelope p2p.Envelope, buf datatype.Buffer) bool {
	start := Now()
	sent := m.Messenger.TrySend(to, envelope, buf)
	if sent {
		m.recorder.recordMessage(message(start, to, envelope, buf.Size()))
	}
	return sent
}

func (m *messenger) Send(to *proc.Peer, envelope p2p.Envelope, buf datatype.Buffer, mode p2p.Mode) *request.Request {
	m.recorder.recordMessage(message(Now(), to, envelope, buf.Size()))
	return m.Messenger.Send(to, envelope, buf, mode)
}

// SendActive counts as traffic, but has no receive for an arrow to end at.
func (m *messenger) SendActive(to *proc.Peer, kind p2p.Active, payload []byte) error {
	err := m.Messenger.SendActive(to, kind, payload)
	if err == nil {
		m.recorder.CountSent(to, len(payload))
	}
	return err
}

func (m *messenger) TryRecv(from *proc.Peer, envelope p2p.Envelope, buf datatype.Buffer) (int, bool) {
	size, received := m.Messenger.TryRecv(from, envelope, buf)
	if received {
		m.recorder.recordMessage(message(Now(), nil, envelope, size))
	}
	return size, received
}

func (m *messenger) Recv(from *proc.Peer, envelope p2p.Envelope, buf datatype.Buffer) *request.Request {
	return m.observe(envelope, m.Messenger.Recv(from, envelope, buf))
}

func (m *messenger) RecvInto(from *proc.Peer, envelope p2p.Envelope, size int, sink p2p.Sink) *request.Request {
	return m.observe(envelope, m.Messenger.RecvInto(from, envelope, size, sink))
}

func (m *messenger) Claim(envelope p2p.Envelope) *request.Request {
	if r := m.Messenger.Claim(envelope); r != nil {
		return m.observe(envelope, r)
	}
	return nil
}

func message(time int64, to *proc.Peer, envelope p2p.Envelope, size int) Message {
	return Message{time, to, envelope.Context, int(envelope.Source), int(envelope.Tag), size}
}

// A recvObserver waits for the end of a receive.
type recvObserver struct {
	messenger *messenger
	context   uint64
}

func (m *messenger) observe(envelope p2p.Envelope, r *request.Request) *request.Request {
	observer := m.observers.Get()
	if observer == nil {
		observer = &recvObserver{messenger: m}
	}
	observer.context = envelope.Context
	m.recorder.addReceiving(1)
	r.Observe(observer)
	return r
}

func (observer *recvObserver) Released(r *request.Request) {
	m, status := observer.messenger, &r.Status
	m.recorder.addReceiving(-1)
	if status.Err() == nil && !status.Cancelled {
		m.recorder.recordMessage(Message{Now(), nil, observer.context, status.Source, status.Tag, status.Bytes()})
	}
	m.observers.Put(observer)
}

func (r *Recorder) addReceiving(delta int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.counters.Receiving += delta
}

// CountSent counts traffic that no receive matches.
func (r *Recorder) CountSent(to *proc.Peer, size int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.countSentLocked(to, size)
}

func (r *Recorder) countSentLocked(to *proc.Peer, size int) {
	one, counts := Volume{1, int64(size)}, entry(&r.peers, to)
	r.counters.Sent.Add(one)
	counts.total.Add(one)
	counts.unreported.Add(one)
}

func (r *Recorder) recordMessage(m Message) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if m.To != nil {
		r.countSentLocked(m.To, m.Bytes)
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

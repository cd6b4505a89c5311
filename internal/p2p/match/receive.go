package match

import (
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/request"
	"github.com/muster-mpi/muster/internal/transport"
)

type receive struct {
	request.Request
	m     *Messenger
	key   key
	label uint64
	from  *proc.Peer

	buf      datatype.Buffer
	sink     p2p.Sink
	capacity int
	postedEntry

	claimed *unexpectedMessage

	network    Canceller // while it is offloaded
	withdrawal error     // why the network has been asked for it

	// The rest serves a rendezvous.
	peer     *peer
	id       requestID
	rts      rts
	received int
	optional bool // see stream.go
	timing   timing
	cursor   datatype.Cursor
	split    split
}

// An unexpectedMessage is a message that came before its receive. If it is an RTS, it has no data.
type unexpectedMessage struct {
	unexpectedEntry
	peer     *peer
	envelope p2p.Envelope
	serial   uint64
	rts      rts // with no request id if the sender expects no answer
	data     []byte
	eager    bool
}

//go:noinline
func (m *Messenger) allocateReceive() *receive {
	r := &receive{m: m}
	r.Init(m.engine, r)
	m.receives.Adopt(&r.Request)
	return r
}

// Recv starts a receive.
func (m *Messenger) Recv(from *proc.Peer, envelope p2p.Envelope, buf datatype.Buffer) *request.Request {
	r, _ := m.receives.Get().(*receive)
	if r == nil {
		r = m.allocateReceive()
	}
	r.Begin()
	r.key, r.label, r.from, r.buf, r.capacity = keyOf(envelope), envelope.Label, from, buf, buf.Size()
	if m.unexpected.order.Empty() && m.probed == nil && (!m.anyLost || m.lossOf(from) == nil) {
		m.posted.add(r)
	} else {
		r.matchOrPost()
	}
	return &r.Request
}

// RecvInto starts a receive into a sink.
func (m *Messenger) RecvInto(from *proc.Peer, envelope p2p.Envelope, size int, sink p2p.Sink) *request.Request {
	r := m.newReceive(from, envelope)
	r.sink, r.capacity = sink, size
	r.matchOrPost()
	return &r.Request
}

func (m *Messenger) newReceive(from *proc.Peer, envelope p2p.Envelope) *receive {
	r, _ := m.receives.Get().(*receive)
	if r == nil {
		r = m.allocateReceive()
	}
	r.Begin()
	r.key, r.label, r.from, r.buf = keyOf(envelope), envelope.Label, from, datatype.Buffer{}
	return r
}

func (r *receive) matchOrPost() {
	m := r.m
	m.deliverProbed()
	if a := m.unexpected.find(r.key); a != nil {
		m.unexpected.remove(a)
		r.acceptUnexpected(a)
	} else if cause := m.lossOf(r.from); cause != nil {
		r.Fail(cause)
	} else {
		m.posted.add(r)
	}
}

// matchIncoming takes the first frame of a message.
func (m *Messenger) matchIncoming(p *peer, envelope p2p.Envelope, o rts, data []byte, eager bool) {
	p.fast.Received++
	if r := m.posted.find(keyOf(envelope)); r != nil {
		m.posted.remove(r)
		r.accept(p, envelope, o, data, eager)
		return
	}
	m.deliverProbed()
	a := m.messages.Get()
	if a == nil {
		a = &unexpectedMessage{}
	}
	a.peer, a.envelope, a.serial, a.rts, a.data, a.eager = p, envelope, p.fast.Received, o, m.keep(data), eager
	m.unexpected.add(a)
	if m.revoked.Has(envelope.Context) {
		m.discardUnlessAwaited(a)
	} else if !m.probers.Empty() {
		m.releaseProbers(keyOf(envelope))
	}
}

func (r *receive) acceptUnexpected(a *unexpectedMessage) {
	m := r.m
	r.accept(a.peer, a.envelope, a.rts, a.data, a.eager)
	m.recycleMessage(a)
}

func (m *Messenger) recycleMessage(a *unexpectedMessage) {
	m.payloads.Put(a.data)
	a.data = nil
	m.messages.Put(a)
}

// accept starts to move a matched message into the receive.
func (r *receive) accept(p *peer, envelope p2p.Envelope, o rts, data []byte, eager bool) {
	size := int(o.size)
	if envelope.Label != r.label || size > r.capacity {
		size = r.reject(envelope.Label, size)
	}
	r.Status.Source, r.Status.Tag = int(envelope.Source), int(envelope.Tag)
	r.Status.SetBytes(size)
	if !eager && size > 0 {
		r.peer, r.rts = p, o
		r.fetch()
		return
	}
	if eager {
		r.unpack(data[:size])
		p.returnCredit(len(data))
	}
	if o.id != 0 {
		p.sendControl(kindFinish, transport.Header{Context: o.id}, nil)
	}
	r.Finish()
}

// reject records why a message cannot be received whole, and returns how much of it to take.
func (r *receive) reject(label uint64, size int) int {
	label, size, err := p2p.Fit(r.label, r.capacity, label, size)
	r.label = label
	r.Status.SetErr(err)
	return size
}

// Label returns the note of the message that has matched, or else the receive's own label.
func (r *receive) Label() uint64 { return r.label }

func (r *receive) unpack(data []byte) {
	if r.sink != nil {
		r.sink.Take(0, data)
	} else {
		unpack(r.buf, data)
	}
}

func unpack(buf datatype.Buffer, data []byte) {
	if memory, ok := buf.Bytes(); ok {
		copy(memory, data)
	} else {
		buf.Unpack(data)
	}
}

// fetch chooses how the data of a rendezvous travels.
func (r *receive) fetch() {
	p := r.peer
	if !p.reachable() {
		r.Fail(p.lost)
		return
	}
	r.id = r.m.receiveIDs.assign(r)
	switch {
	case p.process == r.m.table.Self && r.sink == nil:
		r.m.runCopy((*selfCopy)(r), r.Status.Bytes())
	case r.rts.readable:
		if started := r.startRead(); !started {
			r.sendCTS(false)
		}
	case !r.canSingleCopy():
		r.sendCTS(false)
	case r.mayStream() && p.costsOf(r.Status.Bytes()).chooseStream():
		r.sendCTS(true)
	default:
		r.received = 0
		r.queueCopy()
	}
}

// finishCopy ends a transfer whose end the sender cannot see for itself.
func (r *receive) finishCopy() {
	r.peer.sendControl(kindFinish, transport.Header{Context: r.rts.id}, nil)
	r.finishTransfer()
}

func (r *receive) finishTransfer() {
	r.cursor.Reset(datatype.Buffer{})
	r.m.receiveIDs.release(&r.id)
	r.Finish()
}

func (r *receive) Recycle() {
	r.buf.Base, r.sink = nil, nil
	r.m.receives.Put(&r.Request)
}

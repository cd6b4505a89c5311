package offload

import (
	"errors"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/request"
)

type receive struct {
	request.Request
	queueEntry[receive]
	m        *Messenger
	envelope p2p.Envelope
	from     *proc.Peer

	buf      datatype.Buffer
	sink     p2p.Sink
	capacity int

	// These serve a receive that the fabric has.
	slot        *slot
	context     *context
	cancelling  bool
	cancelCause error // how a successful cancellation is reported, if not as a cancelled status

	claim *unexpectedMessage // what a matched probe took, once it is out of the fabric

	// These serve a long message.
	peer    *peer
	rts     header
	fetched int
}

// Recv starts a receive.
func (m *Messenger) Recv(from *proc.Peer, envelope p2p.Envelope, buf datatype.Buffer) *request.Request {
	r := m.newReceive(from, envelope)
	r.buf, r.capacity = buf, buf.Size()
	r.start()
	return &r.Request
}

// RecvInto starts a receive into a sink.
func (m *Messenger) RecvInto(from *proc.Peer, envelope p2p.Envelope, size int, sink p2p.Sink) *request.Request {
	r := m.newReceive(from, envelope)
	r.sink, r.capacity = sink, size
	r.start()
	return &r.Request
}

func (m *Messenger) newReceive(from *proc.Peer, envelope p2p.Envelope) *receive {
	r := m.receives.Get()
	if r == nil {
		r = &receive{m: m}
		r.Init(m.engine, r)
	}
	r.Begin()
	r.envelope, r.from, r.cancelling = envelope, from, false
	return r
}

func (r *receive) start() {
	m := r.m
	if a := m.firstUnexpected(&r.envelope); a != nil {
		m.removeUnexpected(a)
		r.accept(a.peer, &a.header, a.data)
	} else if cause := m.lossOf(r.from); cause != nil {
		r.Fail(cause)
	} else if m.catchAll != nil || !m.held.Empty() || !r.post() {
		r.enqueue(&m.held, r)
	}
}

// post gives the receive to the fabric, and reports whether that took it.
func (r *receive) post() bool {
	m := r.m
	s := m.forPosted.top()
	if s == nil || !m.layout.fits(&r.envelope) {
		return false
	}
	c := m.openContext(r.envelope.Context)
	if c == nil || !m.posting(m.fabric.Recv(s.op, m.layout.pattern(c.id, &r.envelope), s.memory)) {
		return false
	}
	m.forPosted.pop(posted)
	s.receive, r.slot, r.context = r, s, c
	c.posted++
	return true
}

// posting takes the outcome of a call that posts a receive for a packet. A rank that cannot do that is deaf.
func (m *Messenger) posting(err error) bool {
	if err != nil && !errors.Is(err, ErrBusy) {
		m.engine.Fail(fabricError(err))
	}
	return err == nil
}

func (m *Messenger) received(s *slot, size int, err error) {
	r := s.receive
	r.slot, s.role = nil, idle
	r.context.posted--
	switch h, data, p := m.open(s, size); {
	case errors.Is(err, ErrCancelled):
		r.withdrawn()
	case err != nil:
		r.Fail(fabricError(err))
	case p == nil:
		r.Fail(errForeign)
	default:
		r.accept(p, h, data)
	}
	m.forPosted.push(s)
}

// Label returns the note of the message that has matched, or else the receive's own label.
func (r *receive) Label() uint64 { return r.envelope.Label }

// accept starts to move a matched message into the receive.
func (r *receive) accept(p *peer, h *header, data []byte) {
	size := int(h.size)
	if h.Label != r.envelope.Label || size > r.capacity {
		var err error
		r.envelope.Label, size, err = p2p.Fit(r.envelope.Label, r.capacity, h.Label, size)
		r.Status.SetErr(err)
	}
	r.Status.Source, r.Status.Tag = int(h.Source), int(h.Tag)
	r.Status.SetBytes(size)
	p.noteReceived(h.serial)
	if h.kind.hasData() {
		r.unpack(data[:size], 0)
		p.returnCredit(len(data))
	} else if size > 0 {
		r.startFetching(p, h)
		return
	}
	if h.kind != kindEager {
		p.sendControl(header{serial: h.serial, kind: kindFinish}, nil)
	}
	r.Finish()
}

func (r *receive) unpack(data []byte, offset int) {
	if r.sink != nil {
		r.sink.Take(offset, data)
	} else if memory, ok := r.buf.Bytes(); ok {
		copy(memory[offset:], data)
	} else {
		cursor := &r.m.cursor
		cursor.Reset(r.buf)
		cursor.Seek(offset)
		cursor.Unpack(data)
		cursor.Reset(datatype.Buffer{})
	}
}

// Cancel withdraws a receive that has not matched.
func (r *receive) Cancel() error {
	r.withdraw(nil)
	return nil
}

// withdraw is Cancel, but given a cause a receive that is withdrawn fails with it.
func (r *receive) withdraw(cause error) {
	switch {
	case r.queue == &r.m.held:
		r.dequeue()
		r.cancelCause = cause
		r.withdrawn()
	case r.slot != nil && r.slot.role == posted && !r.cancelling:
		r.cancelling, r.cancelCause = true, cause
		r.m.fabric.Cancel(r.slot.op)
	}
}

func (r *receive) withdrawn() {
	r.Status.Cancelled = r.cancelCause == nil
	r.Fail(r.cancelCause)
}

func (r *receive) Recycle() {
	r.buf, r.sink = datatype.Buffer{}, nil
	r.m.receives.Put(r)
}

package offload

import (
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/p2p/list"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/raw"
	"github.com/muster-mpi/muster/internal/request"
)

type sendState uint8

const (
	queued    sendState = iota // in the peer's backlog
	announced                  // waiting for the receiver's answer
	streaming                  // the receiver has sent a kindCTS
	sent
)

type send struct {
	request.Request
	queueEntry[send]
	m        *Messenger
	peer     *peer
	envelope p2p.Envelope
	buf      datatype.Buffer
	mode     p2p.Mode

	state      sendState
	serial     uint64
	inAwaiting list.Node[send]
	exposed    bool
	cts        header // the last one
	pieces     int    // in the fabric

	cancelling  bool  // a kindCancel has not been answered yet
	cancelCause error // how a successful cancellation is reported, if not as a cancelled status
}

// TrySend sends a small standard message without a request, or reports false and does nothing.
func (m *Messenger) TrySend(to *proc.Peer, envelope p2p.Envelope, buf datatype.Buffer) bool {
	p := m.peer(to)
	if p == nil || !p.backlog.Empty() || !p.mayGoEagerly(buf.Size()) {
		return false
	}
	id := p.idFor(envelope.Context)
	return id != 0 && p.emitMessage(kindEager, id, &envelope, buf)
}

// emitMessage gives the message the next serial number if the fabric takes it.
func (p *peer) emitMessage(k kind, id uint64, envelope *p2p.Envelope, buf datatype.Buffer) bool {
	m, size := p.m, buf.Size()
	h := header{Envelope: *envelope, serial: m.serial + 1, size: uint64(size), kind: k}
	price := unexpectedCost + size
	if !k.hasData() {
		buf, price = datatype.Buffer{}, 0
	}
	if !p.emit(m.layout.bits(id, envelope.Source, envelope.Tag), &h, buf) {
		return false
	}
	m.serial++
	p.credit -= price
	p.closeState, p.lastSent = connected, m.serial
	return true
}

// Send starts a send.
func (m *Messenger) Send(to *proc.Peer, envelope p2p.Envelope, buf datatype.Buffer, mode p2p.Mode) *request.Request {
	s := m.sends.Get()
	if s == nil {
		s = &send{m: m}
		s.Init(m.engine, s)
	}
	s.Begin()
	s.Status.SetBytes(buf.Size())
	p := m.peer(to)
	s.peer, s.envelope, s.buf, s.mode = p, envelope, buf, mode
	s.state, s.serial, s.pieces = queued, 0, 0
	switch {
	case p == nil:
		s.abandon(errOtherJob)
	case p.lost != nil:
		s.abandon(p.lost)
	case !p.backlog.Empty() || !s.announce():
		s.enqueue(&p.backlog, s)
		p.markBusy()
	}
	return &s.Request
}

// announce sends the packet of a send that no other is ahead of. It reports false if that has to wait.
func (s *send) announce() bool {
	m, p := s.m, s.peer
	id := p.idFor(s.envelope.Context)
	if id == 0 {
		return false
	}
	s.serial = m.serial + 1
	k := s.choose()
	if !p.emitMessage(k, id, &s.envelope, s.buf) {
		s.conceal()
		s.serial = 0
		return false
	}
	s.dequeue()
	if k == kindEager {
		s.state = sent
		s.Finish()
	} else {
		s.state = announced
		m.awaiting.put(s.serial, &s.inAwaiting, s)
	}
	return true
}

// choose picks the protocol, and exposes the data if that needs it.
func (s *send) choose() kind {
	eager := s.peer.mayGoEagerly(s.buf.Size())
	data, contiguous := s.buf.Bytes()
	switch m := s.m; {
	case eager && s.mode != p2p.Synchronous:
		return kindEager
	case eager:
		return kindSynchronous
	case !contiguous:
		return kindScattered
	case m.getter != nil && len(data) > 0 && m.getter.Expose(s.serial, data) == nil:
		s.exposed = true
		return kindExposed
	}
	return kindContiguous
}

func (s *send) conceal() {
	if s.exposed {
		s.exposed = false
		s.m.getter.Conceal(s.serial)
	}
}

// delivered notes that the buffer will not be read again.
func (s *send) delivered() {
	s.conceal()
	s.dequeue()
	s.state = sent
	if !s.cancelling {
		s.m.awaiting.remove(s.serial)
		s.Finish()
	}
}

func (s *send) abandon(cause error) {
	s.Status.SetErr(cause)
	s.cancelling = false
	s.delivered()
}

// Cancel withdraws a send that has not matched. No fabric can call a message back, so the receiver is asked.
func (s *send) Cancel() error {
	s.withdraw(nil)
	return nil
}

// withdraw is Cancel, but given a cause a send that is withdrawn fails with it.
func (s *send) withdraw(cause error) {
	if s.cancelling || s.Status.Cancelled || s.Status.Err() != nil || s.peer.lost != nil || s.state == streaming {
		return
	}
	s.cancelCause = cause
	if s.state == queued {
		s.cancelAnswered(true)
		return
	}
	s.Reopen()
	s.cancelling = true
	s.m.awaiting.put(s.serial, &s.inAwaiting, s)
	s.peer.sendControl(header{Envelope: s.envelope, serial: s.serial, kind: kindCancel}, nil)
}

// answerCancel answers a kindCancel. A message that has not matched has left the fabric before it.
func (m *Messenger) answerCancel(p *peer, ask *header) {
	a := m.allUnexpected.get(messageID{p, ask.serial})
	if a != nil {
		m.discard(a)
	}
	p.sendControl(header{Envelope: p2p.Envelope{Tag: raw.Bit[int32](a != nil)}, serial: ask.serial, kind: kindCancelAck}, nil)
}

func (s *send) cancelAnswered(cancelled bool) {
	s.cancelling = false
	if cancelled {
		s.Status.Cancelled = s.cancelCause == nil
		s.abandon(s.cancelCause)
	} else if s.state == sent {
		s.delivered()
	}
}

func (s *send) Recycle() {
	s.buf.Base = nil
	s.m.sends.Put(s)
}

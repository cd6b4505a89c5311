package match

import (
	"encoding/binary"
	"unsafe"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/fastpath"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/p2p/list"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/request"
	"github.com/muster-mpi/muster/internal/transport"
)

type sendState uint8

const (
	queued    sendState = iota // in the peer's backlog
	announced                  // waiting for the receiver's answer
	streaming                  // in the peer's streams
	sent
)

type send struct {
	request.Request
	m        *Messenger
	peer     *peer
	envelope p2p.Envelope
	buf      datatype.Buffer // also keeps the memory on the heap, and alive while the peer copies from it
	mode     p2p.Mode

	state   sendState
	id      requestID
	serial  uint64
	inQueue list.Node[send]
	inGroup list.Node[send] // has an owner while it is in sendsByContext

	cancelling  bool  // a kindCancel has not been answered yet
	cancelCause error // how a successful cancellation is reported, if not as a cancelled status

	receiver  requestID
	remaining int
	optional  bool // see stream.go
	cursor    datatype.Cursor
	split     split

	registration transport.Registration // while the receiver may read the buffer
}

// TrySend sends a small standard message without a request, or reports false and does nothing.
func (m *Messenger) TrySend(to *proc.Peer, envelope p2p.Envelope, buf datatype.Buffer) bool {
	p := m.peers[to.Index]
	data, contiguous := buf.Bytes()
	if p == nil || p.fast.Slow&fastpath.SlowSend != 0 || !contiguous && buf.Size() > len(m.packed) {
		p = m.peer(to)
		return p.backlog.Empty() && p.reachable() && p.sendEagerly(envelope, buf)
	}
	if !contiguous {
		data = m.packed[:buf.Size()]
		buf.Pack(data)
	}
	if len(data) > m.fast.EagerLimit || fastpath.Cost(len(data)) > p.fast.Credit {
		return false
	}
	sent, due := p.fast.Send(transport.Header(envelope), data)
	if due {
		m.Settle(p.fast)
	}
	return sent
}

func (p *peer) sendEagerly(envelope p2p.Envelope, buf datatype.Buffer) bool {
	size := buf.Size()
	if !p.mayGoEagerly(size) {
		return false
	}
	space, ok := p.link.Reserve(size)
	if !ok {
		return false
	}
	pack(space, buf)
	p.commitMessage(kindEager, envelope, fastpath.Cost(size))
	return true
}

func pack(space []byte, buf datatype.Buffer) {
	if data, ok := buf.Bytes(); ok {
		copy(space, data)
	} else {
		buf.Pack(space)
	}
}

func (p *peer) commitMessage(kind transport.Kind, envelope p2p.Envelope, cost int) {
	p.link.Commit(kind, transport.Header(envelope))
	p.fast.Credit -= cost
	p.fast.Sent++
}

// Send starts a send.
func (m *Messenger) Send(to *proc.Peer, envelope p2p.Envelope, buf datatype.Buffer, mode p2p.Mode) *request.Request {
	s, _ := m.sends.Get().(*send)
	if s == nil {
		s = m.allocateSend()
	}
	p := m.peer(to)
	// Most messages go at once, and the request costs least if it says so beforehand.
	s.peer, s.envelope.Context, s.state, s.serial = p, envelope.Context, sent, p.fast.Sent+1
	data, contiguous := buf.Bytes()
	s.BeginBare(len(data))
	if mode == p2p.Standard && contiguous && p.fast.Slow&fastpath.SlowSend == 0 &&
		len(data) <= m.fast.EagerLimit && fastpath.Cost(len(data)) <= p.fast.Credit {
		sent, due := p.fast.Send(transport.Header(envelope), data)
		if due {
			m.Settle(p.fast)
		}
		if sent {
			return &s.Request
		}
	}
	s.start(envelope, buf, mode)
	return &s.Request
}

//go:noinline
func (m *Messenger) allocateSend() *send {
	s := &send{m: m}
	s.Init(m.engine, s)
	m.sends.Adopt(&s.Request)
	return s
}

// start begins any other send than a small contiguous one to a ring.
func (s *send) start(envelope p2p.Envelope, buf datatype.Buffer, mode p2p.Mode) {
	p := s.peer
	s.envelope = envelope
	s.Status.SetBytes(buf.Size())
	if mode == p2p.Standard && s.m.TrySend(p.process, envelope, buf) {
		return
	}
	s.Reopen()
	s.buf, s.mode, s.state = buf, mode, queued
	s.m.sendsByContext.add(wholeContext(envelope.Context), &s.inGroup, s)
	if !p.reachable() {
		s.abandon(p.lost)
	} else if !p.backlog.Empty() || !s.announce() {
		p.backlog.Push(&s.inQueue, s)
		p.fast.Slow |= fastpath.Backlog
		p.markBusy()
	}
}

// announce sends the first frame of a send that no other is ahead of. It reports false if the link is full.
func (s *send) announce() bool {
	p, size := s.peer, s.buf.Size()
	switch {
	case s.mode != p2p.Synchronous && p.sendEagerly(s.envelope, s.buf):
	case !p.mayGoEagerly(size):
		space, ok := p.link.Reserve(int(unsafe.Sizeof(rts{})))
		if !ok {
			return false
		}
		o := rts{id: s.assignID(), size: uint64(size), region: s.region()}
		o.fansOut = p.fansOut()
		if p.fabric != nil {
			s.offerRead(&o)
		}
		copy(space, encode(&o))
		p.commitMessage(kindRTS, s.envelope, 0)
	case s.mode == p2p.Synchronous:
		space, ok := p.link.Reserve(requestIDSize + size)
		if !ok {
			return false
		}
		binary.NativeEndian.PutUint64(space, s.assignID())
		pack(space[requestIDSize:], s.buf)
		p.commitMessage(kindSynchronous, s.envelope, fastpath.Cost(size))
	default:
		return false
	}
	if p.backlog.First() == s {
		p.backlog.Remove(&s.inQueue)
	}
	s.state, s.serial = announced, p.fast.Sent
	if s.id == 0 {
		s.delivered()
	}
	return true
}

func (s *send) assignID() requestID {
	if s.id == 0 {
		s.id = s.m.sendIDs.assign(s)
		s.peer.sendIDs++
	}
	return s.id
}

func (s *send) releaseID() {
	if s.id != 0 {
		s.m.sendIDs.release(&s.id)
		s.peer.sendIDs--
	}
}

// delivered notes that the buffer will not be read again. The request id must outlive any answer still on its way.
func (s *send) delivered() {
	s.stopHelping()
	if s.registration != nil {
		s.registration.Close()
		s.registration = nil
	}
	s.state = sent
	if s.inGroup.Owner != nil {
		s.m.sendsByContext.remove(wholeContext(s.envelope.Context), &s.inGroup)
		s.inGroup.Owner = nil
	}
	if !s.cancelling {
		s.releaseID()
		s.Finish()
	}
}

// abandon ends a send that is in no queue.
func (s *send) abandon(cause error) {
	s.Status.SetErr(cause)
	s.cancelling = false
	s.delivered()
}

func (s *send) Recycle() {
	s.buf.Base = nil
	s.m.sends.Put(&s.Request)
}

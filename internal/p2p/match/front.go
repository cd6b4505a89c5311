package match

import (
	"github.com/muster-mpi/muster/internal/fastpath"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/request"
)

// The C library's front sends and receives on the state of package fastpath. These methods carry on where it stops.

// Sent returns the request of an eager message that has left, which can still be cancelled.
func (m *Messenger) Sent(link *fastpath.Link, serial uint64) *request.Request {
	s, _ := m.sends.Get().(*send)
	if s == nil {
		s = m.allocateSend()
	}
	s.peer, s.envelope, s.state, s.serial = m.peers[link.Index], p2p.Envelope{}, sent, serial
	s.BeginBare(0)
	return &s.Request
}

// DeliverNext matches the message at the head of a link's ring, which a probe has reported, ahead of all others.
func (m *Messenger) DeliverNext(link *fastpath.Link) {
	c := link.In.Peek()
	m.Deliver(m.peers[link.Index].process, c.Kind, c.Header, link.In.Take(c))
	m.freeCells(link)
}

package match

import (
	"github.com/muster-mpi/muster/internal/transport"
)

// Cancel withdraws a receive that has not matched.
func (r *receive) Cancel() error {
	if r.isPosted {
		r.Status.Cancelled = true
		r.withdraw(nil)
	}
	return nil
}

func (r *receive) withdraw(cause error) {
	r.m.posted.remove(r)
	r.Fail(cause)
}

// Cancel withdraws a send that has not matched. Once the message has left, only the receiver can tell, so it is
// asked; its background progress answers. Matching and cancelling both happen under its lock, so exactly one wins.
func (s *send) Cancel() error {
	switch {
	case s.cancelling || s.Status.Cancelled || s.Status.Err() != nil || s.peer.lost != nil || s.state == streaming:
	case s.state == queued:
		s.peer.backlog.Remove(&s.inQueue)
		s.withdrawal = nil
		s.judged(true)
	default:
		s.Reopen()
		s.askToCancel(nil)
	}
	return nil
}

func (s *send) askToCancel(withdrawal error) {
	s.cancelling, s.withdrawal = true, withdrawal
	ask := cancelRequest{s.issueTicket(), s.serial}
	s.peer.tell(kindCancel, transport.Header{}, encode(&ask))
}

func (m *Messenger) judgeCancel(p *peer, ask cancelRequest) {
	a := m.unexpected.findByID(messageID{p, ask.serial})
	if a != nil {
		m.discard(a)
	}
	p.tell(kindVerdict, transport.Header{Context: ask.ticket, Tag: asTag(a != nil)}, nil)
}

func (m *Messenger) discard(a *arrival) {
	m.unexpected.remove(a)
	if a.eager {
		a.peer.refund(len(a.data))
	}
	m.recycleArrival(a)
}

func (s *send) judged(cancelled bool) {
	s.cancelling = false
	if cancelled {
		s.Status.Cancelled = s.withdrawal == nil
		s.abandon(s.withdrawal)
	} else if s.state == sent {
		s.delivered()
	}
}

package match

import (
	"github.com/muster-mpi/muster/internal/transport"
)

// Cancel withdraws a receive that has not matched.
func (r *receive) Cancel() error {
	if r.isPosted {
		r.withdraw(nil)
	}
	return nil
}

// withdraw ends a posted receive with cause, or for nil as cancelled. One that is offloaded may yet be matched.
func (r *receive) withdraw(cause error) {
	if r.network == nil {
		r.m.posted.remove(r)
		r.endUnmatched(cause)
		return
	}
	r.m.offloaded.remove(r)
	r.withdrawal = cause
	r.network.Cancel()
}

func (r *receive) endUnmatched(cause error) {
	r.Status.Cancelled = cause == nil
	r.Fail(cause)
}

// Cancel withdraws a send that has not matched. Once the message has left, only the receiver can tell, so it is
// asked; its background progress answers. Matching and cancelling both happen under its lock, so exactly one wins.
func (s *send) Cancel() error {
	switch {
	case s.cancelling || s.Status.Cancelled || s.Status.Err() != nil || s.peer.lost != nil || s.state == streaming:
	case s.state == queued:
		s.peer.backlog.Remove(&s.inQueue)
		s.cancelCause = nil
		s.cancelAnswered(true)
	default:
		s.Reopen()
		s.askToCancel(nil)
	}
	return nil
}

func (s *send) askToCancel(cancelCause error) {
	s.cancelling, s.cancelCause = true, cancelCause
	ask := cancelRequest{s.assignID(), s.serial}
	s.peer.sendControl(kindCancel, transport.Header{}, encode(&ask))
}

func (m *Messenger) answerCancel(p *peer, ask cancelRequest) {
	a := m.unexpected.findByID(messageID{p, ask.serial})
	if a != nil {
		m.discard(a)
	}
	p.sendControl(kindCancelAck, transport.Header{Context: ask.id, Tag: asTag(a != nil)}, nil)
}

func (m *Messenger) discard(a *unexpectedMessage) {
	m.unexpected.remove(a)
	if a.eager {
		a.peer.returnCredit(len(a.data))
	}
	m.recycleMessage(a)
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

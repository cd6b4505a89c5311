package match

import (
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/request"
)

// Revoke fails with cause what has not been matched in the contexts that selected picks.
func (m *Messenger) Revoke(cause error, selected func(context uint64) bool) {
	m.Withdraw(cause, func(context uint64, _ *request.Request) bool { return selected(context) })
	m.revokeSends(cause, selected)
	for r := range m.claimed.All {
		if selected(r.key.context) {
			m.RecvClaimed(&r.Request, datatype.Buffer{})
			r.Drop()
		}
	}
	// A sender that waits for an answer takes its message back itself, and so learns that it was not received.
	for a := range m.unexpected.order.All {
		if selected(a.envelope.Context) && (a.rts.id == 0 || a.peer.lost != nil) {
			m.discard(a)
		}
	}
}

func (m *Messenger) revokeSends(cause error, selected func(context uint64) bool) {
	for _, p := range m.busy {
		for s := range p.backlog.All {
			if selected(s.envelope.Context) {
				p.backlog.Remove(&s.inQueue)
				s.abandon(cause)
			}
		}
	}
	for s := range m.sendIDs.all {
		if s.state == announced && !s.cancelling && selected(s.envelope.Context) {
			s.askToCancel(cause)
		}
	}
}

package match

import (
	"slices"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/request"
)

// Revoke fails with cause what has not been matched in some contexts. It looks at no other message or receive.
func (m *Messenger) Revoke(cause error, contexts []uint64) {
	m.revoked.Add(contexts)
	for _, context := range contexts {
		m.Withdraw(cause, []uint64{context}, func(*request.Request) bool { return true })
		m.revokeSends(cause, context)
		claimed := m.claimedByContext.lookup(wholeContext(context))
		for r := range claimed.All {
			r.discardClaimed()
		}
		unexpected := m.unexpected.search(wholeContext(context))
		for a := range unexpected.All {
			m.discardUnlessAwaited(a)
		}
	}
}

// discardUnlessAwaited leaves a message whose sender waits for an answer. That takes it back itself, and so learns that
// it was not received.
func (m *Messenger) discardUnlessAwaited(a *unexpectedMessage) {
	if a.rts.id == 0 || a.peer.lost != nil {
		m.discard(a)
	}
}

func (r *receive) discardClaimed() {
	r.m.RecvClaimed(&r.Request, datatype.Buffer{})
	r.Drop()
}

func (m *Messenger) revokeSends(cause error, context uint64) {
	unfinished := m.sendsByContext.lookup(wholeContext(context))
	for _, s := range slices.Collect(unfinished.All) {
		switch {
		case s.state == queued:
			s.peer.backlog.Remove(&s.inQueue)
			s.abandon(cause)
		case s.state == announced && !s.cancelling:
			s.askToCancel(cause)
		}
	}
}

// Withdraw fails the receives and probes that still wait for a message in some contexts, and that selected picks.
func (m *Messenger) Withdraw(cause error, contexts []uint64, selected func(*request.Request) bool) {
	withdraw := func(r *receive) bool {
		if selected(&r.Request) {
			r.withdraw(cause)
		}
		return true
	}
	for _, queue := range []*postedQueue{&m.offloaded, &m.posted} {
		if contexts == nil {
			queue.order.All(withdraw)
		}
		for _, context := range contexts {
			posted := queue.inContext(context)
			posted.All(withdraw)
		}
	}
	for w := range m.probers.All { // There is one for each goroutine that is blocked in a probe.
		if (contexts == nil || slices.Contains(contexts, w.key.context)) && selected(&w.Request) {
			w.release(&m.probers, cause)
		}
	}
}

package match

import (
	"github.com/muster-mpi/muster/internal/fastpath"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/request"
	"github.com/muster-mpi/muster/internal/transport"
)

// Drain returns a request that finishes when no send, matched receive or frame is in flight. Given a cause, it
// fails with it the sends that turn out to have no receive, instead of waiting for one, and discards the messages
// that were claimed and never received.
func (m *Messenger) Drain(cause error) *request.Request {
	for r := m.claimed.First(); r != nil && cause != nil; r = m.claimed.First() {
		r.discardClaimed()
	}
	w := m.newWatcher()
	w.cause = cause
	m.flushes.Push(&w.inList, w)
	m.fast.Work |= fastpath.WorkMatcher
	return &w.Request
}

func (m *Messenger) finishFlushes() bool {
	if m.flushes.Empty() || len(m.busy) > 0 {
		return false
	}
	if m.sendIDs.inUse() == 0 && m.receiveIDs.inUse() == 0 {
		if !m.acknowledged() {
			return false
		}
		for w := range m.flushes.All {
			w.release(&m.flushes, nil)
		}
		return true
	}
	// Every message has been announced by now, so each has met its receive if it has one.
	worked := false
	for w := range m.flushes.All {
		if w.cause != nil {
			m.withdrawSends(w.cause)
			w.cause, worked = nil, true
		}
	}
	return worked
}

func (m *Messenger) withdrawSends(cause error) {
	for s := range m.sendIDs.all {
		if !s.cancelling {
			s.askToCancel(cause)
		}
	}
}

// Lose fails everything that depends on a peer that is gone. What it has sent whole can still be received.
// An operation that is pinned by a copy fails when that is over.
func (m *Messenger) Lose(process *proc.Peer, cause error) {
	p := m.peer(process)
	if p.lost != nil {
		return
	}
	if link, ok := p.link.(transport.Closable); ok {
		link.Close()
	}
	m.Abandon(process, m.handlers.MarkLost(m.table, process, cause))
}

// Abandon is the end of Lose, for a caller that has told the handlers itself.
func (m *Messenger) Abandon(process *proc.Peer, cause error) {
	p := m.peer(process)
	backlog := p.backlog
	*p = peer{fast: p.fast, m: m, process: process, lost: cause, isBusy: p.isBusy}
	p.fast.Slow |= fastpath.Lost
	m.anyLost = true
	m.fast.Slow |= fastpath.AnyLost
	for s := range backlog.All {
		s.abandon(cause)
	}
	for s := range m.sendIDs.all {
		if s.peer == p && !s.split.pinned {
			s.abandon(cause)
		}
	}
	for r := range m.receiveIDs.all {
		if r.peer == p && !r.split.pinned {
			r.Status.SetErr(cause)
			r.finishTransfer()
		}
	}
	for _, queue := range []*postedQueue{&m.offloaded, &m.posted} {
		for r := range queue.order.All {
			if r.from == process {
				r.withdraw(cause)
			}
		}
	}
	for w := range m.probers.All {
		if w.from == process {
			w.release(&m.probers, cause)
		}
	}
	for a := range m.unexpected.order.All {
		if a.peer == p && m.revoked.Has(a.envelope.Context) {
			m.discard(a)
		}
	}
}

// Forget has nothing to do: matching keeps no state for a context.
func (*Messenger) Forget(uint64) {}

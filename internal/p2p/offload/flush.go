package offload

import (
	"slices"
	"time"

	"github.com/muster-mpi/muster/internal/request"
)

// A fabric may still hold packets when the process exits, and does not say when a peer has exited. So a Flush
// without a cause ends by taking leave of the peers that the rank is in touch with. Their answer shows that they have
// everything, and they know not to wait for this rank in turn.
type touch uint8

const (
	apart touch = iota
	inTouch
	leaving  // we wait for its answer
	departed // it has taken leave, and may have exited
)

// linger bounds the wait for an answer that was lost in a peer's exit.
const linger = 5 * time.Second

// heard notes something that the peer sent unasked. A message may be received long after the peer has left.
func (p *peer) heard(serial uint64) {
	if serial > p.leftAt && p.touch != leaving {
		p.touch = inTouch
	}
}

// Flush returns a request that finishes when no send or matched receive is in flight. Given a cause, it fails with
// it the sends that turn out to have no receive, and discards the messages that were claimed and never received.
func (m *Messenger) Flush(cause error) *request.Request {
	if cause != nil {
		m.discardClaimed(func(uint64) bool { return true })
	}
	w := m.newWatcher()
	w.cause = cause
	w.enter(&m.flushes, w)
	return &w.Request
}

func (m *Messenger) advanceFlushes() bool {
	if slices.ContainsFunc(m.busy, func(p *peer) bool { return !p.backlog.Empty() }) {
		return false
	}
	worked := false
	for w := range m.flushes.All {
		if w.cause != nil {
			m.withdrawSends(w)
		}
		if m.awaiting.order.Empty() && m.fetching == 0 && m.settled(w) {
			w.release(nil)
			worked = true
		}
	}
	return worked
}

// withdrawSends asks once about each send. Every message has left by now, so each meets its receive if it has one.
func (m *Messenger) withdrawSends(w *watcher) {
	if !w.asked {
		w.asked = true
		for s := range m.awaiting.order.All {
			s.withdraw(w.cause)
		}
	}
}

func (m *Messenger) settled(w *watcher) bool {
	if w.deadline.IsZero() {
		w.deadline = time.Now().Add(linger)
	}
	settle, all := (*peer).takeLeave, true
	if w.cause != nil {
		settle = (*peer).confirm
	}
	for _, p := range m.peers {
		if p != nil && !p.broken && !settle(p) {
			all = false
		}
	}
	return all || time.Now().After(w.deadline)
}

// confirm reports whether our messages have met the peer's receives, which it may be about to withdraw.
func (p *peer) confirm() bool {
	if p.touch == departed {
		return true
	}
	if p.asked < p.lastSent {
		p.asked = p.lastSent
		p.tell(header{serial: p.asked, kind: kindConfirm}, nil)
	}
	return p.confirmed == p.asked
}

// takeLeave reports whether the process may exit, as far as this peer is concerned.
func (p *peer) takeLeave() bool {
	if p.process == p.m.table.Self {
		return true
	}
	if p.touch == inTouch {
		p.touch = leaving
		p.tell(header{serial: p.m.serial, kind: kindBye}, nil)
	}
	return (p.touch == departed || p.touch == apart && p.inFlight == 0) &&
		!slices.ContainsFunc(p.notes, func(n note) bool { return n.header.kind == kindByeBye })
}

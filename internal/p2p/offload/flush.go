package offload

import (
	"slices"
	"time"

	"github.com/muster-mpi/muster/internal/request"
)

// A fabric may still hold packets when the process exits, and does not say when a peer has exited. So a Drain
// without a cause ends with a kindClose to each peer that the rank has talked to. Their answers show that they have
// everything, and they know not to wait for this rank in turn.
type closeState uint8

const (
	unconnected closeState = iota
	connected
	closing      // we wait for its kindCloseAck
	closedByPeer // it has sent kindClose, and may have exited
)

// closeTimeout bounds the wait for an answer that was lost in a peer's exit.
const closeTimeout = 5 * time.Second

// noteReceived notes something that the peer sent unasked. A message may be received long after the peer has left.
func (p *peer) noteReceived(serial uint64) {
	if serial > p.closedAt && p.closeState != closing {
		p.closeState = connected
	}
}

// Drain returns a request that finishes when no send or matched receive is in flight. Given a cause, it fails with
// it the sends that turn out to have no receive, and discards the messages that were claimed and never received.
func (m *Messenger) Drain(cause error) *request.Request {
	if cause != nil {
		m.discardClaimed(func(uint64) bool { return true })
	}
	w := m.newWatcher()
	w.cause = cause
	w.enqueue(&m.flushes, w)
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
		if m.awaiting.order.Empty() && m.fetching == 0 && m.acknowledged(w) {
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

func (m *Messenger) acknowledged(w *watcher) bool {
	if w.deadline.IsZero() {
		w.deadline = time.Now().Add(closeTimeout)
	}
	step, all := (*peer).closeHandshake, true
	if w.cause != nil {
		step = (*peer).confirm
	}
	for _, p := range m.peers {
		if p != nil && !p.broken && !step(p) {
			all = false
		}
	}
	return all || time.Now().After(w.deadline)
}

// confirm reports whether our messages have met the peer's receives, which it may be about to withdraw.
func (p *peer) confirm() bool {
	if p.closeState == closedByPeer {
		return true
	}
	if p.asked < p.lastSent {
		p.asked = p.lastSent
		p.sendControl(header{serial: p.asked, kind: kindConfirm}, nil)
	}
	return p.confirmed == p.asked
}

// closeHandshake reports whether the process may exit, as far as this peer is concerned.
func (p *peer) closeHandshake() bool {
	if p.process == p.m.table.Self {
		return true
	}
	if p.closeState == connected {
		p.closeState = closing
		p.sendControl(header{serial: p.m.serial, kind: kindClose}, nil)
	}
	return (p.closeState == closedByPeer || p.closeState == unconnected && p.inFlight == 0) &&
		!slices.ContainsFunc(p.controls, func(n queuedControl) bool { return n.header.kind == kindCloseAck })
}

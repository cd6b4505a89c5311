package offload

import (
	"slices"
	"time"

	"github.com/muster-mpi/muster/internal/request"
)

// A fabric may still hold packets when the process exits, and does not say when a peer has exited. So a Drain
// without a cause ends with a kindClose to each peer that the rank has talked to. Their answers show that they have
// everything, and they know not to wait for this rank in turn.
type drain struct {
	final    bool
	deadline time.Time
}

// closeTimeout bounds the wait for an answer that was lost in a peer's exit.
const closeTimeout = 5 * time.Second

type closeState uint8

const (
	unconnected closeState = iota
	connected
	closing      // we wait for its kindCloseAck
	closedByPeer // it has sent kindClose, and may have exited
)

// A handshake is a link's part in a Drain.
type handshake struct {
	state            closeState
	epoch, closedAt  uint16 // how often we have sent kindClose, and the peer has
	asked, confirmed uint64 // the serial numbers of the last message that we have asked about, and that it has confirmed
}

// noteSent notes something that the peer must have before we exit. Only a message shows that the peer is still there.
func (h *handshake) noteSent(isMessage bool) {
	if isMessage || h.state != closedByPeer {
		h.state = connected
	}
}

// noteReceived notes something that the peer sent unasked. A message may be received long after the peer has left.
func (h *handshake) noteReceived(packet *header) {
	if int16(packet.epoch-h.closedAt) >= 0 && h.state != closing {
		h.state = connected
	}
}

// Drain returns a request that finishes when no send or matched receive is in flight, and Acknowledged is true.
func (m *Messenger) Drain(cause error) *request.Request {
	m.drain = drain{final: cause == nil}
	return m.Messenger.Drain(cause)
}

// Acknowledged takes the next step with every peer, and reports whether the Drain may end.
func (m *Messenger) Acknowledged() bool {
	if slices.ContainsFunc(m.busy, func(l *link) bool { return l.frame != nil && headerOf(l.frame).isMessage() }) {
		return false
	}
	if m.deadline.IsZero() {
		m.deadline = time.Now().Add(closeTimeout)
	}
	step, all := (*link).confirm, true
	if m.final {
		step = (*link).close
	}
	for _, l := range m.links {
		if l != nil && !l.broken && (l.frame != nil || !step(l)) {
			all = false
		}
	}
	return all || time.Now().After(m.deadline)
}

// confirm reports whether our messages have met the peer's receives, which it may be about to withdraw.
func (l *link) confirm() bool {
	if l.state != closedByPeer && l.asked < l.serial {
		l.asked = l.serial
		l.sendControl(header{serial: l.asked, kind: kindConfirm})
	}
	return l.state == closedByPeer || l.confirmed == l.asked
}

// close reports whether the process may exit, as far as this peer is concerned.
func (l *link) close() bool {
	if l.process == l.m.table.Self {
		return true
	}
	if l.state == connected {
		l.state = closing
		l.epoch++
		l.sendControl(header{kind: kindClose})
	}
	return (l.state == closedByPeer || l.state == unconnected && l.inFlight == 0) && len(l.controls) == 0
}

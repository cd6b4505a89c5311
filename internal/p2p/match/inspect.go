package match

import (
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/proc"
)

// Traffic yields the counts of each peer that the rank has talked to and not lost. They leave out the pieces of
// streams, which Moving covers at the receiver.
func (m *Messenger) Traffic(yield func(*proc.Peer, p2p.Traffic) bool) {
	for _, p := range m.peers {
		if p == nil || p.lost != nil {
			continue
		}
		if !yield(p.process, p2p.Traffic{Sent: p.fast.Sent + p.fast.ControlsSent, Heard: p.fast.Received + p.controlsReceived}) {
			return
		}
	}
}

// Moving reports whether there is work that goes on without another call by any rank.
func (m *Messenger) Moving() bool {
	settling := !m.flushes.Empty() && m.sendIDs.inUse() == 0
	return len(m.busy) > 0 || m.receiveIDs.inUse() > 0 || settling || m.fabric != nil && m.fabric.Moving()
}

// Unmatched yields the receives and probes that wait for a message, and the sends that wait for a receive.
func (m *Messenger) Unmatched(yield func(p2p.Pending) bool) {
	for r := range m.posted.order.All {
		if !yield(p2p.Pending{Envelope: r.key.envelope(), Peer: r.from, Request: &r.Request}) {
			return
		}
	}
	for w := range m.probers.All {
		if !yield(p2p.Pending{Envelope: w.key.envelope(), Peer: w.from, Request: &w.Request}) {
			return
		}
	}
	for s := range m.sendIDs.all {
		if !yield(p2p.Pending{Envelope: s.envelope, Peer: s.peer.process, Sending: true, Request: &s.Request}) {
			return
		}
	}
}

// Queued yields the messages that wait for a receive, oldest first.
func (m *Messenger) Queued(yield func(p2p.Pending) bool) {
	for a := range m.unexpected.order.All {
		if !yield(p2p.Pending{Envelope: a.envelope, Peer: a.peer.process}) {
			return
		}
	}
}

func (k key) envelope() p2p.Envelope {
	return p2p.Envelope{Context: k.context, Source: k.source, Tag: k.tag}
}

package offload

import (
	"time"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/request"
)

// Withdraw fails the receives and probes that still wait for a message, and that selected picks. The receives that
// the fabric has fail in a later poll.
func (m *Messenger) Withdraw(cause error, contexts []uint64, selected func(*request.Request) bool) {
	var named p2p.ContextSet
	named.Add(contexts)
	m.withdrawWaiting(cause, func(_ *proc.Peer, context uint64, r *request.Request) bool {
		return (contexts == nil || named.Has(context)) && selected(r)
	})
}

func (m *Messenger) withdrawWaiting(cause error, selected func(from *proc.Peer, context uint64, r *request.Request) bool) {
	for i := range m.all {
		if r := m.all[i].receive; m.all[i].role == posted && selected(r.from, r.envelope.Context, &r.Request) {
			r.withdraw(cause)
		}
	}
	for r := range m.held.All {
		if selected(r.from, r.envelope.Context, &r.Request) {
			r.withdraw(cause)
		}
	}
	for w := range m.probers.All {
		if selected(w.from, w.envelope.Context, &w.Request) {
			w.release(cause)
		}
	}
}

// Revoke fails with cause what has not been matched in these contexts and those of earlier calls.
func (m *Messenger) Revoke(cause error, contexts []uint64) {
	m.revoked.Add(contexts)
	selected := m.revoked.Has
	m.withdrawWaiting(cause, func(_ *proc.Peer, context uint64, _ *request.Request) bool { return selected(context) })
	m.discardClaimed(selected)
	m.revokeSends(cause, selected)
	// A sender that waits for an answer takes its message back itself, and so learns that it was not received.
	for a := range m.allUnexpected.order.All {
		if selected(a.header.Context) && (a.header.kind == kindEager || a.peer.lost != nil) {
			m.discard(a)
		}
	}
}

func (m *Messenger) revokeSends(cause error, selected func(context uint64) bool) {
	for _, p := range m.busy {
		for s := range p.backlog.All {
			if selected(s.envelope.Context) {
				s.withdraw(cause)
			}
		}
	}
	for s := range m.awaiting.order.All {
		if selected(s.envelope.Context) {
			s.withdraw(cause)
		}
	}
}

// markBroken takes an error of the fabric that concerns the peer. If that has died, the launcher gets time to say so.
func (p *peer) markBroken(err error) {
	if p.broken {
		return
	}
	p.broken = true
	m := p.m
	time.AfterFunc(m.config.DeathGrace, func() {
		m.engine.Lock()
		defer m.engine.Unlock()
		if m.engine.Failure() == nil {
			m.Lose(p.process, errclass.New(errclass.ProcAborted, "the fabric cannot reach rank %d: %w", p.process.Rank, err))
			m.engine.Wake()
		}
	})
}

// Lose fails everything that depends on a peer that is gone. What it has sent whole can still be received, so the
// receives that name it only fail once its messages have left the fabric.
func (m *Messenger) Lose(process *proc.Peer, cause error) {
	p := m.peer(process)
	if p == nil || p.lost != nil {
		return
	}
	cause = m.handlers.MarkLost(m.table, process, cause)
	p.broken, p.lost, p.controls = true, cause, nil
	if process == m.table.Self {
		m.engine.Fail(cause)
		return
	}
	p.orphanPieces()
	for s := range p.backlog.All {
		s.abandon(cause)
	}
	for s := range m.awaiting.order.All {
		if s.peer == p {
			s.abandon(cause)
		}
	}
	for r := range p.failedFetches.All {
		r.stopFetching(cause)
	}
	for r := range m.fetches.All {
		if r.peer == p {
			r.stopFetching(cause)
		}
	}
	m.draining++
	m.peerAt(m.table.Self.Rank).sendControl(header{Envelope: p2p.Envelope{Source: int32(process.Rank)}, kind: kindDrained}, nil)
}

// orphanPieces parts the pieces in the fabric from their requests.
func (p *peer) orphanPieces() {
	m := p.m
	for i := range m.all {
		s := &m.all[i]
		if s.piece == nil || s.peer != p {
			continue
		}
		if r := s.receive; r != nil {
			if r.rts.kind != kindExposed {
				m.fabric.Cancel(s.op)
			}
			r.slot = nil
			r.enqueue(&p.failedFetches, r)
		}
		s.receive, s.send, s.orphaned = nil, nil, true
		m.moving--
	}
}

// drain takes a kindDrained.
func (p *peer) drain() {
	if p.lost == nil || p.drained {
		return
	}
	m := p.m
	p.drained = true
	m.draining--
	m.withdrawWaiting(p.lost, func(from *proc.Peer, _ uint64, _ *request.Request) bool { return from == p.process })
	for _, c := range m.byID {
		m.released(c, p)
	}
}

// lossOf returns why no more messages can come from a process, or nil.
func (m *Messenger) lossOf(from *proc.Peer) error {
	if from == nil {
		return nil
	}
	switch p := m.peer(from); {
	case p == nil:
		return errOtherJob
	case p.drained:
		return p.lost
	}
	return nil
}

package offload

import (
	"time"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/proc"
)

// markBroken takes an error of the fabric that concerns the peer. If that has died, the launcher gets time to say so.
func (l *link) markBroken(err error) {
	if l.broken {
		return
	}
	l.broken = true
	m := l.m
	time.AfterFunc(m.config.DeathGrace, func() {
		m.engine.Lock()
		defer m.engine.Unlock()
		if m.engine.Failure() == nil {
			m.Lose(l.process, errclass.New(errclass.ProcAborted, "the fabric cannot reach rank %d: %w", l.process.Rank, err))
			m.engine.Wake()
		}
	})
}

// Close drops what is queued.
func (l *link) Close() { l.broken, l.frame, l.controls = true, nil, nil }

// Lose tells the rank of a loss at once. What the peer has sent whole can still be received, so the operations that name
// it only fail once its messages have left the fabric.
func (m *Messenger) Lose(process *proc.Peer, cause error) {
	if m.table.IsRemote(process) {
		m.Messenger.Lose(process, cause)
		return
	}
	l := m.linkTo(process.Rank)
	if l.lost != nil {
		return
	}
	l.Close()
	l.lost = m.Handlers().MarkLost(m.table, process, cause)
	if process == m.table.Self {
		m.engine.Fail(l.lost)
		return
	}
	m.draining++
	m.engine.AddPending(1)
	m.linkTo(m.table.Self.Rank).sendControl(header{word: uint64(process.Rank), kind: kindDrained})
}

// drained takes a kindDrained.
func (m *Messenger) drained(rank uint64) {
	if rank >= uint64(len(m.links)) || m.linkTo(int(rank)).lost == nil {
		return
	}
	l := m.links[rank]
	m.draining--
	m.engine.AddPending(-1)
	m.Abandon(l.process, l.lost)
	l.failReads()
	for _, c := range m.byID {
		m.released(c, l)
	}
}

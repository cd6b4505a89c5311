package window

import (
	"testing"

	"github.com/muster-mpi/muster/internal/session"
)

func TestAccumulateLockIsTakenFromAHolderThatHasDied(t *testing.T) {
	job := session.NewLocalJob(make([]string, 2), nil, nil)
	defer job.Stop()
	p, ranks := job[0].Table, job[0].Table.World
	w := &Window{comm: session.OpenWorld(job[0]).World(), engine: job[0].Engine}
	w.near = []target{{}, {rank: 1, peer: ranks[1], direct: true}}
	w.own = &w.near[0]
	var l accumulateLock
	l.holder.Store(2)
	l.sharers[1].count.Store(1) // by another of its threads
	go p.ReportDeath(ranks[1])
	w.lockAccumulates(&l)
	if l.holder.Load() != 1 || !p.IsDead(ranks[1]) {
		t.Errorf("the guard is %d, and its holder's death is known: %v", l.holder.Load(), p.IsDead(ranks[1]))
	}
}

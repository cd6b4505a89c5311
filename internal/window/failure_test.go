package window

import (
	"testing"

	"github.com/muster-mpi/muster/internal/session"
)

func TestAccumulateLockIsTakenFromAHolderThatHasDied(t *testing.T) {
	job := session.NewLocalJob(make([]string, 2), nil, nil)
	defer job.Stop()
	p, ranks := job[0].Table, job[0].Table.World
	w := &Window{comm: session.OpenWorld(job[0]).World(), engine: job[0].Engine, targets: []target{{}, {peer: ranks[1]}}}
	w.own = &w.targets[0]
	var c controlBlock
	c.accumulateLock.Store(2)
	go p.ReportDeath(ranks[1])
	w.lockAccumulates(&c)
	if c.accumulateLock.Load() != 1 || !p.IsDead(ranks[1]) {
		t.Errorf("the guard is %d, and its holder's death is known: %v", c.accumulateLock.Load(), p.IsDead(ranks[1]))
	}
}

package window

import (
	"testing"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/progress"
)

func TestAccumulateLockIsTakenFromAHolderThatHasDied(t *testing.T) {
	ranks := proc.NewJob("job", make([]string, 2))
	p := &comm.Process{Engine: progress.New(progress.SharedProcess, 0)}
	defer p.Engine.Stop(nil)
	w := &Window{comm: comm.New(&comm.Scope{Process: p}, 0, ranks, 0), engine: p.Engine, targets: []target{{}, {peer: ranks[1]}}}
	w.own = &w.targets[0]
	var c controlBlock
	c.accumulateLock.Store(2)
	go p.ReportDeath(ranks[1])
	w.lockAccumulates(&c)
	if c.accumulateLock.Load() != 1 || !p.IsDead(ranks[1]) {
		t.Errorf("the guard is %d, and its holder's death is known: %v", c.accumulateLock.Load(), p.IsDead(ranks[1]))
	}
}

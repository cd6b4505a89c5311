package comm

import (
	"runtime"
	"sync"
	"weak"

	"github.com/muster-mpi/muster/internal/coll"
)

// runners maps each Process to its coll.Runner, both weakly. The runner lives as long as the rank's messenger, which
// holds its service handler.
var runners sync.Map

// collectiveRunner needs the lock.
func (p *Process) collectiveRunner() *coll.Runner {
	key := weak.Make(p)
	if known, ok := runners.Load(key); ok {
		return known.(weak.Pointer[coll.Runner]).Value()
	}
	runner := coll.NewRunner(p.Engine, p.Messenger, p.Heap, p.Settings)
	runners.Store(key, weak.Make(runner))
	runtime.AddCleanup(runner, runners.Delete, any(key))
	return runner
}

package session

import (
	"sync"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/pmi"
)

// A presence is what the launcher believes: whether the process may exit without failing the job.
type presence struct {
	launcher *pmi.Client // nil without one
	// resumable is set under Muster's mpirun. Other launchers take the first leave as final, and may hang up.
	resumable bool

	mu   sync.Mutex
	left bool

	scopes []*comm.Scope // of the sessions that have not closed; the engine's lock guards them
}

// tellLauncher brings the launcher's belief in line with whether a session is open.
func (r *Rank) tellLauncher() error {
	p := &r.presence
	p.mu.Lock()
	defer p.mu.Unlock()
	r.Engine.Lock()
	idle := r.open == 0
	r.Engine.Unlock()
	if p.launcher == nil || p.left == idle || p.left && !p.resumable {
		return nil
	}
	switch p.left = idle; {
	case !idle:
		return p.launcher.Resume()
	case p.resumable:
		return p.launcher.Suspend()
	}
	return p.launcher.Finalize()
}

package session

import (
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/pmi"
	"github.com/muster-mpi/muster/internal/proc"
)

// hearOfDeaths makes the rank act on the launcher's notices.
func (r *Rank) hearOfDeaths(control *pmi.Control) {
	control.OnDeath(func(rank int, how string) {
		if world := r.Table.World; rank < len(world) {
			r.lose(world[rank], errclass.New(errclass.ProcAborted, "%s", how))
		}
	})
}

// lose fails what depends on a peer that has died. It takes the lock.
func (r *Rank) lose(peer *proc.Peer, cause error) {
	r.Engine.Lock()
	defer r.Engine.Unlock()
	r.Engine.Progress() // What it sent before is not lost.
	r.messenger.Lose(peer, cause)
	r.Engine.Wake()
}

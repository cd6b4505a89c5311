package session

import (
	"time"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/pmi"
	"github.com/muster-mpi/muster/internal/proc"
)

// lastWords is how long a rank waits before it acts on a death. The news can overtake the dead rank's last frames, and
// a collective that the dead rank had finished should be able to finish here too.
const lastWords = 100 * time.Millisecond

// hearOfDeaths makes the rank act on the launcher's notices.
func (r *Rank) hearOfDeaths(control *pmi.Control) {
	control.OnDeath(func(rank int, how string) {
		if world := r.Table.World; rank < len(world) {
			r.ReportDeath(world[rank])
			time.AfterFunc(lastWords, func() { r.lose(world[rank], errclass.New(errclass.ProcAborted, "%s", how)) })
		}
	})
}

// lose fails what depends on a peer that has died. It takes the lock.
func (r *Rank) lose(peer *proc.Peer, cause error) {
	r.Engine.Lock()
	defer r.Engine.Unlock()
	r.Engine.Progress() // What it sent before is not lost.
	r.Messenger.Lose(peer, cause)
	r.Engine.Progress()
	r.Engine.Wake()
}

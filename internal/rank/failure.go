package rank

import (
	"time"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/proc"
)

// A death takes one way through a rank:
//
//  1. Somebody notices it: the launcher (PeerDied), a transport whose link breaks, or an agreement.
//  2. They call Messenger.Lose, which fails the requests that name the peer, and calls peerFailedLocked.
//  3. If the rank outlives the peer, Faults logs the death and defers a propagation.
//  4. The propagation, in the next poll, fails what depends on the peer without naming it.
//
// A revocation, from Comm.Revoke or an active message, is logged by Faults and joins that way at step 4.

// DrainDelay is how long a rank waits between the launcher's news of a death and PeerDied. The news can overtake the
// dead rank's last frames, and a collective that the dead rank had finished should be able to finish here too.
const DrainDelay = 100 * time.Millisecond

// PeerDied is step 1.
func (r *Rank) PeerDied(peer *proc.Peer, cause error) {
	r.Table.ReportDeath(peer) // Whoever holds the lock may be spinning on a word that the peer had locked.
	r.Engine.Lock()
	defer r.Engine.Unlock()
	r.Engine.Progress() // What it sent before is not lost.
	r.Messenger.Lose(peer, cause)
	r.Engine.Progress()
	r.Engine.Wake()
}

// peerFailedLocked is step 3. Any rank outlives a process of another job.
func (r *Rank) peerFailedLocked(peer *proc.Peer, cause error) error {
	remote := r.Table.IsRemote(peer)
	if remote {
		r.Routes.RemoteFailed(peer)
	}
	switch {
	case !remote && !r.Faults.Tolerant:
	case errclass.Of(cause) != errclass.ProcAborted:
		// We are out of memory or descriptors. To go on as if the peer were dead would split the job in two.
		r.Engine.Fail(cause)
	default:
		cause = r.Faults.RecordDeath(peer, cause)
	}
	return cause
}

// A propagation is step 4.
type propagation Rank

func (p *propagation) Run() {
	for _, context := range p.Faults.RecentlyRevoked() {
		if o, found := p.objects[context]; found {
			o.OnFault() // Objects listen only for deaths, so that they add nothing to the cost of other revocations.
		}
	}
	p.Faults.RelayRevocations()
	p.Collectives.AbortFaulty()
	p.Faults.DiscardRevoked()
	p.Faults.CheckWildcards()
	p.Faults.TellListeners() // windows, files, agreements, partitioned requests and constructors
}

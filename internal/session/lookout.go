package session

import (
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/proc"
)

// watchService has no handler. Its messages only open a link.
const watchService p2p.Service = 'G'

// A lookout notices the deaths of guests, of which no launcher tells a rank. Only a link can notice one. Most jobs
// end as a whole, so one link to each is enough until that breaks. The engine's lock guards it.
type lookout struct {
	rank      *Rank
	watched   map[*proc.Peer]bool
	unwatched map[string]map[*proc.Peer]bool // by job: there is an entry while a rank of the job is watched for all
}

// cover makes sure that a guest's death will be noticed. One that may die alone needs a link of its own.
func (l *lookout) cover(peer *proc.Peer, mayDieAlone bool) {
	if l.watched == nil {
		l.watched, l.unwatched = map[*proc.Peer]bool{}, map[string]map[*proc.Peer]bool{}
	}
	switch others := l.unwatched[peer.Job]; {
	case l.watched[peer]:
	case mayDieAlone:
		l.watch(peer)
	case others != nil:
		others[peer] = true
	default:
		l.unwatched[peer.Job] = map[*proc.Peer]bool{}
		l.watch(peer)
	}
}

func (l *lookout) watch(peer *proc.Peer) {
	l.watched[peer] = true
	_ = l.rank.messenger.Notify(peer, watchService, nil) // What waits for a lost peer reports it.
}

// noteLoss is the table's OnGuestLoss.
func (l *lookout) noteLoss(peer *proc.Peer, cause error) error {
	if others := l.unwatched[peer.Job]; l.rank.Table.ConnectedOutside() {
		l.rank.Engine.Defer(rollCall{l, others})
	}
	delete(l.unwatched, peer.Job)
	return l.rank.OutliveGuest(peer, cause)
}

// A rollCall finds out which of a lost guest's fellows are alive.
type rollCall struct {
	*lookout
	fellows map[*proc.Peer]bool
}

func (c rollCall) Run() {
	for peer := range c.fellows {
		c.watch(peer)
	}
}

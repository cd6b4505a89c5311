package rank

import (
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/proc"
)

// A watchChannel carries the messages by which ranks look for a deadlock among themselves. It counts them, since they
// must not pass for the program's.
type watchChannel struct {
	handler p2p.Handler
	traffic map[*proc.Peer]p2p.Traffic
}

func (w *watchChannel) count(peer *proc.Peer, sent, heard uint64) {
	if w.traffic == nil {
		w.traffic = map[*proc.Peer]p2p.Traffic{}
	}
	t := w.traffic[peer]
	w.traffic[peer] = p2p.Traffic{Sent: t.Sent + sent, Heard: t.Heard + heard}
}

func (w *watchChannel) without(peer *proc.Peer, all p2p.Traffic) p2p.Traffic {
	own := w.traffic[peer]
	return p2p.Traffic{Sent: all.Sent - own.Sent, Heard: all.Heard - own.Heard}
}

func (w *watchChannel) deliver(from *proc.Peer, payload []byte) {
	w.count(from, 0, 1)
	if w.handler != nil {
		w.handler(from, payload)
	}
}

// OnWatchMessage names the handler of what SendWatchMessage sends.
func (r *Rank) OnWatchMessage(handler p2p.Handler) {
	r.Engine.Lock()
	defer r.Engine.Unlock()
	r.watch.handler = handler
}

// MayWatchLocked reports whether the rank may send to any other of its job, and is concerned with no other job.
//
// To dial a rank that has exited would fail the program's calls. None can have while this rank has not passed the first
// barrier of its world's finalization.
func (r *Rank) MayWatchLocked() bool {
	inWorld := r.sessions.byID[r.sessions.lastWorld] != nil && r.sessions.open == len(r.sessions.byID)
	return inWorld && r.matcher != nil && r.Engine.Failure() == nil && !r.Faults.Tolerant && !r.Table.HasRemotes()
}

// SendWatchMessage does nothing unless the rank MayWatchLocked.
func (r *Rank) SendWatchMessage(to int, payload []byte) {
	r.Engine.Lock()
	defer r.Engine.Unlock()
	if peer := r.Table.World[to]; r.MayWatchLocked() && r.matcher.SendActive(peer, p2p.Watch, payload) == nil {
		r.watch.count(peer, 1, 0)
		r.Engine.Wake() // A transport may hold frames back until the next poll.
	}
}

// Linked returns the ranks of its job that this one has talked to.
func (r *Rank) Linked() map[int]bool {
	r.Engine.Lock()
	defer r.Engine.Unlock()
	linked := map[int]bool{}
	for peer, traffic := range r.matcher.Traffic {
		if !r.Table.IsRemote(peer) && traffic != (p2p.Traffic{}) {
			linked[peer.Rank] = true
		}
	}
	return linked
}

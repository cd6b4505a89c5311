package comm

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/muster-mpi/muster/internal/cid"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/group"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/raw"
)

// Processes of different jobs are connected while they share a communicator, and also after it has been freed without
// Disconnect. The sessions of each distinct connected set end together. The engine's lock guards connections.
type connections struct {
	connected bool                    // the session may be in a connected set
	freedSets map[uint64]*group.Group // those of freed communicators, by their context ids
}

// SpansJobs reports whether a rank of the communicator belongs to another job.
func (c *Comm) SpansJobs() bool { return c.ranks.All.SpansJobs() }

// finalizeTogether makes the session end together with the ranks of a communicator that has no parent.
func (c *Comm) finalizeTogether(worldless bool) *Comm {
	companion := c.everyone()
	if !c.ranks.Inter {
		companion = c.newCompanion()
	}
	c.engine.Lock()
	defer c.engine.Unlock()
	if s := c.session; c.SpansJobs() {
		s.setConnectedLocked(true)
		c.owner.Faults.GuardWildcards()
	} else if worldless {
		s.finalizers = append(s.finalizers, companion)
	}
	return c
}

func (s *Session) setConnectedLocked(connected bool) {
	s.owner.Table.CountConnections(raw.Bit[int](connected) - raw.Bit[int](s.connected))
	s.connected = connected
}

// addConnectedSet names a set by its members alone, so all of them find the same ones whatever they have freed.
func (c *Comm) addConnectedSet(sets map[uint64]*group.Group) map[uint64]*group.Group {
	if !c.SpansJobs() {
		return sets
	}
	byName := func(a, b *proc.Peer) int { return a.Name().Compare(b.Name()) }
	set := group.Of(slices.SortedFunc(slices.Values(c.ranks.All.Members), byName)...)
	if sets == nil {
		sets = map[uint64]*group.Group{}
	}
	sets[cid.Shared(set.Digest())] = set
	return sets
}

// connectedSetsLocked returns a hidden communicator for each.
func (s *Session) connectedSetsLocked() (hidden []*Comm) {
	if !s.connected {
		return nil
	}
	sets := maps.Clone(s.freedSets)
	for c := range s.held {
		sets = c.addConnectedSet(sets)
	}
	for context, set := range sets {
		hidden = append(hidden, s.newHidden(context, group.Intra(set, set.RankOf(s.owner.Table.Self))))
	}
	return hidden
}

// Disconnect is a collective Free after which the communicator no longer makes its ranks end together. It first
// waits for the communicator's messages whose requests were freed. After a death or a revocation it waits
// for no rank: the fault may have cut the constructor short at a live one, which then has nothing to disconnect.
func (c *Comm) Disconnect() error {
	const op = "Disconnect"
	if err := c.beginFree("disconnected"); err != nil {
		return c.Wrap(op, err)
	}
	c.owner.AwaitFreed(c.context + cid.PointToPoint)
	barrier := c.everyone().Barrier(op)
	if errors.Is(barrier, errclass.ProcFailed) || errors.Is(barrier, errclass.Revoked) {
		barrier = nil
	}
	s := c.session
	s.comms.Delete(c.self) // So Free keeps no connected set.
	err := c.Free()
	c.engine.Lock()
	defer c.engine.Unlock()
	// Windows and files connect too, and their groups are not known here.
	if s.connected && len(s.connectedSetsLocked()) == 0 && len(s.owner.ObjectsLocked(s.id)) == 0 {
		s.setConnectedLocked(false)
	}
	return cmp.Or(barrier, err)
}

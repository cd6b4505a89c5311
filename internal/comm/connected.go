package comm

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/request"
)

// Processes of different jobs are connected while they share a communicator, and also after it has been freed
// without Disconnect. Each distinct set of such processes is a bond, over which their sessions end together.

// A commSet holds the user's communicators of a session. It needs no lock, but for Delete.
type commSet struct {
	sync.Map
	freed map[uint64][]*proc.Peer // the bonds of those that were freed, by their context ids
}

// Delete removes a communicator that is being freed, and keeps its bond.
func (set *commSet) Delete(c *Comm) {
	if _, held := set.LoadAndDelete(c); held && c.scope.connected {
		set.freed = c.addBond(set.freed)
	}
}

func (s *Scope) spansJobs(groups ...[]*proc.Peer) bool {
	return slices.ContainsFunc(groups, func(g []*proc.Peer) bool { return slices.ContainsFunc(g, s.Process.Table.IsGuest) })
}

// addBond names a bond by its members alone, so all of them find the same ones whatever they have freed.
func (c *Comm) addBond(bonds map[uint64][]*proc.Peer) map[uint64][]*proc.Peer {
	if !c.scope.spansJobs(c.all()) {
		return bonds
	}
	members := slices.SortedFunc(slices.Values(c.all()), func(a, b *proc.Peer) int { return a.Name().Compare(b.Name()) })
	if bonds == nil {
		bonds = map[uint64][]*proc.Peer{}
	}
	bonds[sharedContext(digest(jobRanks(members)))] = members
	return bonds
}

// Bonds returns a hidden communicator for each set of connected processes that spans jobs. It needs the lock.
func (s *Scope) Bonds() (hidden []*Comm) {
	if !s.connected {
		return nil
	}
	bonds := maps.Clone(s.comms.freed)
	for c := range s.comms.Range {
		bonds = c.(*Comm).addBond(bonds)
	}
	for context, members := range bonds {
		hidden = append(hidden, New(s, context, members, slices.Index(members, s.Process.Table.Self)))
	}
	return hidden
}

// connect follows the making of a communicator that spans jobs, unless it has a parent that does.
func (c *Comm) connect() {
	c.engine.Lock()
	defer c.engine.Unlock()
	c.scope.setConnected(true)
	if f := &c.process.faults; f.wildcards == nil {
		f.wildcards = map[*request.Request]*wildcard{}
	}
}

// OutliveGuest treats the loss of a process of another job as a fault-tolerant job would. It is a Table.OnGuestLoss.
func (p *Process) OutliveGuest(peer *proc.Peer, cause error) error { return p.noteLoss(peer, cause) }

// setConnected needs the lock.
func (s *Scope) setConnected(connected bool) {
	s.Process.Table.CountConnections(int(flag(connected)) - int(flag(s.connected)))
	s.connected = connected
}

// Disconnect is a collective Free after which the communicator no longer makes its ranks end together. It first
// waits for the communicator's messages whose requests were freed. After a death or a revocation it waits
// for no rank: the trouble may have cut the constructor short at a live one, which then has nothing to disconnect.
func (c *Comm) Disconnect() error {
	const op = "Disconnect"
	if err := c.check(); err != nil {
		return c.Wrap(op, err)
	}
	if c.predefined {
		return c.Wrap(op, errclass.New(errclass.Comm, "a session's world and self communicators cannot be disconnected"))
	}
	if err := c.attributes.Clear(c); err != nil {
		return c.Wrap(op, err)
	}
	c.awaitFreedMessages()
	met := c.everyone().Barrier(op)
	if errors.Is(met, errclass.ProcFailed) || errors.Is(met, errclass.Revoked) {
		met = nil
	}
	s := c.scope
	s.comms.Map.Delete(c)
	err := c.Free()
	c.engine.Lock()
	defer c.engine.Unlock()
	// Windows and files connect too, and their groups are not known here.
	if s.connected && len(s.Bonds()) == 0 && s.Process.Windows == nil && len(s.Files) == 0 {
		s.setConnected(false)
	}
	return cmp.Or(met, err)
}

// awaitFreedMessages polls, since a request that has been freed cannot be waited for.
func (c *Comm) awaitFreedMessages() {
	const shortestNap, longestNap = 20 * time.Microsecond, 2 * time.Millisecond
	pending := func() bool {
		c.engine.Lock()
		defer c.engine.Unlock()
		c.engine.Progress()
		c.engine.Leave()
		return c.engine.Failure() == nil && c.process.HasFreed(c.context+pointToPointContext)
	}
	for nap := shortestNap; c.process.HasFreed != nil && pending(); nap = min(2*nap, longestNap) {
		time.Sleep(nap)
	}
}

// Usable reports whether c has not been freed, and its session is open.
func (c *Comm) Usable() bool {
	if c.null() {
		return false
	}
	_, held := c.scope.comms.Load(c)
	return held
}

package comm

import (
	"cmp"
	"slices"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/info"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/request"
)

// sides is the two groups of an intercommunicator, one after the other, in an order that both know.
type sides struct {
	members []*proc.Peer
	first   bool // the local group leads
}

// newInter needs a context id from newContextPair.
func (s *Scope) newInter(context uint64, local, remote []*proc.Peer) *Comm {
	c := s.newIntra(context, local)
	if c.peers, c.inter = remote, true; local[0].Name().Compare(remote[0].Name()) < 0 {
		c.sides = &sides{slices.Concat(local, remote), true}
	} else {
		c.sides = &sides{slices.Concat(remote, local), false}
	}
	return c
}

// everyone returns the intracommunicator of all the ranks that call c's constructors. c must have been checked.
func (c *Comm) everyone() *Comm {
	if !c.inter {
		return c
	}
	c.engine.Lock()
	defer c.engine.Unlock()
	if c.both == nil {
		c.both = New(c.scope, c.context+contextSpan, c.sides.members, c.rank)
		if !c.sides.first {
			c.both.rank += len(c.peers)
		}
	}
	return c.both
}

// bySide divides the ballots of an intercommunicator's ranks.
func (c *Comm) bySide(ballots []ballot) (local, remote []ballot) {
	if c.sides.first {
		return ballots[:len(c.members)], ballots[len(c.members):]
	}
	return ballots[len(c.peers):], ballots[:len(c.peers)]
}

// IsInter reports whether c is an intercommunicator.
func (c *Comm) IsInter() bool { return !c.null() && c.inter }

func (c *Comm) checkInter() error {
	err := c.check()
	if err == nil && !c.inter {
		return errclass.New(errclass.Comm, "the call needs an intercommunicator")
	}
	return err
}

func (c *Comm) checkIntra() error {
	err := c.check()
	if err == nil && c.inter {
		return errclass.New(errclass.Comm, "the call cannot be made on an intercommunicator")
	}
	return err
}

// RemoteGroup returns the other side of an intercommunicator.
func (c *Comm) RemoteGroup() (*Group, error) {
	if err := c.checkInter(); err != nil {
		return nil, c.Wrap("RemoteGroup", err)
	}
	return &Group{c.scope, c.peers}, nil
}

// RemoteSize returns the size of the other side of an intercommunicator.
func (c *Comm) RemoteSize() (int, error) {
	if err := c.checkInter(); err != nil {
		return 0, c.Wrap("RemoteSize", err)
	}
	return len(c.peers), nil
}

// IntercommCreate joins c's group with another. The two leaders meet through peer, which the others need not give.
func (c *Comm) IntercommCreate(localLeader int, peer *Comm, remoteLeader, tag int) (*Comm, error) {
	const op = "IntercommCreate"
	made, err := c.Meet(op, localLeader, func() (Bridge, error) {
		if err := cmp.Or(peer.check(), c.checkTag(tag)); err != nil {
			return nil, err
		}
		if err := checkRankIn(peer.peers, remoteLeader); err != nil {
			return nil, err
		}
		l := line{process: c.process, op: op, context: peer.context + leaderContext, tag: int32(tag)}
		return l.bridgeTo(peer.peers[remoteLeader], c.members)
	})
	return made, c.Wrap(op, err)
}

// IntercommFromGroups joins g, which holds the caller, with remote, which only g's leader needs to give.
// The result is nil if either group is empty.
func (g *Group) IntercommFromGroups(localLeader int, remote *Group, remoteLeader int, stringTag string, hints info.Info) (*Comm, error) {
	const op = "IntercommFromGroups"
	if g == nil {
		return nil, g.wrap(op, errNullGroup)
	}
	known, err := knownHints(hints)
	if err := cmp.Or(err, checkStringTag(stringTag)); err != nil || g.Size() == 0 || remote != nil && remote.Size() == 0 {
		return nil, g.wrap(op, err)
	}
	if g.Rank() == request.Undefined {
		return nil, g.wrap(op, errclass.New(errclass.Group, "the caller is not in the local group"))
	}
	local, _, err := g.meet(op, stringTag)
	if err != nil {
		return nil, g.wrap(op, err)
	}
	defer g.scope.comms.Map.Delete(local)
	made, err := local.Meet(op, localLeader, func() (Bridge, error) {
		if remote == nil {
			return nil, errNullGroup
		}
		if err := checkRankIn(remote.members, remoteLeader); err != nil {
			return nil, err
		}
		return g.scope.parentlessLine(op, leaderContext, stringTag).bridgeTo(remote.members[remoteLeader], g.members)
	})
	if err != nil {
		return nil, g.wrap(op, err)
	}
	made.hints = known
	return made, nil
}

// Merge returns the intracommunicator of both sides. A side that gives high comes after one that does not.
func (c *Comm) Merge(high bool) (*Comm, error) {
	const op = "Merge"
	if err := c.checkInter(); err != nil {
		return nil, c.Wrap(op, err)
	}
	ballots, err := c.vote(op, ballot{Key: int(flag(high))}, nil)
	if err != nil {
		return nil, c.Wrap(op, err)
	}
	local, remote := c.bySide(ballots)
	for _, side := range [][]ballot{local, remote} {
		if slices.ContainsFunc(side, func(b ballot) bool { return b.Key != side[0].Key }) {
			return nil, c.Wrap(op, errclass.New(errclass.NotSame, "the ranks of one side differ in high"))
		}
	}
	return c.everyone().part(ballots), nil
}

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
	if c.peers, c.inter = remote, true; local[0].Rank < remote[0].Rank {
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

// A bridge is how a group's leader reaches the other group's.
type bridge struct {
	line
	to *proc.Peer
}

// IntercommCreate joins c's group with another. The two leaders meet through peer, which the others need not give.
func (c *Comm) IntercommCreate(localLeader int, peer *Comm, remoteLeader, tag int) (*Comm, error) {
	const op = "IntercommCreate"
	if err := c.checkIntra(); err != nil {
		return nil, c.Wrap(op, err)
	}
	made, err := c.join(op, localLeader, func() (bridge, error) {
		if err := cmp.Or(peer.check(), c.checkTag(tag)); err != nil {
			return bridge{}, err
		}
		if err := checkRankIn(peer.peers, remoteLeader); err != nil {
			return bridge{}, err
		}
		l := line{process: c.process, op: op, context: peer.context + leaderContext, tag: int32(tag)}
		return bridge{l, peer.peers[remoteLeader]}, nil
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
	made, err := local.join(op, localLeader, func() (bridge, error) {
		if remote == nil {
			return bridge{}, errNullGroup
		}
		if err := checkRankIn(remote.members, remoteLeader); err != nil {
			return bridge{}, err
		}
		return bridge{g.scope.parentlessLine(op, leaderContext, stringTag), remote.members[remoteLeader]}, nil
	})
	if err != nil {
		return nil, g.wrap(op, err)
	}
	made.hints = known
	return made, nil
}

// What a leader tells the other starts with these words. The ranks in the job of its group follow.
const (
	offerContext = iota // zero if the call has failed in the sender's group
	offerTied
	offerHead
)

// join makes the intercommunicator between c's group and the one at the far end of the leader's bridge.
func (c *Comm) join(op string, leader int, findBridge func() (bridge, error)) (*Comm, error) {
	var b bridge
	problem := checkRankIn(c.members, leader)
	if c.rank == leader {
		if b, problem = findBridge(); slices.Contains(c.members, b.to) {
			b, problem = bridge{}, errclass.New(errclass.Rank, "the remote leader is in the local group")
		}
	}
	_, err := c.agree(op, problem, leader)
	// A fault, the length of the other leader's offer, and the offer.
	news := make([]uint64, 2+offerHead+len(c.process.Table.World))
	if b.to != nil {
		var offer []uint64
		if offer, problem = c.swapOffers(b, err == nil); problem == nil {
			news[1] = uint64(copy(news[2:], offer))
		}
		news[0] = uint64(c.faultOf(problem))
	}
	if err == nil {
		err = c.Collective(op, broadcastOf(news, leader))
	}
	if err := cmp.Or(err, fault(news[0]).explain(problem)); err != nil {
		return nil, err
	}
	return c.accept(news[2:][:news[1]])
}

// swapOffers returns the other leader's offer, with the head that both groups are to use.
func (c *Comm) swapOffers(b bridge, willing bool) ([]uint64, error) {
	c.engine.Lock()
	defer c.engine.Unlock()
	own := append([]uint64{offerContext: 0, offerTied: flag(!c.scope.HasWorld)}, jobRanks(c.members)...)
	if willing {
		own[offerContext] = c.process.newContextPair()
	}
	b.send(b.to, own)
	offer, err := b.recv(b.to, make([]uint64, offerHead+len(c.process.Table.World)))
	switch {
	case err != nil:
		return nil, err
	case offer[offerContext] == 0:
		return nil, errclass.New(errclass.Other, "the call failed in the remote group")
	case own[offerContext] < offer[offerContext]:
		copy(offer, own[:offerHead])
	}
	return offer, nil
}

func (c *Comm) accept(offer []uint64) (*Comm, error) {
	remote := make([]*proc.Peer, len(offer)-offerHead)
	for i, rank := range offer[offerHead:] {
		remote[i] = c.process.Table.World[rank]
	}
	if common := filter(remote, true, c.members); len(common) > 0 {
		return nil, errclass.New(errclass.Group, "rank %d of the job is in both groups", common[0].Rank)
	}
	made := c.scope.newInter(offer[offerContext], c.members, remote)
	if offer[offerTied] != 0 {
		c.scope.tie(made.everyone())
	}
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

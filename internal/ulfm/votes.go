package ulfm

import (
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/group"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/raw"
)

// votes are one rank's vote, or the sum of several.
type votes struct {
	Flags              [2]uint32 // the AND over each group; an intracommunicator has only the first
	Context            uint64    // a new pair, in a proposal
	Dead, Acknowledged rankSet   // as known to any voter, and by all of them
}

func (c *Comm) ownVote(flag uint32) votes {
	all := c.ranks.All
	v := votes{Flags: [2]uint32{^uint32(0), ^uint32(0)}, Dead: newRankSet(all.Size()), Acknowledged: newRankSet(all.Size())}
	v.Flags[raw.Bit[int](c.ranks.Second)] = flag
	for _, peer := range c.Acknowledged() {
		v.Acknowledged.put(all.RankOf(peer))
	}
	return v
}

func (v *votes) add(other votes) {
	v.Flags[0] &= other.Flags[0]
	v.Flags[1] &= other.Flags[1]
	for i := range v.Dead {
		v.Dead[i] |= other.Dead[i]
		v.Acknowledged[i] &= other.Acknowledged[i]
	}
}

// A rankSet has a bit for each rank of both groups.
type rankSet []byte

func newRankSet(size int) rankSet   { return make(rankSet, (size+7)/8) }
func (s rankSet) has(rank int) bool { return s[rank/8]>>(rank%8)&1 != 0 }
func (s rankSet) put(rank int)      { s[rank/8] |= 1 << (rank % 8) }

// An Outcome is what the ranks have agreed on.
type Outcome struct {
	comm  *Comm
	votes votes
}

// Flag returns the AND of the flags: the remote group's, if there is one.
func (o Outcome) Flag() uint32 {
	ranks := o.comm.ranks
	return o.votes.Flags[raw.Bit[int](ranks.Inter && !ranks.Second)]
}

// Context returns a new pair of context ids.
func (o Outcome) Context() uint64 { return o.votes.Context }

// Err returns an error if a rank has died that not all had acknowledged.
func (o Outcome) Err() error {
	for rank, peer := range o.comm.ranks.All.Members {
		if o.votes.Dead.has(rank) && !o.votes.Acknowledged.has(rank) {
			return o.comm.blame(errclass.ProcFailed, peer)
		}
	}
	return nil
}

// Survivors returns the communicator's ranks without the dead.
func (o Outcome) Survivors() (group.Ranks, error) {
	old := o.comm.ranks
	dead := func(p *proc.Peer) bool { return o.votes.Dead.has(old.All.RankOf(p)) }
	local := old.Local.Without(dead)
	ranks := group.Intra(local, local.RankOf(o.comm.state.Table.Self))
	if old.Inter {
		ranks.Peers, ranks.All, ranks.Inter, ranks.Second = old.Peers.Without(dead), old.All.Without(dead), true, old.Second
		if ranks.Peers.Size() == 0 {
			return ranks, errclass.New(errclass.ProcFailed, "every rank of the remote group has died")
		}
	}
	return ranks, nil
}

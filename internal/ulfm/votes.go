package ulfm

import (
	"math"
	"math/bits"
	"slices"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/group"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/raw"
)

// votes are one rank's vote, or the sum of several.
type votes struct {
	Flags   [2]uint32 // the AND over each group; an intracommunicator has only the first
	Context uint64    // a new pair, in a proposal
	Dead    rankSet   // as known to any voter
	// Unacknowledged is the lowest of Dead that some voter has not acknowledged, or noneUnacknowledged.
	Unacknowledged int
}

const noneUnacknowledged = math.MaxInt32

func (c *Comm) ownVote(flag uint32) votes {
	v := votes{Flags: [2]uint32{^uint32(0), ^uint32(0)}, Dead: c.setOf(c.Acknowledged()), Unacknowledged: noneUnacknowledged}
	v.Flags[raw.Bit[int](c.ranks.Second)] = flag
	return v
}

func (c *Comm) setOf(peers []*proc.Peer) rankSet {
	ranks := make([]int, len(peers))
	for i, peer := range peers {
		ranks[i] = c.ranks.All.RankOf(peer)
	}
	return newRankSet(ranks)
}

func (v *votes) add(other votes) {
	v.Flags[0] &= other.Flags[0]
	v.Flags[1] &= other.Flags[1]
	v.Unacknowledged = min(v.Unacknowledged, other.Unacknowledged, lowestMissing(v.Dead, other.Dead))
	v.addDeaths(other.Dead)
}

// addDeaths counts those that are new to the voters as not acknowledged.
func (v *votes) addDeaths(dead rankSet) {
	v.Unacknowledged = min(v.Unacknowledged, lowestMissing(dead, v.Dead))
	v.Dead = newRankSet(append(v.Dead.ranks(), dead.ranks()...))
}

// lowestMissing returns the lowest rank of one set that another lacks, or noneUnacknowledged.
func lowestMissing(of, in rankSet) int {
	present := in.ranks()
	for _, rank := range of.ranks() {
		if _, found := slices.BinarySearch(present, rank); !found {
			return rank
		}
	}
	return noneUnacknowledged
}

// A rankSet is a sorted list or a bit for each rank, whichever is shorter. It never changes.
type rankSet struct {
	List []uint32
	Bits []byte
}

// newRankSet may change ranks.
func newRankSet(ranks []int) (s rankSet) {
	slices.Sort(ranks)
	ranks = slices.Compact(ranks)
	if n := len(ranks); n > 0 && ranks[n-1]/8 < 4*n {
		s.Bits = make([]byte, ranks[n-1]/8+1)
	}
	for _, rank := range ranks {
		if s.Bits != nil {
			s.Bits[rank/8] |= 1 << (rank % 8)
		} else {
			s.List = append(s.List, uint32(rank))
		}
	}
	return s
}

// ranks returns the members in order.
func (s rankSet) ranks() (ranks []int) {
	for _, rank := range s.List {
		ranks = append(ranks, int(rank))
	}
	for i, b := range s.Bits {
		for ; b != 0; b &= b - 1 {
			ranks = append(ranks, 8*i+bits.TrailingZeros8(b))
		}
	}
	return ranks
}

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
	if rank := o.votes.Unacknowledged; rank != noneUnacknowledged {
		return o.comm.blame(errclass.ProcFailed, o.comm.ranks.All.Members[rank])
	}
	return nil
}

// Survivors returns the communicator's ranks without the dead.
func (o Outcome) Survivors() (group.Ranks, error) {
	old := o.comm.ranks
	dead := old.All.Pick(o.votes.Dead.ranks()).Has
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

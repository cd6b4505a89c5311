package diagnose

import (
	"slices"

	"github.com/muster-mpi/muster/internal/proc"
)

// A Kind is a kind of object that has a communicator.
type Kind string

// The kinds.
const (
	Communicator Kind = "communicator"
	Window       Kind = "window"
	File         Kind = "file"
	Session      Kind = "session" // its ranks end together
)

// A Sequence is the collective calls that a rank has made on one communicator.
type Sequence interface {
	Entered(tag int32) (entered, known bool)
}

// A CommInfo is an object on which a rank can wait.
type CommInfo struct {
	Kind    Kind
	Name    string
	Members []*proc.Peer // nil until it is used

	Context     uint64 // of its point-to-point messages
	Collectives map[uint64]Sequence

	// Of a window: the ranks whose locks this one holds and waits for, and the other epochs that it has open.
	Locked, Claimed []*proc.Peer
	Epochs          []string
}

// name needs no place: the program may have freed a communicator whose operations run on.
func (s *RankView) name(p *CommInfo) string {
	switch {
	case p == nil:
		return "a freed communicator"
	case p.Name != "":
		return p.Name
	case p.Members == nil:
		return "a communicator that has not been used here"
	case slices.ContainsFunc(p.Members, s.Table.IsRemote):
		return "a " + string(p.Kind) + " with another job"
	}
	return "a " + string(p.Kind) + " of " + s.ranks(p.Members).String()
}

// ranks leaves out the processes of other jobs.
func (s *RankView) ranks(peers []*proc.Peer) Ranks {
	var ranks []int
	for _, p := range peers {
		if p != nil && !s.Table.IsRemote(p) {
			ranks = append(ranks, p.Rank)
		}
	}
	return ranksOf(ranks)
}

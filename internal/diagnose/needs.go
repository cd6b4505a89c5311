package diagnose

import (
	"slices"

	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/proc"
)

// Needs are the edges of a blocked rank in the wait-for graph.
type Needs struct {
	// Waits has the sets of ranks of each blocked call. The call cannot end until, in every set, some rank has acted.
	Waits [][]Ranks
	// Background are the ranks that could make this one send although its calls stay blocked, as a nonblocking
	// collective or the lock of a window does.
	Background Ranks `json:",omitzero"`
	// Revokers are the ranks that could end a call with an error, after which the program might go on.
	Revokers Ranks `json:",omitzero"`
}

// Needs returns nil unless the rank can name all who could end its waits. survives says that the program may go on
// after a call has failed.
func (s *RankView) Needs(survives bool) *Needs {
	if s.Unmatched == nil || len(s.Waiters) == 0 {
		return nil
	}
	s.index()
	survives = survives || s.has(File) // The errors of files return by default.
	g := needsOf{RankView: s, members: map[*CommInfo]Ranks{}}
	n := &Needs{}
	for _, w := range s.Waiters {
		awaited := s.awaitedBy(w)
		// A request that has no unmatched message waits for something that is not seen here.
		if len(awaited) == 0 || len(awaited) < w.Choices() {
			return nil
		}
		var sets []Ranks
		for _, op := range awaited {
			sets = append(sets, g.senders(op.parts))
		}
		if w.Choices() > 0 {
			sets = []Ranks{union(sets...)}
		}
		slices.SortFunc(sets, func(a, b Ranks) int { return slices.CompareFunc(a, b, compareRuns) })
		n.Waits = append(n.Waits, slices.CompactFunc(sets, slices.Equal))
	}
	var background []p2p.Pending
	for part := range s.Unmatched {
		if !s.isProgram(part) {
			background = append(background, part)
		}
		if survives {
			g.membersOf(s.byContext[part.Context])
		}
	}
	n.Background = g.senders(background)
	if survives {
		for _, members := range g.members {
			n.Revokers = union(n.Revokers, members)
		}
	}
	if g.remote {
		return nil
	}
	return n
}

func compareRuns(a, b [2]int) int { return slices.Compare(a[:], b[:]) }

type needsOf struct {
	*RankView
	members map[*CommInfo]Ranks
	remote  bool // a process of another job has been left out
}

// senders returns the ranks that could get some of the messages matched.
func (g *needsOf) senders(parts []p2p.Pending) Ranks {
	var named []*proc.Peer
	var places []*CommInfo
	for _, part := range parts {
		place := g.byContext[part.Context]
		if part.Peer != nil && !g.mayAwaitLock(part, place) {
			named = append(named, part.Peer)
		} else if !slices.Contains(places, place) {
			places = append(places, place)
		}
	}
	sets := []Ranks{g.living(named)}
	for _, place := range places {
		sets = append(sets, g.membersOf(place))
	}
	return union(sets...)
}

// mayAwaitLock reports whether a message may be the grant of a lock, which its peer sends when a third rank lets go.
func (s *RankView) mayAwaitLock(part p2p.Pending, place *CommInfo) bool {
	if place == nil {
		return s.has(Window)
	}
	return place.Kind == Window || place.Kind == File && part.Context == place.Context
}

func (s *RankView) has(kind Kind) bool {
	return slices.ContainsFunc(s.Comms, func(p *CommInfo) bool { return p.Kind == kind })
}

// membersOf takes every rank for a member of what it does not know.
func (g *needsOf) membersOf(place *CommInfo) Ranks {
	members, known := g.members[place]
	if known {
		return members
	}
	if place != nil && place.Members != nil {
		members = g.living(place.Members)
	} else {
		members, g.remote = g.living(g.Table.World), g.remote || g.Table.HasRemotes()
	}
	g.members[place] = members
	return members
}

func (g *needsOf) living(peers []*proc.Peer) Ranks {
	g.remote = g.remote || slices.ContainsFunc(peers, g.Table.IsRemote)
	return g.ranks(slices.DeleteFunc(slices.Clone(peers), func(p *proc.Peer) bool { return g.Table.Lost(p) != nil }))
}

// confinedTo reports whether the rank stays blocked, and silent, for as long as the ranks that are inside do.
func (n *Needs) confinedTo(inside func(rank int) bool) bool {
	confined := func(set Ranks) bool { return set.every(inside) }
	if n == nil || !confined(n.Background) {
		return false
	}
	return !slices.ContainsFunc(n.Waits, func(sets []Ranks) bool { return !slices.ContainsFunc(sets, confined) })
}

package diagnose

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/progress"
	"github.com/muster-mpi/muster/internal/request"
)

// mostPerRank bounds the waits of a rank in a report, and its notes of each kind.
const mostPerRank = 8

// A RankView is a rank as it is seen from within, with its lock held.
type RankView struct {
	Table   *proc.Table
	InC     bool
	Waiters []*progress.Waiter
	Comms   []*CommInfo
	// These are nil over a fabric.
	Unmatched, Queued iter.Seq[p2p.Pending]

	byContext map[uint64]*CommInfo
}

// Details describes the rank, and its part in some collectives.
func (s *RankView) Details(calls []Collective) (d Details) {
	slices.SortFunc(s.Comms, func(a, b *CommInfo) int { return cmp.Compare(a.Context, b.Context) })
	s.byContext = map[uint64]*CommInfo{}
	for _, p := range s.Comms {
		s.byContext[p.Context] = p
		for context := range p.Collectives {
			s.byContext[context] = p
		}
	}
	more := 0
	for _, w := range s.Waiters {
		waits, left := s.waitsOf(w, mostPerRank-len(d.Waits))
		d.Waits, more = append(d.Waits, waits...), more+left
	}
	slices.SortStableFunc(d.Waits, func(a, b Wait) int { return cmp.Compare(a.Source, b.Source) })
	if more > 0 {
		d.Notes = append(d.Notes, fmt.Sprintf("and %d more operations", more))
	}
	if len(s.Waiters) > 0 && s.Unmatched != nil {
		d.Notes = append(d.Notes, s.nearMisses()...)
	}
	s.addEpochs(&d)
	for _, call := range calls {
		d.EntryStates = append(d.EntryStates, s.entryState(call))
	}
	return d
}

// waitsOf describes as many of the requests that a goroutine waits for as there is room for, and counts the rest.
func (s *RankView) waitsOf(w *progress.Waiter, room int) (waits []Wait, left int) {
	var wholes []*request.Request
	parts := map[*request.Request][]p2p.Pending{}
	if s.Unmatched != nil {
		for part := range s.Unmatched {
			if whole := part.Request.AwaitedAs(w); whole != nil {
				parts[whole] = append(parts[whole], part)
				if len(parts[whole]) == 1 {
					wholes = append(wholes, whole)
				}
			}
		}
	}
	from := callerOf(w.Stack(), s.InC)
	if len(wholes) == 0 && room > 0 {
		site := *w.Site()
		site.Op, site.Rank = from.name(site.Op), -1
		return []Wait{{What: site.String(), Source: from.source}}, 0
	}
	for _, whole := range wholes[:min(len(wholes), room)] {
		site := whole.Site
		site.Op = from.name(site.Op)
		wait := s.describe(site, parts[whole])
		wait.Source = from.source
		waits = append(waits, wait)
	}
	return waits, max(len(wholes), 1) - len(waits)
}

// describe returns the wait for a call whose unmatched messages are parts.
func (s *RankView) describe(site errclass.Site, parts []p2p.Pending) Wait {
	first := parts[0]
	place := s.byContext[first.Context]
	if site.Direction != errclass.Nowhere && (place == nil || place.Kind == Communicator) {
		standard := first.Sending && !strings.Contains(strings.ToLower(site.Op), "ssend")
		return Wait{What: s.message(site, first), StandardSend: standard}
	}
	wait := Wait{What: site.Op, Peers: s.peersOf(parts)}
	if place == nil {
		return wait
	}
	if place.Kind != Session {
		wait.What += " on " + s.name(place)
	}
	if first.Context != place.Context {
		wait.Collective, wait.Members = &Collective{first.Context, first.Tag}, s.ranks(place.Members)
		wait.Kind, wait.RemoteJobs = place.Kind, slices.ContainsFunc(place.Members, s.Table.IsRemote)
	} else if targets := s.ranks([]*proc.Peer{first.Peer}); slices.Contains(place.Claimed, first.Peer) && targets != nil {
		wait.Claim = &Lock{place.Context, targets}
	}
	return wait
}

// message describes a point-to-point call.
func (s *RankView) message(site errclass.Site, part p2p.Pending) string {
	place := s.byContext[part.Context]
	if part.Sending && site.Direction == errclass.From { // a Sendrecv that has received
		return fmt.Sprintf("%s to %s, tag %d, on %s", site.Op, s.Table.Describe(part.Peer), part.Tag, s.name(place))
	}
	site.Rank = -1
	return site.String() + ", on " + s.name(place) + s.alias(site.Peer, part.Peer)
}

// alias says which process a rank of a communicator is, unless it has the same rank in the job.
func (s *RankView) alias(rank int, peer *proc.Peer) string {
	if peer == nil || peer.Rank == rank && !s.Table.IsRemote(peer) {
		return ""
	}
	return fmt.Sprintf(" (its rank %d is %s)", rank, s.Table.Describe(peer))
}

func (s *RankView) peersOf(parts []p2p.Pending) string {
	var peers []*proc.Peer
	for _, part := range parts {
		if part.Peer != nil && s.Table.IsRemote(part.Peer) {
			return s.Table.Describe(part.Peer)
		}
		peers = append(peers, part.Peer)
	}
	if ranks := s.ranks(peers); ranks != nil {
		return ranks.String()
	}
	return ""
}

func (s *RankView) entryState(call Collective) EntryState {
	place := s.byContext[call.Context]
	if place == nil || place.Collectives[call.Context] == nil {
		return Freed
	}
	switch entered, known := place.Collectives[call.Context].Entered(call.Tag); {
	case !known:
		return Unknown
	case entered:
		return Entered
	}
	return Absent
}

func (s *RankView) addEpochs(d *Details) {
	var notes []string
	for _, p := range s.Comms {
		if targets := s.ranks(p.Locked); targets != nil {
			d.Locks = append(d.Locks, Lock{p.Context, targets})
			notes = append(notes, fmt.Sprintf("has locked %s on %s", targets, s.name(p)))
		}
		for _, epoch := range p.Epochs {
			notes = append(notes, epoch+" on "+s.name(p))
		}
	}
	d.Notes = append(d.Notes, notes[:min(len(notes), mostPerRank)]...)
}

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
	Native  Native // nil for a Go program
	Waiters []*progress.Waiter
	Poll    *progress.Stack // of a call that has polled in vain
	Comms   []*CommInfo
	// These are nil over a fabric.
	Unmatched, Queued iter.Seq[p2p.Pending]

	byContext map[uint64]*CommInfo
}

func (s *RankView) index() {
	slices.SortFunc(s.Comms, func(a, b *CommInfo) int { return cmp.Compare(a.Context, b.Context) })
	s.byContext = map[uint64]*CommInfo{}
	for _, p := range s.Comms {
		s.byContext[p.Context] = p
		for context := range p.Collectives {
			s.byContext[context] = p
		}
	}
}

// Details describes the rank, and its part in some collectives. Locate must follow.
func (s *RankView) Details(calls []Collective) (d Details) {
	s.index()
	more := 0
	for _, w := range s.Waiters {
		waits, left := s.waitsOf(w, mostPerRank-len(d.Waits))
		d.Waits, more = append(d.Waits, waits...), more+left
	}
	if s.Poll != nil && len(s.Waiters) == 0 {
		d.Waits, more = s.polledFor()
	}
	if more > 0 {
		d.Notes = append(d.Notes, fmt.Sprintf("and %d more operations", more))
	}
	if len(d.Waits) > 0 && s.Unmatched != nil {
		d.Notes = append(d.Notes, s.nearMisses()...)
	}
	s.addEpochs(&d)
	for _, call := range calls {
		d.EntryStates = append(d.EntryStates, s.entryState(call))
	}
	return d
}

// Locate gives the waits their source lines. It reads files for a C program, so it is called without the lock.
func (d *Details) Locate() {
	for i := range d.Waits {
		w := &d.Waits[i]
		w.Source, w.Within = w.caller.locate()
	}
	if len(d.Waits) > 0 && !d.Waits[0].polls {
		slices.SortStableFunc(d.Waits, func(a, b Wait) int { return cmp.Compare(a.Source, b.Source) })
	}
}

// An operation is a request, with those of its messages that have not been matched.
type operation struct {
	whole *request.Request
	parts []p2p.Pending
}

// operations groups the unmatched messages by what wholeOf says that they work for, and leaves out those with nil.
func (s *RankView) operations(wholeOf func(p2p.Pending) *request.Request) (all []operation) {
	if s.Unmatched == nil {
		return nil
	}
	places := map[*request.Request]int{}
	for part := range s.Unmatched {
		whole := wholeOf(part)
		if whole == nil {
			continue
		}
		i, known := places[whole]
		if !known {
			i, places[whole] = len(all), len(all)
			all = append(all, operation{whole: whole})
		}
		all[i].parts = append(all[i].parts, part)
	}
	return all
}

func (s *RankView) awaitedBy(w *progress.Waiter) []operation {
	return s.operations(func(part p2p.Pending) *request.Request { return part.Request.AwaitedAs(w) })
}

// waitsOf describes as many of the requests that a goroutine waits for as there is room for, and counts the rest.
func (s *RankView) waitsOf(w *progress.Waiter, room int) (waits []Wait, left int) {
	awaited, from := s.awaitedBy(w), Caller{w.Stack(), s.Native}
	call := from.call()
	if len(awaited) == 0 && room > 0 {
		site := *w.Site()
		site.Op, site.Rank = call.name(site.Op), -1
		return []Wait{{What: site.String(), caller: from}}, 0
	}
	for _, op := range awaited[:min(len(awaited), room)] {
		site := op.whole.Site
		site.Op = call.name(site.Op)
		wait := s.describe(site, op.parts)
		wait.caller = from
		waits = append(waits, wait)
	}
	return waits, max(len(awaited), 1) - len(waits)
}

// polledFor describes the call that polls, and the operations that are pending: it may be after any of them.
func (s *RankView) polledFor() (waits []Wait, left int) {
	from := Caller{*s.Poll, s.Native}
	waits = []Wait{{What: "polls with " + cmp.Or(from.call().function, "a call that does not block"), caller: from, polls: true}}
	pending := s.operations(func(part p2p.Pending) *request.Request { return part.Request.AwaitedAs(nil) })
	for _, op := range pending[:min(len(pending), mostPerRank)] {
		wait := s.describe(op.whole.Site, op.parts)
		wait.What = "pending: " + wait.What
		waits = append(waits, wait)
	}
	return waits, len(pending) + 1 - len(waits)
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

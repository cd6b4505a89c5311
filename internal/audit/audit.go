// Package audit looks for the messages that a session leaves behind, which show mismatched collectives and, for the
// checker, sends that were never received. It looks only in the contexts of the session's own communicators, since a
// peer may already be sending in its next session. Everything here needs the engine's lock.
package audit

import (
	"cmp"
	"slices"
	"time"

	"github.com/muster-mpi/muster/internal/cid"
	"github.com/muster-mpi/muster/internal/diagnose/check"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/rank"
	"github.com/muster-mpi/muster/internal/request"
)

// An Entry is what an audit needs of one communicator.
type Entry struct {
	Context     uint64
	Name        string
	Inter       bool
	Collectives int // how many this rank has called
	Nonblocking int // the same in the order of nonblocking ones
}

func (e Entry) String() string { return cmp.Or(e.Name, "a communicator without a name") }

// A Log keeps the entries of freed communicators, since their messages may come late: the latest ones, and the older
// ones in which something was found.
type Log struct{ latest, suspect []Entry }

// Add records a communicator that is being freed.
func (l *Log) Add(r *rank.Rank, e Entry) {
	const mostLatest, mostSuspect = 1 << 10, 1 << 10
	l.latest = append(l.latest, e)
	if len(l.latest) <= mostLatest {
		return
	}
	if oldest := l.latest[0]; len(l.suspect) < mostSuspect && hasMessages(r, oldest) {
		l.suspect = append(l.suspect, oldest)
	}
	l.latest = l.latest[1:]
}

// Run empties the log, and audits its communicators and those that are still held. It returns a mismatch that no call
// has returned, or a finding of the checker. The ranks of the session must have stopped sending.
func (l *Log) Run(r *rank.Rank, op string, held []Entry) error {
	entries := slices.Concat(l.suspect, l.latest, held)
	*l = Log{}
	if r.Faults.Disrupted() {
		return nil // What a death cuts short is no mistake.
	}
	slices.SortFunc(entries, func(a, b Entry) int { return cmp.Compare(a.Context, b.Context) })
	r.Engine.Progress()
	entries = slices.DeleteFunc(entries, func(e Entry) bool { return r.Faults.Revoked(e.Context) != nil || !hasMessages(r, e) })
	if err := findMismatch(r, entries); err != nil || r.Checker == nil {
		return r.Site(op).Wrap(err)
	}
	var findings []error
	for _, e := range entries {
		if m, found := probe(r, e.Context+cid.PointToPoint); found {
			findings = append(findings, check.Finding(r.Site("shut-down"), errclass.Other,
				"a message of %d bytes from rank %d, tag %d, on %v was never received", m.Bytes(), m.Source, m.Tag, e))
		}
	}
	return r.Checker.Report(check.Summary(findings))
}

func probe(r *rank.Rank, context uint64) (request.Status, bool) {
	return r.Messenger.Probe(p2p.Envelope{Context: context, Source: request.AnySource, Tag: request.AnyTag})
}

func hasMessages(r *rank.Rank, e Entry) bool {
	return slices.ContainsFunc([]uint64{cid.PointToPoint, cid.Collective, cid.LocalCollective}, func(kind uint64) bool {
		_, found := probe(r, e.Context+kind)
		return found || r.Collectives.HasUnread(e.Context+kind)
	})
}

func findMismatch(r *rank.Rank, entries []Entry) error {
	// A notice of failure may have come over a link that is so new that we have not taken it up yet.
	const noticeDelay = 200 * time.Millisecond
	waited := false
	for _, e := range entries {
		strays := r.Collectives.TakeUnreceived(cid.OfCollectives(e.Context, e.Inter))
		ordinary := len(strays)
		if !e.Inter {
			strays = append(strays, r.Collectives.TakeUnreceived(e.Context+cid.Nonblocking, e.Context+cid.Nonblocking)...)
		}
		for i, m := range strays {
			if !waited && !r.Collectives.KnownToHaveFailed(m) {
				r.Engine.Unlock()
				time.Sleep(noticeDelay)
				r.Engine.Lock()
				r.Engine.Progress()
				waited = true
			}
			switch {
			case r.Collectives.KnownToHaveFailed(m):
			case i < ordinary:
				return m.Explain(e.String(), e.Collectives)
			default:
				return m.Explain(e.String(), e.Nonblocking)
			}
		}
	}
	return nil
}

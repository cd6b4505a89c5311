package comm

import (
	"cmp"
	"slices"
	"time"

	"github.com/muster-mpi/muster/internal/diagnose/check"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/request"
)

// A session ends with a look for messages that were left behind. It looks only in the contexts of its own
// communicators, since a peer may already be sending in its next session.

// An account is what that takes of a communicator.
type account struct {
	context uint64
	name    string
	inter   bool
	made    int // collectives
}

func (c *Comm) account() account { return account{c.context, c.name, c.inter, c.collectives.Made()} }

func (a account) String() string { return cmp.Or(a.name, "a communicator without a name") }

// A ledger keeps the accounts of freed communicators, since their messages may come late: the latest ones, and
// the older ones in which something was found.
type ledger struct{ latest, suspect []account }

// closeAccount needs the lock.
func (c *Comm) closeAccount() {
	const mostLatest, mostSuspect = 1 << 10, 1 << 10
	l := &c.scope.ledger
	if l.latest = append(l.latest, c.account()); len(l.latest) <= mostLatest {
		return
	}
	if oldest := l.latest[0]; len(l.suspect) < mostSuspect && c.process.hasMessages(oldest) {
		l.suspect = append(l.suspect, oldest)
	}
	l.latest = l.latest[1:]
}

func (p *Process) peek(context uint64) (request.Status, bool) {
	return p.Messenger.Probe(p2p.Envelope{Context: context, Source: request.AnySource, Tag: request.AnyTag})
}

func (p *Process) hasMessages(a account) bool {
	return slices.ContainsFunc([]uint64{pointToPointContext, collectiveContext, localCollectiveContext}, func(kind uint64) bool {
		_, found := p.peek(a.context + kind)
		return found
	})
}

// Audit returns the mismatched collectives that no call has returned, and has the checker report the messages that
// were never received. The ranks of the session must have stopped sending. It takes the lock.
func (s *Scope) Audit(op string) error {
	p := s.Process
	p.Engine.Lock()
	defer p.Engine.Unlock()
	if len(p.faults.deaths) > 0 {
		return nil // What a death cuts short is no mistake.
	}
	accounts := s.accountsWithMessages()
	if err := p.findMismatches(accounts); err != nil || p.checker == nil {
		return s.Wrap(op, err)
	}
	var findings []error
	for _, a := range accounts {
		if m, found := p.peek(a.context + pointToPointContext); found {
			findings = append(findings, check.Finding(errclass.Site{Op: "shut-down", Rank: p.Table.Self.Rank}, errclass.Other,
				"a message of %d bytes from rank %d, tag %d, on %v was never received", m.Bytes(), m.Source, m.Tag, a))
		}
	}
	return p.checker.Report(check.Summary(findings))
}

func (s *Scope) accountsWithMessages() []account {
	p, accounts := s.Process, slices.Concat(s.ledger.suspect, s.ledger.latest)
	for held := range s.comms.Range {
		if c := held.(*Comm); c.context != 0 {
			accounts = append(accounts, c.account())
		}
	}
	s.ledger = ledger{}
	slices.SortFunc(accounts, func(a, b account) int { return cmp.Compare(a.context, b.context) })
	p.Engine.Progress()
	return slices.DeleteFunc(accounts, func(a account) bool { return p.revocation(a.context) != nil || !p.hasMessages(a) })
}

func (p *Process) findMismatches(accounts []account) error {
	// A notice of failure may have come over a link that is so new that we have not taken it up yet.
	const noticeDelay = 200 * time.Millisecond
	waited := false
	for _, a := range accounts {
		for _, stray := range p.Collectives.TakeStrays(collectiveContexts(a.context, a.inter)) {
			if !waited && !p.Collectives.Excuses(stray) {
				p.Engine.Unlock()
				time.Sleep(noticeDelay)
				p.Engine.Lock()
				p.Engine.Progress()
				waited = true
			}
			if !p.Collectives.Excuses(stray) {
				return stray.Explain(a.String(), a.made)
			}
		}
	}
	return nil
}

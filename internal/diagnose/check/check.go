// Package check finds the misuse of MPI that costs time to find.
//
// Packages comm, window and file show the checker each operation that the program starts. Everything here needs the
// engine's lock.
package check

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/request"
)

// A Checker watches the operations of one rank.
type Checker struct {
	// Locate says where the program's current call is, such as "at halo.c:12". It needs no lock.
	Locate func() string

	report func(finding error)
	// pending holds the operations that the program has neither seen complete nor freed, and some that it has freed.
	pending       map[*operation]bool
	reads, writes index
	started       uint64
	nextSweep     int
	failed        []failure
	loans         int
	remembered    int // ranges in epochs
}

// New returns a checker. Its report must not return to a program that can go on.
func New(locate func() string, report func(finding error)) *Checker {
	return &Checker{Locate: locate, report: report, pending: map[*operation]bool{}}
}

// Finding returns the report of a misuse in a call. No other call takes the place of that one in it.
func Finding(site errclass.Site, class errclass.Class, format string, args ...any) error {
	return fmt.Errorf("check: %w", site.Wrap(errclass.New(class, format, args...)))
}

// Report ends the job for a finding, and returns it. It does nothing for nil.
func (c *Checker) Report(finding error) error {
	if finding != nil {
		c.report(finding)
	}
	return finding
}

// An Access is the program's memory that an operation uses.
type Access struct{ Reads, Writes []datatype.Buffer }

// A Call is what reports say of the call that has started an operation.
type Call struct {
	Site  errclass.Site
	Where string // in the program; empty for a message
	Roles Roles
}

// Roles are the standard's names for the buffers that an operation reads and writes.
type Roles struct{ Read, Written string }

func messageCall(site errclass.Site) Call { return Call{Site: site, Roles: Roles{"send", "receive"}} }

// describe returns what follows the word "buffer".
func (call Call) describe(buf datatype.Buffer) string {
	if call.Where == "" {
		return ""
	}
	return fmt.Sprintf(" (%d bytes at %#x, given %s)", buf.Size(), hull(buf).start, call.Where)
}

// An operation is a request that the program holds, or a loan.
type operation struct {
	call          Call
	session       int
	handle        request.Handle
	serial        uint64 // zero for a loan
	access        Access
	reads, writes []*entry
	leak          string // what is wrong if it is still held at shut-down
}

// Admit reports a message or collective that is about to start, if it would write what it or a pending operation uses,
// or read what a pending one writes. It returns the finding.
func (c *Checker) Admit(site errclass.Site, access Access) error {
	if anyOverlap(access.Reads, access.Writes) {
		return c.Report(Finding(site, errclass.Buffer, "the send and receive buffers overlap"))
	}
	return c.AdmitCall(messageCall(site), access)
}

// AdmitCall is Admit for any call, whose own buffers may overlap.
func (c *Checker) AdmitCall(call Call, access Access) error {
	for _, clash := range []struct {
		buffers []datatype.Buffer
		role    string
		among   *index
	}{
		{access.Writes, call.Roles.Written, &c.writes},
		{access.Writes, call.Roles.Written, &c.reads},
		{access.Reads, call.Roles.Read, &c.writes},
	} {
		for _, buf := range clash.buffers {
			other := c.findHeld(clash.among, buf)
			if other == nil {
				continue
			}
			theirs, role := other.op.call, other.op.call.Roles.Read
			if clash.among == &c.writes {
				role = theirs.Roles.Written
			}
			return c.Report(Finding(call.Site, errclass.Buffer, "the %s buffer%s overlaps the %s buffer of %s%s, which is still pending",
				clash.role, call.describe(buf), role, withoutRank(theirs.Site), theirs.describe(other.buf)))
		}
	}
	return nil
}

// findHeld passes over the requests that have been freed.
func (c *Checker) findHeld(among *index, buf datatype.Buffer) *entry {
	for {
		e := among.find(buf)
		if e == nil || !e.op.freed() {
			return e
		}
		c.forget(e.op)
	}
}

func withoutRank(site errclass.Site) string {
	site.Rank = -1
	return site.String()
}

// Hold keeps a message that a probe has matched pending until its receive begins.
func (c *Checker) Hold(claimed *request.Request, site errclass.Site, session int) {
	c.add(&operation{call: messageCall(site), session: session, handle: claimed.Handle(), leak: "the matched message was never received"})
}

// Watch keeps an operation of a session pending until the program sees it complete or frees it. What it reads must
// not change meanwhile.
func (c *Checker) Watch(r *request.Request, site errclass.Site, session int, access Access) {
	op := &operation{
		call: messageCall(site), session: session, handle: r.Handle(), access: access,
		leak: "the request was neither completed nor freed before shut-down",
	}
	c.add(op)
	before := checksum(access.Reads)
	r.Inspect(func(status *request.Status) {
		c.forget(op)
		if checksum(access.Reads) != before {
			status.SetErr(c.Report(Finding(site, errclass.Buffer, "the send buffer was changed before the operation was completed")))
		}
	})
}

func (c *Checker) add(op *operation) {
	c.sweep()
	c.started++
	op.serial, c.pending[op] = c.started, true
	c.index(op)
}

func (c *Checker) index(op *operation) {
	op.reads, op.writes = c.reads.add(op, op.access.Reads), c.writes.add(op, op.access.Writes)
}

func (c *Checker) forget(op *operation) {
	delete(c.pending, op)
	c.reads.remove(op.reads)
	c.writes.remove(op.writes)
	op.reads, op.writes = nil, nil
}

func (op *operation) freed() bool { return op.serial != 0 && op.handle.Live() == nil }

// sweep forgets the operations that were freed while they ran, in constant amortized time.
func (c *Checker) sweep() {
	if len(c.pending) < c.nextSweep {
		return
	}
	for op := range c.pending {
		if op.freed() {
			c.forget(op)
		}
	}
	c.nextSweep = 2*len(c.pending) + 1
}

// Leaks returns a finding for each request that the program still holds at the end of a session, oldest first.
func (c *Checker) Leaks(session int) (findings []error) {
	for _, op := range slices.SortedFunc(maps.Keys(c.pending), func(a, b *operation) int { return cmp.Compare(a.serial, b.serial) }) {
		if op.session != session {
			continue
		}
		c.forget(op)
		if !op.freed() {
			findings = append(findings, Finding(op.call.Site, errclass.Request, "%s", op.leak))
		}
	}
	return findings
}

// A failure is that of a message whose request the program no longer held.
type failure struct {
	site  errclass.Site
	cause error
}

// A failureObserver observes a message for its checker.
type failureObserver struct {
	checker *Checker
	site    errclass.Site
}

// Follow remembers if a messenger's request fails when the program can no longer learn of it.
func (c *Checker) Follow(r *request.Request, site errclass.Site) {
	r.Observe(&failureObserver{c, site})
}

func (f *failureObserver) Released(r *request.Request) {
	const mostKept = 1 << 10
	if c, err := f.checker, r.Status.Err(); err != nil && r.Dropped() && len(c.failed) < mostKept {
		c.failed = append(c.failed, failure{f.site, err})
	}
}

// Unmatched returns a finding for each freed or buffered message that shut-down has withdrawn with cause.
func (c *Checker) Unmatched(cause error) (findings []error) {
	for _, f := range c.failed {
		switch {
		case !errors.Is(f.cause, cause):
		case f.site.Direction == errclass.To:
			findings = append(findings, Finding(f.site, errclass.Other, "the message was never received"))
		default:
			findings = append(findings, Finding(f.site, errclass.Other, "the request was freed, and its message never came"))
		}
	}
	c.failed = nil
	return findings
}

// Summary joins the first few findings and counts the rest. It returns nil for none.
func Summary(findings []error) error {
	const mostShown = 10
	if more := len(findings) - mostShown; more > 0 {
		findings = append(findings[:mostShown:mostShown], fmt.Errorf("and %d more", more))
	}
	return errors.Join(findings...)
}

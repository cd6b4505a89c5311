package comm

import (
	"github.com/muster-mpi/muster/internal/coll"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/diagnose/check"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/request"
)

// A communicator with a checker is never clear, so its calls take the general paths, and only those ask for one.
// Those that windows, files and constructors use among themselves have none. All this needs the lock.

// startChecker makes the rank's checker, if the settings ask for one and there is none yet.
func (p *Process) startChecker() {
	if p.checker != nil || !param.Check.In(p.Settings) {
		return
	}
	p.checker = check.New(func(finding error) {
		if p.OnFinding != nil {
			p.OnFinding(finding)
		}
		p.Engine.Fail(finding)
	})
}

// noteOn returns the label of a message of buf.
func (c *Comm) noteOn(buf datatype.Buffer) uint64 {
	if c.checker == nil {
		return 0
	}
	return check.Note(buf)
}

// watch shows the checker an operation that has just started.
func (c *Comm) watch(r *request.Request, site errclass.Site, access check.Access) {
	_ = c.checker.Admit(site, access) // A finding fails every wait.
	c.checker.Watch(r, site, c.scope, access)
}

// watchMessage is watch for the send or receive of buf that site describes.
func (c *Comm) watchMessage(r *request.Request, site errclass.Site, buf datatype.Buffer) {
	c.checker.Follow(r, site)
	if used := (Half{Buf: buf, Peer: site.Peer}).buffers(); site.Direction == errclass.To {
		c.watch(r, site, check.Access{Reads: used})
	} else {
		c.watch(r, site, check.Access{Writes: used})
	}
}

func (h Half) buffers() []datatype.Buffer {
	if h.Peer == request.ProcNull {
		return nil
	}
	return []datatype.Buffer{h.Buf}
}

func (c *Comm) watchCollective(r *request.Request, op string) {
	if c.checker != nil {
		c.watch(r, c.Site(op), coll.AccessOf(r))
	}
}

// CheckLeaks reports the requests that the program still holds as it shuts down. It takes the lock.
func (s *Scope) CheckLeaks() error {
	p := s.Process
	p.Engine.Lock()
	defer p.Engine.Unlock()
	if p.checker == nil || p.Engine.Failure() != nil {
		return nil
	}
	return p.checker.Report(check.Summary(p.checker.Leaks(s)))
}

// CheckUnmatched reports the messages that shut-down has withdrawn with cause when nobody held their requests.
func (p *Process) CheckUnmatched(cause error) error {
	if p.checker == nil {
		return nil
	}
	return p.checker.Report(check.Summary(p.checker.Unmatched(cause)))
}

package comm

import (
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/diagnose/check"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/request"
	"github.com/muster-mpi/muster/internal/ulfm"
)

// A Message is one that a matched probe has taken out of matching. The zero Message is the null one.
type Message struct {
	comm    *Comm
	claimed request.Handle // null for the message of the null process
}

// NoProc reports whether m came from a probe of the null process.
func (m Message) NoProc() bool { return m.comm != nil && m.claimed.Null() }

// A Probe says what a probing call does.
type Probe uint8

// The probes are made of these.
const (
	Blocking Probe = 1 << iota // wait for a message
	Matched                    // take it out of matching
)

// Probe looks for a message. The Message is null unless one was found by a Matched probe.
func (c *Comm) Probe(op string, how Probe, source, tag int) (m Message, status request.Status, found bool, err error) {
	site := c.recvSite(op, source, tag)
	if err := c.lockForRecv(source, tag); err != nil {
		return m, request.Empty(), false, site.Wrap(err)
	}
	m, status, found = c.probeLocked(how, source, tag)
	if !found {
		c.engine.Progress()
		m, status, found = c.probeLocked(how, source, tag)
	}
	// Another goroutine may take the message between its arrival and our look.
	for !found && err == nil {
		if err = site.Wrap(c.unreachableLocked(source)); err != nil || how&Blocking == 0 {
			break
		}
		r := c.owner.Messenger.BlockingProbe(c.incoming(source, tag))
		if source == request.AnySource {
			r = c.faults.Guard(r, ulfm.Fail)
		}
		r.Site = site
		if _, err = r.Await(); err == nil {
			m, status, found = c.probeLocked(how, source, tag)
		}
	}
	if c.checker != nil && !m.claimed.Null() {
		c.checker.Hold(m.claimed.Live(), c.recvSite(op, status.Source, status.Tag), c.session.id)
	}
	c.engine.Unlock()
	if !found {
		c.engine.Relax()
	}
	return m, status, found, err
}

// unreachableLocked says why a message that has not come from source may never do so.
func (c *Comm) unreachableLocked(source int) error {
	switch cause := c.faults.Revoked(); {
	case cause != nil:
		return cause
	case source == request.AnySource:
		return c.faults.Unacknowledged(errclass.ProcFailed)
	}
	return c.owner.Table.Lost(c.peers[source])
}

func (c *Comm) probeLocked(how Probe, source, tag int) (Message, request.Status, bool) {
	if c.faults.Revoked() != nil {
		return Message{}, request.Empty(), false
	}
	if source == request.ProcNull {
		return Message{comm: c}, request.FromNullProcess(), true
	}
	_, envelope := c.incoming(source, tag)
	if how&Matched == 0 {
		status, found := c.owner.Messenger.Probe(envelope)
		return Message{}, status, found
	}
	r := c.owner.Messenger.Claim(envelope)
	if r == nil {
		return Message{}, request.Empty(), false
	}
	return Message{c, r.Handle()}, r.Status, true
}

// Comm returns the communicator that the message came on, or nil.
func (m Message) Comm() *Comm { return m.comm }

// Irecv starts to receive the message, and uses it up.
func (m Message) Irecv(op string, buf datatype.Buffer) request.Handle {
	c := m.comm
	if c == nil {
		return request.Refused(c.Wrap(op, errclass.New(errclass.Request, "the message is null")))
	}
	c.engine.Lock()
	r, err := m.claimed.Live(), c.stoppedLocked()
	if cause := c.faults.Revoked(); err == nil && cause != nil && r == nil {
		r = c.owner.Instants.Failed(cause) // The revocation has discarded the message.
		r.Site = c.Site(op)
		return c.unlockWith(r)
	}
	if err == nil && r == nil && !m.NoProc() {
		err = errclass.New(errclass.Request, "the message has already been received")
	}
	if err != nil {
		c.engine.Unlock()
		return request.Refused(c.Wrap(op, err))
	}
	if m.NoProc() {
		return c.unlockWith(c.owner.Instants.New(request.FromNullProcess()))
	}
	r.Reissue()
	r.Site = c.recvSite(op, r.Status.Source, r.Status.Tag)
	check.Shadowed(buf, func(into datatype.Buffer) *request.Request {
		c.owner.Messenger.RecvClaimed(r, into)
		return r
	})
	if c.checker != nil {
		c.checker.Expect(r, r.Site, buf)
		c.watchMessageLocked(r, r.Site, buf)
	}
	return c.unlockWith(r)
}

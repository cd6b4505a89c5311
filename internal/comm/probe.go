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
	m, found, err = c.ProbeStatus(op, how, source, tag, &status)
	return m, status, found, err
}

// ProbeInline is a blocking probe that may leave its message in a ring. The C front reads rings without knowing of
// that, so this is only for the Go API.
func (c *Comm) ProbeInline(op string, source, tag int, status *request.Status) error {
	if c.plainOrWild(source, tag) {
		_, envelope := c.incoming(source, tag)
		c.engine.Lock()
		found := c.fastLocked() && c.owner.Messenger.TryProbe(envelope, status)
		c.engine.Unlock()
		if found {
			return nil
		}
	}
	_, _, err := c.ProbeStatus(op, Blocking, source, tag, status)
	return err
}

// ProbeStatus is Probe without the cost of returning a status by value.
func (c *Comm) ProbeStatus(op string, how Probe, source, tag int, status *request.Status) (Message, bool, error) {
	status.Set(request.AnySource, request.AnyTag, 0)
	if c.plainOrWild(source, tag) {
		c.engine.Lock()
		if c.fastLocked() {
			rank := c.engine.FastPath()
			nothing := how&Blocking == 0 && rank.Unexpected == 0 && rank.Slow == 0 && c.engine.PollIfIdle()
			if !nothing {
				return c.probeAndUnlock(op, how, source, tag, status)
			}
			c.engine.Unlock()
			c.engine.Relax()
			return Message{}, false, nil
		}
		c.engine.Unlock()
	}
	if err := c.lockForRecv(source, tag); err != nil {
		return Message{}, false, c.recvSite(op, source, tag).Wrap(err)
	}
	return c.probeAndUnlock(op, how, source, tag, status)
}

func (c *Comm) probeAndUnlock(op string, how Probe, source, tag int, status *request.Status) (m Message, found bool, err error) {
	m, found = c.probeLocked(how, source, tag, status)
	if !found {
		if how&Blocking != 0 {
			c.engine.SpinWhileIdle()
		}
		worked := c.engine.Step()
		m, found = c.probeLocked(how, source, tag, status)
		if !found && worked {
			c.engine.Progress()
			m, found = c.probeLocked(how, source, tag, status)
		}
	}
	// Another goroutine may take the message between its arrival and our look.
	for !found && err == nil {
		if err = c.unreachableLocked(source); err != nil {
			err = c.recvSite(op, source, tag).Wrap(err)
		}
		if err != nil || how&Blocking == 0 {
			break
		}
		r := c.startProbeLocked(source, tag)
		c.mark(r, op, errclass.From, source, tag)
		if err = r.AwaitInto(nil); err == nil {
			m, found = c.probeLocked(how, source, tag, status)
		}
	}
	if c.checker != nil && !m.claimed.Null() {
		c.checker.Hold(m.claimed.Live(), c.recvSite(op, status.Source, status.Tag), c.session.id)
	}
	c.engine.Unlock()
	if !found {
		c.engine.Relax()
	}
	return m, found, err
}

func (c *Comm) startProbeLocked(source, tag int) *request.Request {
	probe := c.owner.Messenger.BlockingProbe(c.incoming(source, tag))
	r := probe
	if source == request.AnySource {
		r = c.faults.Guard(probe, ulfm.Fail)
	}
	if c.ctx != nil {
		r.EndWith(c.ctx, func() {
			c.owner.Messenger.Withdraw(request.ContextErr(c.ctx), []uint64{c.context}, func(r *request.Request) bool { return r == probe })
		})
	}
	return r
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

// probeLocked sets status only if it finds a message.
func (c *Comm) probeLocked(how Probe, source, tag int, status *request.Status) (Message, bool) {
	if c.faults.Revoked() != nil {
		return Message{}, false
	}
	if source == request.ProcNull {
		*status = request.FromNullProcess()
		return Message{comm: c}, true
	}
	_, envelope := c.incoming(source, tag)
	if c.checker != nil {
		envelope.Source = c.owner.Explorer.ChooseSource(envelope)
	}
	if how&Matched == 0 {
		s, found := c.owner.Messenger.Probe(envelope)
		if found {
			status.Set(s.Source, s.Tag, s.Bytes())
		}
		return Message{}, found
	}
	r := c.owner.Messenger.Claim(envelope)
	if r == nil {
		return Message{}, false
	}
	*status = r.Status
	return Message{c, r.Handle()}, true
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

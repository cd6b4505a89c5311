package comm

import (
	"context"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/diagnose/check"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/request"
)

func (c *Comm) recvSite(op string, source, tag int) errclass.Site {
	site := c.Site(op)
	site.Direction, site.Peer, site.Tag = errclass.From, source, tag
	return site
}

func (c *Comm) checkRecv(source, tag int) error {
	if source == request.AnySource {
		source = 0
	}
	if tag == request.AnyTag {
		tag = 0
	}
	return c.checkSend(source, tag)
}

// enterRecv takes the lock if the arguments are good.
func (c *Comm) enterRecv(source, tag int) error {
	if c.null() {
		return errNull
	}
	if err := c.checkRecv(source, tag); err != nil {
		return err
	}
	return c.enter()
}

func (c *Comm) incoming(source, tag int) (*proc.Peer, p2p.Envelope) {
	envelope := p2p.Envelope{Context: c.context + pointToPointContext, Source: int32(source), Tag: int32(tag)}
	if source == request.AnySource {
		return nil, envelope
	}
	return c.peers[source], envelope
}

// startRecv needs the lock and checked arguments. The message goes to into, which is buf or stands in for it.
func (c *Comm) startRecv(op string, buf, into datatype.Buffer, source, tag int, onFailure wildcardRule) *request.Request {
	if cause := c.revocation(); cause != nil {
		return c.failed(cause)
	}
	if source == request.ProcNull {
		return c.process.Instants.New(request.FromNullProcess())
	}
	from, envelope := c.incoming(source, tag)
	r := c.process.Messenger.Recv(from, envelope, into)
	if c.checker != nil {
		c.checker.Expect(r, c.recvSite(op, source, tag), buf)
	}
	if from == nil {
		return c.guard(r, onFailure)
	}
	return r
}

// beginRecv is startRecv for a call that does nothing else.
func (c *Comm) beginRecv(op string, buf, into datatype.Buffer, source, tag int, onFailure wildcardRule) *request.Request {
	r := c.startRecv(op, buf, into, source, tag, onFailure)
	if c.mark(r, op, errclass.From, source, tag); c.checker != nil {
		c.watchMessage(r, c.recvSite(op, source, tag), buf)
	}
	return r
}

// postRecv is beginRecv for a call that returns to the program before the receive is complete.
func (c *Comm) postRecv(op string, buf datatype.Buffer, source, tag int, onFailure wildcardRule) *request.Request {
	if !check.Race || source == request.ProcNull {
		return c.beginRecv(op, buf, buf, source, tag, onFailure)
	}
	return check.Shadowed(buf, func(into datatype.Buffer) *request.Request {
		return c.beginRecv(op, buf, into, source, tag, onFailure)
	})
}

// Recv is a blocking receive.
func (c *Comm) Recv(op string, buf datatype.Buffer, source, tag int) (status request.Status, err error) {
	err = c.RecvStatus(op, buf, source, tag, &status)
	return status, err
}

// RecvStatus is Recv without the cost of returning a status by value. Status may be nil.
func (c *Comm) RecvStatus(op string, buf datatype.Buffer, source, tag int, status *request.Status) error {
	if c.plain(source, tag) {
		size, received := 0, false
		if c.engine.Lock(); c.clear() {
			from, envelope := c.incoming(source, tag)
			if size, received = c.process.Messenger.TryRecv(from, envelope, buf); received {
				c.engine.Leave()
			}
		}
		if c.engine.Unlock(); received {
			if status != nil {
				status.Set(source, tag, size)
			}
			return nil
		}
	}
	if err := c.enterRecv(source, tag); err != nil {
		if status != nil {
			*status = request.Empty()
		}
		return c.recvSite(op, source, tag).Wrap(err)
	}
	err := c.beginRecv(op, buf, buf, source, tag, giveUp).AwaitInto(status)
	c.engine.Unlock()
	return err
}

// Irecv starts a receive.
func (c *Comm) Irecv(op string, buf datatype.Buffer, source, tag int) request.Handle {
	if c.plain(source, tag) && !check.Race {
		if c.engine.Lock(); c.clear() {
			from, envelope := c.incoming(source, tag)
			r := c.process.Messenger.Recv(from, envelope, buf)
			c.mark(r, op, errclass.From, source, tag)
			h := r.Handle()
			c.engine.Leave()
			c.engine.Unlock()
			return h
		}
		c.engine.Unlock()
	}
	return c.irecv(op, buf, source, tag, stall)
}

func (c *Comm) irecv(op string, buf datatype.Buffer, source, tag int, onFailure wildcardRule) request.Handle {
	if err := c.enterRecv(source, tag); err != nil {
		return request.Refused(c.recvSite(op, source, tag).Wrap(err))
	}
	return c.leaveWith(c.postRecv(op, buf, source, tag, onFailure))
}

// RecvContext is Recv, but withdraws the receive if ctx ends before it has matched.
func (c *Comm) RecvContext(ctx context.Context, buf datatype.Buffer, source, tag int) (request.Status, error) {
	const op = "RecvContext"
	if ctx == nil {
		return request.Empty(), c.Wrap(op, errclass.New(errclass.Arg, "the context is nil"))
	}
	h := c.irecv(op, buf, source, tag, giveUp)
	// A cancel that comes too late finds the receive matched or the handle stale, and does nothing.
	defer context.AfterFunc(ctx, func() { _ = h.Cancel() })()
	if h.Refusal() == nil {
		defer c.engine.Deadline(ctx)()
	}
	status, err := h.Wait()
	if status.Cancelled {
		err = c.recvSite(op, source, tag).Wrap(ctx.Err())
	}
	return status, err
}

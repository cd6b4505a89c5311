package comm

import (
	"context"

	"github.com/muster-mpi/muster/internal/cid"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/diagnose/check"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/request"
	"github.com/muster-mpi/muster/internal/ulfm"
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

// plainOrWild is plain for a receive or probe, which may have wildcards too.
func (c *Comm) plainOrWild(source, tag int) bool {
	return !c.null() && (uint(source) < uint(len(c.peers)) || source == request.AnySource) && (uint(tag) <= MaxTag || tag == request.AnyTag)
}

// lockForRecv takes the lock if the arguments are good.
func (c *Comm) lockForRecv(source, tag int) error {
	if c.null() {
		return errNull
	}
	if err := c.checkRecv(source, tag); err != nil {
		return err
	}
	return c.lockForMessage()
}

func (c *Comm) incoming(source, tag int) (*proc.Peer, p2p.Envelope) {
	envelope := p2p.Envelope{Context: c.context + cid.PointToPoint, Source: int32(source), Tag: int32(tag)}
	if source == request.AnySource {
		return nil, envelope
	}
	return c.peers[source], envelope
}

// startRecvLocked needs checked arguments. The message goes to into, which is buf or stands in for it.
func (c *Comm) startRecvLocked(op string, buf, into datatype.Buffer, source, tag int, onFailure ulfm.WildcardRule) *request.Request {
	if cause := c.faults.Revoked(); cause != nil {
		return c.owner.Instants.Failed(cause)
	}
	if source == request.ProcNull {
		return c.owner.Instants.New(request.FromNullProcess())
	}
	from, envelope := c.incoming(source, tag)
	r := c.owner.Messenger.Recv(from, envelope, into)
	if c.checker != nil {
		c.checker.Expect(r, c.recvSite(op, source, tag), buf)
	}
	if from == nil {
		return c.faults.Guard(r, onFailure)
	}
	return r
}

// beginRecvLocked is startRecvLocked for a call that does nothing else.
func (c *Comm) beginRecvLocked(op string, buf, into datatype.Buffer, source, tag int, onFailure ulfm.WildcardRule) *request.Request {
	r := c.startRecvLocked(op, buf, into, source, tag, onFailure)
	c.mark(r, op, errclass.From, source, tag)
	if c.checker != nil {
		c.watchMessageLocked(r, c.recvSite(op, source, tag), buf)
	}
	c.withdrawLocked(r)
	return r
}

// postRecvLocked is beginRecvLocked for a call that returns to the program before the receive is complete.
func (c *Comm) postRecvLocked(op string, buf datatype.Buffer, source, tag int, onFailure ulfm.WildcardRule) *request.Request {
	if !check.Race || source == request.ProcNull {
		return c.beginRecvLocked(op, buf, buf, source, tag, onFailure)
	}
	return check.Shadowed(buf, func(into datatype.Buffer) *request.Request {
		return c.beginRecvLocked(op, buf, into, source, tag, onFailure)
	})
}

// Recv is a blocking receive.
func (c *Comm) Recv(op string, buf datatype.Buffer, source, tag int) (status request.Status, err error) {
	err = c.RecvStatus(op, buf, source, tag, &status)
	return status, err
}

// RecvStatus is Recv without the cost of returning a status by value. Status may be nil.
func (c *Comm) RecvStatus(op string, buf datatype.Buffer, source, tag int, status *request.Status) error {
	if c.plainOrWild(source, tag) {
		c.engine.Lock()
		if c.fastLocked() {
			return c.recvAndUnlock(op, buf, source, tag, status)
		}
		c.engine.Unlock()
	}
	if err := c.lockForRecv(source, tag); err != nil {
		if status != nil {
			*status = request.Empty()
		}
		return c.recvSite(op, source, tag).Wrap(err)
	}
	if c.ctx != nil && c.checker == nil && source != request.ProcNull && c.faults.Intact() {
		return c.recvAndUnlock(op, buf, source, tag, status)
	}
	err := c.beginRecvLocked(op, buf, buf, source, tag, ulfm.Fail).AwaitInto(status)
	c.engine.Unlock()
	return err
}

// recvAndUnlock is a blocking receive whose arguments are plainOrWild, on an intact communicator without a checker.
func (c *Comm) recvAndUnlock(op string, buf datatype.Buffer, source, tag int, status *request.Status) error {
	realSource, realTag, known := source, tag, true
	if source|tag < 0 {
		_, envelope := c.incoming(source, tag)
		realSource, realTag, known = c.owner.Messenger.Resolve(envelope)
	}
	if known {
		from, envelope := c.incoming(realSource, realTag)
		size, received := c.owner.Messenger.TryRecv(from, envelope, buf)
		if received {
			c.engine.Unlock()
			if status != nil {
				status.Set(realSource, realTag, size)
			}
			return nil
		}
	}
	err := c.beginRecvLocked(op, buf, buf, source, tag, ulfm.Fail).AwaitInto(status)
	c.engine.Unlock()
	return err
}

// Irecv starts a receive.
func (c *Comm) Irecv(op string, buf datatype.Buffer, source, tag int) request.Handle {
	if c.plain(source, tag) && !check.Race {
		c.engine.Lock()
		if c.fastLocked() {
			from, envelope := c.incoming(source, tag)
			r := c.owner.Messenger.Recv(from, envelope, buf)
			c.mark(r, op, errclass.From, source, tag)
			h := r.Handle()
			c.engine.Unlock()
			return h
		}
		c.engine.Unlock()
	}
	if err := c.lockForRecv(source, tag); err != nil {
		return request.Refused(c.recvSite(op, source, tag).Wrap(err))
	}
	return c.unlockWith(c.postRecvLocked(op, buf, source, tag, ulfm.StayPending))
}

// IrecvLocked starts a receive that the C library's front has checked.
func (c *Comm) IrecvLocked(op string, buf datatype.Buffer, source, tag int) *request.Request {
	return c.beginRecvLocked(op, buf, buf, source, tag, ulfm.StayPending)
}

// RecvContext is Recv with a context, but takes a message that is here even if ctx has ended.
func (c *Comm) RecvContext(ctx context.Context, buf datatype.Buffer, source, tag int) (request.Status, error) {
	const op = "RecvContext"
	if ctx == nil {
		return request.Empty(), c.Wrap(op, errclass.New(errclass.Arg, "the context is nil"))
	}
	if err := c.lockForRecv(source, tag); err != nil {
		return request.Empty(), c.recvSite(op, source, tag).Wrap(err)
	}
	defer c.engine.Unlock()
	r := c.beginRecvLocked(op, buf, buf, source, tag, ulfm.Fail)
	if ctx.Done() != nil {
		c.engine.Progress()
		r.WithdrawWith(ctx)
	}
	return r.Await()
}

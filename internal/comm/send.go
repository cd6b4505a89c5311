package comm

import (
	"math"

	"github.com/muster-mpi/muster/internal/cid"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/request"
)

// MaxTag is the largest tag.
const MaxTag = math.MaxInt32

// A Mode is one of the standard's send modes.
type Mode uint8

// The modes.
const (
	Standard Mode = iota
	Synchronous
	Buffered
	Ready // the same as Standard, which is always allowed
)

func (c *Comm) sendSite(op string, dest, tag int) errclass.Site {
	site := c.Site(op)
	site.Direction, site.Peer, site.Tag = errclass.To, dest, tag
	return site
}

// mark gives a request its site field by field: copying a struct that was just built stalls the processor.
func (c *Comm) mark(r *request.Request, op string, direction errclass.Direction, peer, tag int) {
	site := &r.Site
	site.Op, site.Direction, site.Peer, site.Tag = op, direction, peer, tag
}

func (c *Comm) checkSend(dest, tag int) error {
	if uint(dest) < uint(len(c.peers)) && uint(tag) <= MaxTag {
		return nil
	}
	return c.explainPeer(dest, tag)
}

// explainPeer is the check of a rank and tag that must not be wildcards.
func (c *Comm) explainPeer(rank, tag int) error {
	if rank != request.ProcNull && uint(rank) >= uint(len(c.peers)) {
		return errclass.New(errclass.Rank, "there is no rank %d: the communicator's ranks are 0 to %d", rank, len(c.peers)-1)
	}
	return CheckTag(tag)
}

// CheckTag is the check of a tag that must not be a wildcard.
func CheckTag(tag int) error {
	if uint(tag) > MaxTag {
		return errclass.New(errclass.Tag, "tag %d is outside 0 to %d", tag, MaxTag)
	}
	return nil
}

// plain reports whether a call has the usual arguments: a communicator, and a real rank and tag.
func (c *Comm) plain(rank, tag int) bool {
	return c != nil && uint(rank) < uint(len(c.peers)) && uint(tag) <= MaxTag
}

// lockForSend takes the lock if the arguments are good.
func (c *Comm) lockForSend(dest, tag int) error {
	if c.null() {
		return errNull
	}
	if err := c.checkSend(dest, tag); err != nil {
		return err
	}
	return c.lockForMessage()
}

func (c *Comm) outgoing(tag int) p2p.Envelope {
	return p2p.Envelope{Context: c.context + cid.PointToPoint, Source: int32(c.ranks.Rank), Tag: int32(tag)}
}

// startSendLocked needs checked arguments. The checker's messages have a note, and are synchronous because a
// correct program does not rely on buffering.
func (c *Comm) startSendLocked(buf datatype.Buffer, note uint64, dest, tag int, mode Mode) (*request.Request, error) {
	envelope := c.outgoing(tag)
	envelope.Label = note
	switch {
	case c.faults.Revoked() != nil:
		return c.owner.Instants.Failed(c.faults.Revoked()), nil
	case dest == request.ProcNull:
		return c.owner.Instants.New(request.FromNullProcess()), nil
	case mode == Buffered:
		return c.startBufferedLocked(buf, dest, envelope)
	case mode == Synchronous || note != 0 && !c.owner.Explorer.Buffers():
		return c.owner.Messenger.Send(c.peers[dest], envelope, buf, p2p.Synchronous), nil
	}
	return c.owner.Messenger.Send(c.peers[dest], envelope, buf, p2p.Standard), nil
}

// beginSendLocked is startSendLocked for a call that does nothing else.
func (c *Comm) beginSendLocked(op string, buf datatype.Buffer, dest, tag int, mode Mode) (*request.Request, error) {
	r, err := c.startSendLocked(buf, c.noteOn(buf), dest, tag, mode)
	if err != nil {
		return nil, c.sendSite(op, dest, tag).Wrap(err)
	}
	c.mark(r, op, errclass.To, dest, tag)
	if c.checker != nil {
		c.watchMessageLocked(r, c.sendSite(op, dest, tag), buf)
	}
	c.withdrawLocked(r)
	return r, nil
}

// Send is a blocking send.
func (c *Comm) Send(op string, buf datatype.Buffer, dest, tag int, mode Mode) error {
	if mode <= Synchronous && c.plain(dest, tag) {
		c.engine.Lock()
		fast := c.fastLocked()
		sent := fast && mode == Standard && c.owner.Messenger.TrySend(c.peers[dest], c.outgoing(tag), buf)
		if fast && !sent {
			return c.sendAndUnlock(op, buf, dest, tag, mode)
		}
		c.engine.Unlock()
		if sent {
			return nil
		}
	}
	if err := c.lockForSend(dest, tag); err != nil {
		return c.sendSite(op, dest, tag).Wrap(err)
	}
	return c.sendAndUnlock(op, buf, dest, tag, mode)
}

func (c *Comm) sendAndUnlock(op string, buf datatype.Buffer, dest, tag int, mode Mode) error {
	defer c.engine.Unlock()
	r, err := c.beginSendLocked(op, buf, dest, tag, mode)
	if err != nil {
		return err
	}
	return r.AwaitInto(nil)
}

// Isend starts a send.
func (c *Comm) Isend(op string, buf datatype.Buffer, dest, tag int, mode Mode) request.Handle {
	// The usual case is spelt out, here and in the receives, since every call would add to the time of a message.
	if mode == Standard && c.plain(dest, tag) {
		c.engine.Lock()
		if c.fastLocked() {
			r := c.owner.Messenger.Send(c.peers[dest], c.outgoing(tag), buf, p2p.Standard)
			c.mark(r, op, errclass.To, dest, tag)
			h := r.Handle()
			c.engine.Unlock()
			return h
		}
		c.engine.Unlock()
	}
	if err := c.lockForSend(dest, tag); err != nil {
		return request.Refused(c.sendSite(op, dest, tag).Wrap(err))
	}
	r, err := c.beginSendLocked(op, buf, dest, tag, mode)
	if err != nil {
		c.engine.Unlock()
		return request.Refused(err)
	}
	return c.unlockWith(r)
}

// unlockWith ends a nonblocking call: it releases the lock and returns the user's handle.
func (c *Comm) unlockWith(r *request.Request) request.Handle {
	h := r.Handle()
	c.engine.Unlock()
	return h
}

package comm

import (
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/diagnose/check"
	"github.com/muster-mpi/muster/internal/request"
	"github.com/muster-mpi/muster/internal/ulfm"
)

// A Half is the send or the receive of a Sendrecv.
type Half struct {
	Buf       datatype.Buffer
	Peer, Tag int
}

// Isendrecv starts a send and a receive. If both name the same buffer, what is received replaces what is sent.
func (c *Comm) Isendrecv(op string, send, recv Half) request.Handle {
	r, err := c.startSendrecv(op, send, recv)
	if err != nil {
		return request.Refused(err)
	}
	return c.unlockWith(r)
}

// Sendrecv is the blocking form of Isendrecv.
func (c *Comm) Sendrecv(op string, send, recv Half) (status request.Status, err error) {
	err = c.SendrecvStatus(op, &send, &recv, &status)
	return status, err
}

// SendrecvStatus is Sendrecv without the cost of passing structs by value. If the send leaves at once, what remains is
// a plain receive.
func (c *Comm) SendrecvStatus(op string, send, recv *Half, status *request.Status) error {
	if c.plain(send.Peer, send.Tag) && c.plainOrWild(recv.Peer, recv.Tag) && !datatype.Overlap(&send.Buf, &recv.Buf) {
		c.engine.Lock()
		sent := c.fastLocked() && c.owner.Messenger.TrySend(c.peers[send.Peer], c.outgoing(send.Tag), send.Buf)
		if sent {
			return c.recvAndUnlock(op, recv.Buf, recv.Peer, recv.Tag, status)
		}
		c.engine.Unlock()
	}
	r, err := c.startSendrecv(op, *send, *recv)
	if err != nil {
		*status = request.Empty()
		return err
	}
	defer c.engine.Unlock()
	return r.AwaitInto(status)
}

// startSendrecv keeps the lock if it succeeds.
func (c *Comm) startSendrecv(op string, send, recv Half) (*request.Request, error) {
	site := c.recvSite(op, recv.Peer, recv.Tag)
	if !c.null() {
		if err := c.checkSend(send.Peer, send.Tag); err != nil {
			return nil, c.sendSite(op, send.Peer, send.Tag).Wrap(err)
		}
	}
	var inPlace bool
	var err error
	if send.Peer != request.ProcNull && recv.Peer != request.ProcNull {
		inPlace, err = datatype.Replaces(send.Buf, recv.Buf)
	}
	if err == nil {
		err = c.lockForRecv(recv.Peer, recv.Tag)
	}
	if err != nil {
		return nil, site.Wrap(err)
	}
	x := request.BeginSendrecv(c.engine, &c.owner.Sendrecvs)
	x.Site = site
	note := c.noteOn(send.Buf)
	if inPlace {
		x.Staged = datatype.PackInto(x.Staged, send.Buf)
		send.Buf = datatype.FromBytes(x.Staged)
	}
	sending, _ := c.startSendLocked(send.Buf, note, send.Peer, send.Tag, Standard) // Only a buffered send can be refused.
	x.Join(sending, c.startRecvLocked(op, recv.Buf, recv.Buf, recv.Peer, recv.Tag, ulfm.Fail))
	if c.checker != nil {
		c.checker.Follow(&x.Request, site)
		c.watchLocked(&x.Request, site, check.Access{Reads: send.buffers(), Writes: recv.buffers()})
	}
	c.withdrawLocked(&x.Request)
	return &x.Request, nil
}

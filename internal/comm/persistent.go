package comm

import (
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/request"
)

// Each round of a persistent message is a request of its own, so a restart never waits for the transport to let
// go of the round before. A round may start after the communicator was freed, but not after shut-down.

type persistentMessage struct {
	comm      *Comm
	op        string
	buf       datatype.Buffer
	peer, tag int
	mode      Mode
	receives  bool
}

func (p *persistentMessage) Start() (*request.Request, error) {
	if err := p.comm.stopped(); err != nil {
		return nil, err
	}
	if p.receives {
		return p.comm.postRecv(p.op, p.buf, p.peer, p.tag, stall), nil
	}
	return p.comm.beginSend(p.op, p.buf, p.peer, p.tag, p.mode)
}

func (*persistentMessage) Free() {}

// stopped says why work that has outlived its call cannot go on. It needs the lock.
func (c *Comm) stopped() error {
	if c.scope.Closed {
		return errShutDown
	}
	return c.engine.Failure()
}

// SendInit prepares a persistent send.
func (c *Comm) SendInit(op string, buf datatype.Buffer, dest, tag int, mode Mode) (*request.Persistent, error) {
	site := c.sendSite(op, dest, tag)
	if err := c.enterSend(dest, tag); err != nil {
		return nil, site.Wrap(err)
	}
	defer c.engine.Unlock()
	return request.NewPersistent(c.engine, site, &persistentMessage{c, op, buf, dest, tag, mode, false}), nil
}

// RecvInit prepares a persistent receive.
func (c *Comm) RecvInit(op string, buf datatype.Buffer, source, tag int) (*request.Persistent, error) {
	site := c.recvSite(op, source, tag)
	if err := c.enterRecv(source, tag); err != nil {
		return nil, site.Wrap(err)
	}
	defer c.engine.Unlock()
	return request.NewPersistent(c.engine, site, &persistentMessage{c, op, buf, source, tag, Standard, true}), nil
}

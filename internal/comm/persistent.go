package comm

import (
	"cmp"
	"context"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/diagnose/check"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/partitioned"
	"github.com/muster-mpi/muster/internal/request"
	"github.com/muster-mpi/muster/internal/ulfm"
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
	if c := p.comm; c.fastLocked() && c.plain(p.peer, p.tag) && p.mode == Standard && !check.Race {
		if p.receives {
			from, envelope := c.incoming(p.peer, p.tag)
			return c.owner.Messenger.Recv(from, envelope, p.buf), nil
		}
		return c.owner.Messenger.Send(c.peers[p.peer], c.outgoing(p.tag), p.buf, p2p.Standard), nil
	}
	if err := cmp.Or(p.comm.stoppedLocked(), request.ContextErr(p.comm.ctx)); err != nil {
		return nil, err
	}
	if p.receives {
		return p.comm.postRecvLocked(p.op, p.buf, p.peer, p.tag, ulfm.StayPending), nil
	}
	return p.comm.beginSendLocked(p.op, p.buf, p.peer, p.tag, p.mode)
}

func (*persistentMessage) Free() {}

// SendInit prepares a persistent send.
func (c *Comm) SendInit(op string, buf datatype.Buffer, dest, tag int, mode Mode) (*request.Persistent, error) {
	site := c.sendSite(op, dest, tag)
	if err := c.lockForSend(dest, tag); err != nil {
		return nil, site.Wrap(err)
	}
	defer c.engine.Unlock()
	return request.NewPersistent(c.engine, site, &persistentMessage{c, op, buf, dest, tag, mode, false}), nil
}

// RecvInit prepares a persistent receive.
func (c *Comm) RecvInit(op string, buf datatype.Buffer, source, tag int) (*request.Persistent, error) {
	site := c.recvSite(op, source, tag)
	if err := c.lockForRecv(source, tag); err != nil {
		return nil, site.Wrap(err)
	}
	defer c.engine.Unlock()
	return request.NewPersistent(c.engine, site, &persistentMessage{c, op, buf, source, tag, Standard, true}), nil
}

// PartitionedInit prepares a partitioned send or receive of buf in equal parts.
func (c *Comm) PartitionedInit(receives bool, buf datatype.Buffer, partitions, peer, tag int) (*partitioned.Request, error) {
	site := c.sendSite("PsendInit", peer, tag)
	if receives {
		site = c.recvSite("PrecvInit", peer, tag)
	}
	if err := partitioned.CheckPartitions(buf, partitions); err != nil {
		return nil, site.Wrap(err)
	}
	// Neither side may use a wildcard. A context that has ended is left to the round, which revokes.
	if err := c.WithContext(context.Background()).lockForSend(peer, tag); err != nil {
		return nil, site.Wrap(err)
	}
	defer c.engine.Unlock()
	if c.partitioned == nil {
		c.partitioned = &partitioned.Comm{
			Owner: c.owner, Session: &c.session.partitioned, Faults: &c.faults, Checker: c.checker,
			Context: c.context, Rank: c.ranks.Rank, Peers: c.peers,
		}
	}
	p := c.partitioned.InitLocked(site, buf, partitions)
	p.Persistent().RevokeWith(c.ctx, c.revoke)
	return p, nil
}

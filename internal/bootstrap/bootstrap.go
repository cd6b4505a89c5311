// Package bootstrap carries a constructor's messages between ranks that have no communicator of their own yet.
package bootstrap

import (
	"errors"
	"math/bits"

	"github.com/muster-mpi/muster/internal/cid"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/group"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/rank"
	"github.com/muster-mpi/muster/internal/raw"
)

// A Channel is the messages of one call. Its exported methods take the lock.
type Channel struct {
	Owner   *rank.Rank
	Op      string
	Context uint64
	Tag     int
	Label   uint64 // what both ends must agree on
}

// Parentless returns the channel of ranks that have only a string tag in common. Kind is one of cid's kinds of traffic.
func Parentless(owner *rank.Rank, op string, kind uint64, stringTag string) Channel {
	return Channel{Owner: owner, Op: op, Context: cid.Parentless + kind, Tag: int(group.Digest(stringTag) >> 33)}
}

// CheckStringTag says why a string tag cannot be used.
func CheckStringTag(tag string) error {
	const longest = 1023
	if len(tag) > longest {
		return errclass.New(errclass.Arg, "the string tag has %d bytes, and the limit is %d", len(tag), longest)
	}
	return nil
}

// envelope keeps apart the senders that have one rank in different jobs.
func (c Channel) envelope(from, to *proc.Peer) p2p.Envelope {
	source := int32(from.Rank)
	if from.Job != to.Job {
		source = int32(group.Digest(from.Job, from.Rank) >> 33)
	}
	return p2p.Envelope{Context: c.Context, Label: c.Label, Source: source, Tag: int32(c.Tag)}
}

// sendLocked returns at once, so data must not change afterwards.
func (c Channel) sendLocked(to *proc.Peer, data []byte) {
	c.Owner.Messenger.Send(to, c.envelope(c.Owner.Table.Self, to), datatype.FromBytes(data), p2p.Standard).Drop()
}

func (c Channel) recvLocked(from *proc.Peer, data []byte) error {
	if err := c.Owner.Faults.Revoked(c.Context); err != nil {
		return err
	}
	r := c.Owner.Messenger.Recv(from, c.envelope(from, c.Owner.Table.Self), datatype.FromBytes(data))
	r.Site = c.Owner.Site(c.Op)
	_, err := r.Await()
	if _, differ := errors.AsType[p2p.LabelMismatch](err); differ {
		err = errclass.New(errclass.NotSame, "%s gave another group or tag", c.Owner.Table.Describe(from))
	}
	return err
}

// Swap sends own to a peer, and returns what that peer's Swap sends.
func (c Channel) Swap(peer *proc.Peer, own []byte) ([]byte, error) {
	c.Owner.Engine.Lock()
	defer c.Owner.Engine.Unlock()
	ownSize, size := len(own), 0
	c.sendLocked(peer, raw.Bytes(&ownSize))
	c.sendLocked(peer, own)
	if err := c.recvLocked(peer, raw.Bytes(&size)); err != nil {
		return nil, err
	}
	theirs := make([]byte, size)
	return theirs, c.recvLocked(peer, theirs)
}

// NewContext passes a pair of new context ids down a binomial tree over g, together with the flag of its first member.
func (c Channel) NewContext(g *group.Group, ownFlag bool) (context uint64, flag bool, err error) {
	c.Label = group.Digest(c.Label, g.Digest()) &^ p2p.NoteMark // A note would not be compared.
	var m struct {
		context uint64
		flag    bool
		failure errclass.Class
	}
	self := g.RankOf(c.Owner.Table.Self)
	c.Owner.Engine.Lock()
	defer c.Owner.Engine.Unlock()
	reach := self & -self
	if self == 0 {
		m.context, m.flag = c.Owner.Contexts.NewPair(), ownFlag
		reach = 1 << bits.Len(uint(g.Size()))
	} else if err = c.recvLocked(g.Members[self-reach], raw.Bytes(&m)); err != nil {
		m.context, m.failure = 0, errclass.Of(err) // The ranks below must hear that there is no id, and why.
	}
	for step := reach / 2; step > 0; step /= 2 {
		if self+step < g.Size() {
			c.sendLocked(g.Members[self+step], raw.Bytes(&m))
		}
	}
	if m.context == 0 && err == nil {
		err = errclass.New(m.failure, "the call failed at another member of the group")
	}
	return m.context, m.flag, err
}

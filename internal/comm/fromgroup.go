package comm

import (
	"cmp"
	"errors"
	"math/bits"
	"slices"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/info"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/request"
)

// maxStringTag is the longest string tag, in bytes.
const maxStringTag = 1023

// A line carries a constructor's messages between ranks that have no communicator of their own yet.
type line struct {
	process *Process
	op      string
	context uint64
	tag     int32
	label   uint64 // what both ends must agree on
}

func (s *Scope) parentlessLine(op string, offset uint64, stringTag string) line {
	return line{process: s.Process, op: op, context: parentlessContext + offset, tag: int32(digest(stringTag) >> 33)}
}

// envelope keeps apart the senders that have one rank in different jobs.
func (l line) envelope(from, to *proc.Peer) p2p.Envelope {
	source := int32(from.Rank)
	if from.Job != to.Job {
		source = int32(digest(from.Job, from.Rank) >> 33)
	}
	return p2p.Envelope{Context: l.context, Label: l.label, Source: source, Tag: l.tag}
}

// send returns at once, so buf must not change afterwards. It needs the lock.
func (l line) send(to *proc.Peer, buf datatype.Buffer) {
	l.process.Messenger.Send(to, l.envelope(l.process.Table.Self, to), buf, p2p.Standard).Drop()
	l.process.Engine.Leave()
}

// recv needs the lock.
func (l line) recv(from *proc.Peer, buf datatype.Buffer) error {
	if err := l.process.revocation(l.context); err != nil {
		return err
	}
	r := l.process.Messenger.Recv(from, l.envelope(from, l.process.Table.Self), buf)
	r.Site = errclass.Site{Op: l.op, Rank: l.process.Table.Self.Rank}
	_, err := r.Await()
	if _, differ := errors.AsType[p2p.LabelMismatch](err); differ {
		err = errclass.New(errclass.NotSame, "%s gave another group or tag", l.process.Table.Describe(from))
	}
	return err
}

// bridgeTo returns the bridge to the leader of another group than local.
func (l line) bridgeTo(leader *proc.Peer, local []*proc.Peer) (Bridge, error) {
	if slices.Contains(local, leader) {
		return nil, errclass.New(errclass.Rank, "the remote leader is in the local group")
	}
	return func(own string) (string, error) {
		l.process.Engine.Lock()
		defer l.process.Engine.Unlock()
		l.send(leader, plainBuffer([]int{len(own)}))
		l.send(leader, plainBuffer([]byte(own)))
		size := []int{0}
		if err := l.recv(leader, plainBuffer(size)); err != nil {
			return "", err
		}
		theirs := make([]byte, size[0])
		err := l.recv(leader, plainBuffer(theirs))
		return string(theirs), err
	}, nil
}

// announce passes a pair of new context ids down a binomial tree over g, and with it whether the session of the
// first member needs ties.
func (l line) announce(g *Group) (context uint64, tied bool, err error) {
	l.label = digest(l.label, jobRanks(g.members)) &^ p2p.NoteMark // A note would not be compared.
	rank, words := g.Rank(), make([]uint64, 2)
	l.process.Engine.Lock()
	defer l.process.Engine.Unlock()
	reach := rank & -rank
	if rank == 0 {
		words[0], words[1] = l.process.newContextPair(), flag(!g.scope.HasWorld)
		reach = 1 << bits.Len(uint(g.Size()))
	} else if err = l.recv(g.members[rank-reach], plainBuffer(words)); err != nil {
		words = []uint64{0, uint64(errclass.Of(err))} // The ranks below must hear that there is no id, and why.
	}
	for step := reach / 2; step > 0; step /= 2 {
		if rank+step < g.Size() {
			l.send(g.members[rank+step], plainBuffer(words))
		}
	}
	if words[0] == 0 && err == nil {
		err = errclass.New(errclass.Class(words[1]), "the call failed at another member of the group")
	}
	return words[0], words[1] != 0, err
}

func (c *Comm) checkTag(tag int) error { return c.explainPeer(request.ProcNull, tag) }

func checkStringTag(tag string) error {
	if len(tag) > maxStringTag {
		return errclass.New(errclass.Arg, "the string tag has %d bytes, and the limit is %d", len(tag), maxStringTag)
	}
	return nil
}

// CreateGroup is Create, but only the members of g call it. The tag tells apart calls that run at once.
func (c *Comm) CreateGroup(g *Group, tag int) (*Comm, error) {
	const op = "CreateGroup"
	if err := c.checkIntra(); err != nil {
		return nil, c.Wrap(op, err)
	}
	if err := cmp.Or(c.checkSubgroup(g), c.checkTag(tag)); err != nil || g.Rank() == request.Undefined {
		return nil, c.Wrap(op, err)
	}
	context, _, err := line{process: c.process, op: op, context: c.context + groupContext, tag: int32(tag)}.announce(g)
	if err != nil {
		return nil, c.Wrap(op, err)
	}
	return c.scope.newIntra(context, g.members), nil
}

// CreateFromGroup returns a communicator of the group's session. Its members call it with the same tag; for
// others it is nil.
func (g *Group) CreateFromGroup(stringTag string, hints info.Info) (*Comm, error) {
	const op = "CreateFromGroup"
	if g == nil {
		return nil, g.wrap(op, errNullGroup)
	}
	known, err := knownHints(hints)
	if err := cmp.Or(err, checkStringTag(stringTag)); err != nil || g.Rank() == request.Undefined {
		return nil, g.wrap(op, err)
	}
	made, tied, err := g.meet(op, stringTag)
	if err != nil {
		return nil, g.wrap(op, err)
	}
	if made.hints = known; g.scope.spansJobs(g.members) {
		made.connect()
	} else if tied {
		g.scope.tie(New(g.scope, made.context+contextSpan, made.members, made.rank))
	}
	return made, nil
}

// meet makes a communicator of a group that holds the caller.
func (g *Group) meet(op, stringTag string) (made *Comm, tied bool, err error) {
	if err := g.scope.Check(op); err != nil {
		return nil, false, err
	}
	l := g.scope.parentlessLine(op, groupContext, stringTag)
	l.label = digest(stringTag)
	context, tied, err := l.announce(g)
	return g.scope.newIntra(context, g.members), tied, err
}

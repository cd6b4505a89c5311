package comm

import (
	"slices"

	"github.com/muster-mpi/muster/internal/coll"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/request"
)

// partingContext carries the barriers of shut-down, which no revocation ends.
const partingContext = 4

func (c *Comm) iagree(op string, flag uint32, conclude func(tally) error) request.Handle {
	if err := c.enter(); err != nil {
		return request.Refused(c.Wrap(op, err))
	}
	r, err := c.startAgreement(op, flag, conclude)
	if err != nil {
		c.engine.Unlock()
		return request.Refused(c.Wrap(op, err))
	}
	return c.leaveWith(r)
}

// Iagree starts to replace flag with the AND of those that the ranks give: the remote group's, if there is one. It
// fails at every rank or none, namely if a rank has died that not all had acknowledged. The flag is set either way.
func (c *Comm) Iagree(op string, flag *uint32) request.Handle {
	if flag == nil {
		return request.Refused(c.Wrap(op, errclass.New(errclass.Arg, "the flag is nil")))
	}
	return c.iagree(op, *flag, func(outcome tally) error {
		if *flag = outcome.flags[0]; c.inter {
			*flag = outcome.flags[1-c.side()]
		}
		for place, peer := range c.all() {
			if outcome.dead.has(place) && !outcome.acknowledged.has(place) {
				return c.blame(errclass.ProcFailed, peer)
			}
		}
		return nil
	})
}

// Ishrink starts to make the communicator of the ranks that have not died. That is nil if the request is refused, and
// cannot be used before the request completes.
func (c *Comm) Ishrink(op string) (*Comm, request.Handle) {
	if err := c.check(); err != nil {
		return nil, request.Refused(c.Wrap(op, err))
	}
	made := New(c.scope, 0, c.members, c.rank)
	h := c.iagree(op, 0, func(outcome tally) error { return made.succeed(c, outcome) })
	if h.Refusal() != nil {
		return nil, h
	}
	return made, h
}

// Shrink is the blocking form of Ishrink.
func (c *Comm) Shrink(op string) (*Comm, error) {
	made, h := c.Ishrink(op)
	if _, err := h.Wait(); err != nil {
		return nil, err
	}
	return made, nil
}

// succeed makes c the communicator of the survivors of old.
func (c *Comm) succeed(old *Comm, outcome tally) error {
	dead := map[*proc.Peer]bool{}
	for place, peer := range old.all() {
		dead[peer] = outcome.dead.has(place)
	}
	survivors := func(ranks []*proc.Peer) []*proc.Peer {
		return slices.DeleteFunc(slices.Clone(ranks), func(peer *proc.Peer) bool { return dead[peer] })
	}
	c.members = survivors(old.members)
	c.rank, c.peers = slices.Index(c.members, c.process.Table.Self), c.members
	if old.inter {
		remote := survivors(old.peers)
		if len(remote) == 0 {
			return errclass.New(errclass.ProcFailed, "every rank of the remote group has died")
		}
		c.peers, c.inter, c.sides = remote, true, &sides{members: survivors(old.all()), first: old.sides.first}
	}
	c.context = outcome.context
	c.forUser()
	return nil
}

// Converge is the barrier of shut-down: it returns once every rank has called it or, in a job that tolerates that,
// has died. The communicator may have been revoked.
func (c *Comm) Converge(op string) error {
	if err := c.enter(); err != nil {
		return c.Wrap(op, err)
	}
	defer c.engine.Unlock()
	// Another job may differ in its tolerance, and both must choose the same way.
	if c.process.faults.tolerant || slices.ContainsFunc(c.members, c.process.Table.IsGuest) {
		r, err := c.startAgreement(op, 0, func(tally) error { return nil })
		if err == nil {
			_, err = r.Await()
		}
		return c.Wrap(op, err)
	}
	if c.parting == nil {
		c.parting = c.process.Collectives.NewGroup(c.collectiveRanks(), c.context+partingContext, c.context+partingContext)
	}
	return c.Wrap(op, c.parting.Run(&coll.Call{Kind: coll.Barrier}, c.Site(op)))
}

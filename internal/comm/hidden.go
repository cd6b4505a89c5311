package comm

import (
	"cmp"

	"github.com/muster-mpi/muster/internal/cid"
	"github.com/muster-mpi/muster/internal/diagnose"
	"github.com/muster-mpi/muster/internal/rank"
)

// DupHidden returns a communicator of the same ranks for a window or file, without attributes, hints or a checker.
// If a rank has a problem, all fail. Otherwise the caller goes on to work on the result, and must call Finish.
func (c *Comm) DupHidden(op string, problem error) (*Comm, error) {
	context, err := c.agreeOnContext(op, problem)
	if err != nil {
		return nil, err
	}
	return c.session.newHidden(context, c.ranks).inheritFrom(c), nil
}

// inheritFrom makes c share the revocation of its parent until Finish.
func (c *Comm) inheritFrom(parent *Comm) *Comm {
	c.engine.Lock()
	defer c.engine.Unlock()
	c.faults.Inherit(&parent.faults)
	return c
}

// Finish ends a constructor that has worked on c itself, and returns its outcome.
func (c *Comm) Finish(err error) error {
	c.engine.Lock()
	defer c.engine.Unlock()
	c.faults.Disinherit()
	return cmp.Or(err, c.faults.Revoked())
}

// AttachLocked makes o the window or file that the communicator belongs to, until DetachLocked.
func (c *Comm) AttachLocked(o rank.Object) { c.owner.AttachLocked(o, c.context, c.session.id) }

// DetachLocked undoes AttachLocked.
func (c *Comm) DetachLocked() { c.owner.DetachLocked(c.context) }

// DescribeLocked describes the communicator as that of a kind of object. The result needs the lock too.
func (c *Comm) DescribeLocked(kind diagnose.Kind) *diagnose.CommInfo {
	described := &diagnose.CommInfo{
		Kind: kind, Name: c.name, Context: c.context + cid.PointToPoint,
		Collectives: map[uint64]diagnose.Sequence{
			c.context + cid.Collective:      c.collectives,
			c.context + cid.LocalCollective: c.collectives,
			c.context + cid.Finalize:        c.finalizer,
		},
	}
	if c.nonblocking != c.collectives {
		described.Collectives[c.context+cid.Nonblocking] = c.nonblocking
	}
	if c.used { // Before that, a constructor may still be filling it in.
		described.Members = c.ranks.All.Members
	}
	return described
}

// Private returns a handle without a context for the messages of a collective that is written above this package. No
// receive of the program's matches them, and they must not have the tag 0, which is DistGraphCreate's.
func (c *Comm) Private() *Comm { return c.session.newHidden(c.context+cid.Edges, c.ranks) }

package comm

import (
	"unsafe"

	"github.com/muster-mpi/muster/internal/info"
	"github.com/muster-mpi/muster/internal/request"
)

// Dup returns a communicator with the same groups and topology, the given hints, and the attributes that the keys'
// callbacks copy.
func (c *Comm) Dup(op string, hints info.Info) (*Comm, error) {
	known, problem := knownHints(hints)
	context, err := c.agree(op, problem)
	if err != nil {
		return nil, c.Wrap(op, err)
	}
	dup := c.twin(context, known)
	if err := c.copyAttributes(dup); err != nil {
		return nil, c.Wrap(op, err)
	}
	return dup, nil
}

// Idup starts a Dup. The new communicator, which is nil if the request is refused, cannot be used before the
// request completes. Attributes are copied at once.
func (c *Comm) Idup(op string, hints info.Info) (*Comm, request.Handle) {
	context, err := c.proposeContext()
	if err != nil {
		return nil, request.Refused(c.Wrap(op, err))
	}
	known, err := knownHints(hints)
	dup := c.twin(context, known)
	h := c.everyone().Icollective(op, broadcastOf(unsafe.Slice(&dup.context, 1), 0))
	if h.Refusal() != nil {
		return nil, h
	}
	if err == nil {
		err = c.copyAttributes(dup)
	}
	if err != nil {
		_ = h.Free() // The broadcast runs on for the other ranks.
		return nil, request.Refused(c.Wrap(op, err))
	}
	return dup, h
}

// twin shares c's groups and topology, so a duplicate costs the same however many ranks it has.
func (c *Comm) twin(context uint64, hints info.Info) *Comm {
	dup := New(c.scope, context, c.members, c.rank).forUser()
	dup.peers, dup.inter, dup.sides, dup.topology, dup.hints = c.peers, c.inter, c.sides, c.topology, hints
	return dup
}

func (c *Comm) copyAttributes(dup *Comm) error {
	err := c.attributes.CopyTo(c, &dup.attributes)
	if err != nil {
		_ = dup.DeleteAttrs() // The copy's failure is the one to report.
	}
	return err
}

package comm

import (
	"github.com/muster-mpi/muster/internal/info"
	"github.com/muster-mpi/muster/internal/raw"
	"github.com/muster-mpi/muster/internal/request"
)

// Dup returns a communicator with the same groups and topology, the given hints, and the attributes that the keys'
// callbacks copy.
func (c *Comm) Dup(op string, hints info.Info) (*Comm, error) {
	known, problem := hints.ForComm()
	context, err := c.agreeOnContext(op, problem)
	if err != nil {
		return nil, c.Wrap(op, err)
	}
	dup := c.newDup(context, known)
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
	known, err := hints.ForComm()
	dup := c.newDup(context, known)
	h := c.everyone().Icollective(op, bcastOf(raw.Bytes(&dup.context), 0))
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

// newDup shares c's groups and topology.
func (c *Comm) newDup(context uint64, hints info.Info) *Comm {
	dup := c.session.newHidden(context, c.ranks)
	dup.topology, dup.hints = c.topology, hints
	return dup.forProgram()
}

func (c *Comm) copyAttributes(dup *Comm) error {
	err := c.attributes.CopyTo(c.self, &dup.attributes)
	if err != nil {
		_ = dup.DeleteAttrs() // The copy's failure is the one to report.
	}
	return err
}

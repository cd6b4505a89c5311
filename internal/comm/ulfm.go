package comm

import (
	"github.com/muster-mpi/muster/internal/cid"
	"github.com/muster-mpi/muster/internal/coll"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/group"
	"github.com/muster-mpi/muster/internal/request"
	"github.com/muster-mpi/muster/internal/ulfm"
)

// Revoke ends the communicator's messages and collectives at all its ranks, and waits for none of them.
func (c *Comm) Revoke() error {
	if err := c.Lock(); err != nil {
		return c.Wrap("Revoke", err)
	}
	defer c.engine.Unlock()
	c.faults.Revoke()
	c.engine.Progress()
	return nil
}

// IsRevoked reports whether the news of a Revoke has reached the caller.
func (c *Comm) IsRevoked() (bool, error) {
	if err := c.Lock(); err != nil {
		return false, c.Wrap("IsRevoked", err)
	}
	defer c.engine.Unlock()
	c.engine.Progress()
	return c.faults.Revoked() != nil, nil
}

// Failed returns the ranks that the caller knows to have died, in the order in which it learnt so. With
// onlyAcknowledged it stops after those that AckFailed has covered.
func (c *Comm) Failed(op string, onlyAcknowledged bool) (*Group, error) {
	if err := c.Lock(); err != nil {
		return nil, c.Wrap(op, err)
	}
	defer c.engine.Unlock()
	if onlyAcknowledged {
		return &Group{c.session, group.Of(c.faults.Acknowledged()...)}, nil
	}
	return &Group{c.session, group.Of(c.faults.Dead()...)}, nil
}

// AckFailed acknowledges the first count of the ranks that Failed returns, and returns how many now are.
func (c *Comm) AckFailed(op string, count int) (int, error) {
	if err := c.Lock(); err != nil {
		return 0, c.Wrap(op, err)
	}
	defer c.engine.Unlock()
	if count < 0 {
		return 0, c.Wrap(op, errclass.New(errclass.Arg, "the count %d is negative", count))
	}
	return c.faults.Acknowledge(count), nil
}

// startAgreement tells conclude whether the context has ended the request meanwhile. The others still get the caller's vote.
func (c *Comm) startAgreement(op string, flag uint32, conclude func(outcome ulfm.Outcome, abandoned bool) error) request.Handle {
	if err := c.Lock(); err != nil {
		return request.Refused(c.Wrap(op, err))
	}
	defer c.engine.Unlock()
	var r *request.Request
	r, err := c.faults.Agree(c.Site(op), flag, func(outcome ulfm.Outcome) error {
		abandoned := r != nil && r.Completed()
		if err := conclude(outcome, abandoned); !abandoned {
			return err
		}
		return r.Status.Err()
	})
	if err != nil {
		return request.Refused(c.Wrap(op, err))
	}
	return r.AbandonWith(c.ctx).Handle()
}

// Iagree starts to replace flag with the AND of those that the ranks give: the remote group's, if there is one. It
// fails at every rank or none, namely if a rank has died that not all had acknowledged. The flag is set either way.
func (c *Comm) Iagree(op string, flag *uint32) request.Handle {
	if flag == nil {
		return request.Refused(c.Wrap(op, errclass.New(errclass.Arg, "the flag is nil")))
	}
	return c.startAgreement(op, *flag, func(outcome ulfm.Outcome, abandoned bool) error {
		if !abandoned {
			*flag = outcome.Flag()
		}
		return outcome.Err()
	})
}

// Ishrink starts to make the communicator of the ranks that have not died. That is nil if the request is refused, and
// cannot be used before the request completes.
func (c *Comm) Ishrink(op string) (*Comm, request.Handle) {
	if err := c.Check(); err != nil {
		return nil, request.Refused(c.Wrap(op, err))
	}
	made := c.session.newHidden(0, group.Intra(c.ranks.Local, c.ranks.Rank))
	h := c.startAgreement(op, 0, func(outcome ulfm.Outcome, abandoned bool) error {
		survivors, err := outcome.Survivors()
		if err == nil {
			made.context, made.ranks, made.peers = outcome.Context(), survivors, survivors.Peers.Members
			if abandoned {
				made.faults.Revoke() // The others must not wait for this rank on it.
			} else {
				made.forProgram()
			}
		}
		return err
	})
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

// FinalizeBarrier returns once every rank has called it or, in a job that tolerates that, has died. The communicator
// may have been revoked.
func (c *Comm) FinalizeBarrier(op string) error {
	// Another job may differ in its tolerance, and both must choose the same way.
	if c.owner.Faults.Tolerant || c.SpansJobs() {
		_, err := c.startAgreement(op, 0, func(ulfm.Outcome, bool) error { return nil }).Wait()
		return err
	}
	if err := c.Lock(); err != nil {
		return c.Wrap(op, err)
	}
	defer c.engine.Unlock()
	if c.finalizer == nil {
		c.finalizer = c.owner.Collectives.NewComm(&c.ranks, c.context+cid.Finalize, c.context+cid.Finalize)
		c.finalizer.Sparse = true
	}
	return c.Wrap(op, c.finalizer.Run(&coll.Call{Kind: coll.Barrier}, c.Site(op)))
}

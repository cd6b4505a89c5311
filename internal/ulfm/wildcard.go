package ulfm

import (
	"github.com/muster-mpi/muster/internal/cid"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/p2p/list"
	"github.com/muster-mpi/muster/internal/request"
)

// A WildcardRule says what becomes of a receive from any source while a death has not been acknowledged: nobody knows
// whether the dead rank was the one to send.
type WildcardRule bool

// The rules.
const (
	Fail        WildcardRule = false // it fails with ProcFailed
	StayPending WildcardRule = true  // it stays posted, and waiting for it returns ProcFailedPending
)

// A wildcard stands in for the messenger's request, in a rank that tolerates deaths or has connected to another job.
type wildcard struct {
	request.Request
	comm    *Comm
	inner   *request.Request
	rule    WildcardRule
	failure error
	inComm  list.Node[wildcard]
}

// GuardWildcards makes Guard take effect, since from now on the rank may outlive a peer.
func (s *State) GuardWildcards() {
	if s.wildcards == nil {
		s.wildcards = map[*request.Request]*wildcard{}
	}
}

// Guard returns the request that the caller is to use in place of a receive or probe from any source.
func (c *Comm) Guard(r *request.Request, rule WildcardRule) *request.Request {
	s := c.state
	if s.wildcards == nil || r.Released() {
		return r
	}
	w := s.spareWildcards.Get()
	if w == nil {
		w = &wildcard{}
		w.Init(s.Engine, w)
	}
	w.Begin()
	w.comm, w.inner, w.rule, w.failure = c, r, rule, nil
	s.wildcards[r] = w
	c.wildcards.Push(&w.inComm, w)
	r.Observe(w)
	if c.acknowledged < len(c.Dead()) {
		c.checkWildcards()
	}
	return &w.Request
}

func (w *wildcard) Released(inner *request.Request) {
	delete(w.comm.state.wildcards, inner)
	w.comm.wildcards.Remove(&w.inComm)
	w.Status, w.inner = inner.Status, nil
	if w.failure != nil {
		w.Status.SetErr(w.failure)
	}
	inner.Drop()
	w.Stall(nil)
	w.Finish()
}

func (w *wildcard) Cancel() error {
	if w.inner == nil {
		return nil
	}
	w.Stall(nil) // Whether it is withdrawn or has matched, it no longer depends on who has died.
	return w.inner.Operation().Cancel()
}

func (w *wildcard) Recycle() { w.comm.state.spareWildcards.Put(w) }

// Unacknowledged returns an error of a class if a rank that could send has died, and Acknowledge has not covered it.
func (c *Comm) Unacknowledged(class errclass.Class) error {
	for _, peer := range c.Dead()[c.acknowledged:] {
		if c.ranks.Peers.Has(peer) {
			return c.blame(class, peer)
		}
	}
	return nil
}

// CheckWildcards applies their rules to those that have not matched, if there has been a death since the last time.
func (s *State) CheckWildcards() {
	if s.deathsChecked == len(s.deaths) {
		return
	}
	s.deathsChecked = len(s.deaths)
	comms := map[*Comm]bool{}
	for _, w := range s.wildcards {
		comms[w.comm] = true
	}
	for c := range comms {
		c.checkWildcards()
	}
}

func (c *Comm) checkWildcards() {
	s := c.state
	if c.wildcards.Empty() || len(s.deaths) == 0 {
		return
	}
	for w := range c.wildcards.All {
		w.Stall(nil)
	}
	s.Messenger.Withdraw(errclass.ProcFailed, []uint64{*c.context + cid.PointToPoint}, func(r *request.Request) bool {
		switch w := s.wildcards[r]; {
		case w == nil:
		case w.rule == StayPending:
			w.Stall(w.comm.Unacknowledged(errclass.ProcFailedPending))
		default:
			w.failure = w.comm.Unacknowledged(errclass.ProcFailed)
			return w.failure != nil
		}
		return false
	})
}

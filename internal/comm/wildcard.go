package comm

import (
	"slices"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/request"
)

// A wildcardRule says what becomes of a receive from any source while a death has not been acknowledged: nobody knows
// whether the dead rank was the one to send.
type wildcardRule bool

const (
	giveUp wildcardRule = false // it fails with ProcFailed
	stall  wildcardRule = true  // it stays posted, and waiting for it returns ProcFailedPending
)

// A wildcard stands in for the messenger's request, in a rank that tolerates deaths or has met another job.
type wildcard struct {
	request.Request
	comm    *Comm
	inner   *request.Request
	rule    wildcardRule
	verdict error
}

// guard returns the request that the caller is to use in place of a receive or arrival from any source.
func (c *Comm) guard(r *request.Request, rule wildcardRule) *request.Request {
	f := &c.process.faults
	if f.wildcards == nil || r.Released() {
		return r
	}
	w := f.spareWildcards.Get()
	if w == nil {
		w = &wildcard{}
		w.Init(c.engine, w)
	}
	w.Begin()
	w.comm, w.inner, w.rule, w.verdict = c, r, rule, nil
	f.wildcards[r] = w
	r.Observe(w)
	if c.acknowledged < len(c.failures()) {
		c.process.judgeWildcards()
	}
	return &w.Request
}

func (w *wildcard) Released(inner *request.Request) {
	delete(w.comm.process.faults.wildcards, inner)
	if w.Status, w.inner = inner.Status, nil; w.verdict != nil {
		w.Status.SetErr(w.verdict)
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

func (w *wildcard) Recycle() { w.comm.process.faults.spareWildcards.Put(w) }

// unacknowledged returns an error of a class if a rank that could send has died, and AckFailed has not covered it.
func (c *Comm) unacknowledged(class errclass.Class) error {
	for _, peer := range c.failures()[c.acknowledged:] {
		if slices.Contains(c.peers, peer) {
			return c.blame(class, peer)
		}
	}
	return nil
}

// judgeWildcards applies their rules to those that have not matched.
func (p *Process) judgeWildcards() {
	if len(p.faults.wildcards) == 0 {
		return
	}
	for _, w := range p.faults.wildcards {
		w.Stall(nil)
	}
	p.Messenger.Withdraw(errclass.ProcFailed, func(_ uint64, r *request.Request) bool {
		switch w := p.faults.wildcards[r]; {
		case w == nil:
		case w.rule == stall:
			w.Stall(w.comm.unacknowledged(errclass.ProcFailedPending))
		default:
			w.verdict = w.comm.unacknowledged(errclass.ProcFailed)
			return w.verdict != nil
		}
		return false
	})
}

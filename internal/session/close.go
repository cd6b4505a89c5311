package session

import (
	"cmp"
	"slices"
	"sync"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/errclass"
)

const closeOp = "Close"

var errUnmatched = errclass.New(errclass.Other, "MPI was shut down before the operation was matched")

// Close deletes the attributes of Self and then of World, and ends the session together with the ranks that it is
// tied to. If it is the rank's last, everything that is in flight is finished, freed requests included, and what
// can no longer be matched fails. A delete callback's error is returned, but does not stop the rest.
func (s *Session) Close() error {
	if err := s.Scope().Check(closeOp); err != nil {
		return err
	}
	r := s.rank
	r.Engine.Lock()
	again := s.closing
	s.closing = true
	r.Engine.Unlock()
	if again {
		return s.scope.Wrap(closeOp, errclass.New(errclass.Session, "the session is being closed"))
	}
	callbacks := cmp.Or(s.self.DeleteAttrs(), s.world.DeleteAttrs(), s.scope.AbandonFiles(closeOp))

	if err := s.refuseOpenEpoch(); err != nil {
		return s.scope.Wrap(closeOp, err)
	}
	leaks := s.scope.CheckLeaks()
	last, err := s.takeLeave()
	var leftovers error
	if err == nil {
		leftovers = s.scope.Audit(closeOp)
	}
	if err == nil && last {
		err = s.flush(nil)
	}
	r.Engine.Lock()
	s.scope.Close(errUnmatched, last && r.open == 0)
	r.presence.scopes = slices.DeleteFunc(r.presence.scopes, func(scope *comm.Scope) bool { return scope.Closed })
	findings := cmp.Or(leaks, r.CheckUnmatched(errUnmatched))
	r.Engine.Unlock()
	if err == nil && last {
		r.awaitOwnFamily()
		err = r.tellLauncher()
	}
	if last {
		r.stopProfile()
	}
	return cmp.Or(findings, leftovers, s.scope.Wrap(closeOp, cmp.Or(err, callbacks)))
}

// takeLeave runs two barriers on each tie, and reports whether the rank has no other session.
//
// After the first, nobody there posts another receive, so a send without one can be withdrawn. After the second,
// every rank has had its answers and every message has left, so a receive without one can be too. The ties do not
// wait for each other, since their other ends may lie in sessions that a peer closes one after another.
func (s *Session) takeLeave() (last bool, err error) {
	r := s.rank
	r.Engine.Lock()
	ties := slices.Concat(s.scope.Ties, s.scope.Bonds())
	if len(ties) == 0 {
		ties = []*comm.Comm{s.self}
	}
	r.Engine.Helpers += len(ties) - 1 // One of those that have not ended stands for the caller.
	r.Engine.Unlock()

	errs, waiting := make([]error, len(ties)), len(ties)
	leave := func(i int) {
		defer r.addHelpers(-1)
		err := ties[i].Converge(closeOp)
		r.Engine.Lock()
		if waiting--; waiting == 0 {
			r.open--
			last = r.open == 0
		}
		withdraw := last
		r.Engine.Unlock()
		if err == nil && withdraw {
			err = s.flush(errUnmatched)
		}
		if err == nil {
			err = ties[i].Converge(closeOp)
		}
		errs[i] = err
	}
	var all sync.WaitGroup
	for i := 1; i < len(ties); i++ {
		all.Go(func() { leave(i) })
	}
	leave(0) // Here, a report finds the program's call on the stack.
	all.Wait()
	r.addHelpers(1)
	return last, cmp.Or(errs...)
}

func (r *Rank) addHelpers(n int) {
	r.Engine.Lock()
	defer r.Engine.Unlock()
	r.Engine.Helpers += n
}

func (s *Session) flush(cause error) error {
	engine := s.rank.Engine
	engine.Lock()
	defer engine.Unlock()
	engine.Progress()
	if s.rank.open > 0 {
		cause = nil // Another goroutine has opened a session meanwhile, whose sends may yet be matched.
	}
	flushed := s.rank.Messenger.Flush(cause)
	flushed.Site = s.self.Site(closeOp)
	_, err := flushed.Await()
	return err
}

// refuseOpenEpoch calls a Close off while a window has an epoch open. A peer may be waiting for that epoch to end,
// and would never join the shut-down.
func (s *Session) refuseOpenEpoch() error {
	r := s.rank
	r.Engine.Lock()
	defer r.Engine.Unlock()
	if r.Windows == nil {
		return nil
	}
	err := r.Windows.OpenEpoch(&s.scope)
	s.closing = err == nil
	return err
}

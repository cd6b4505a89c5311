package session

import (
	"cmp"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/diagnose/check"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/rank"
)

const closeOp = "Close"

var errUnmatched = errclass.New(errclass.Other, "MPI was shut down before the operation was matched")

// Close deletes the attributes of Self and then of World, and ends the session together with the ranks that it shares
// communicators with. If it is the rank's last, everything that is in flight is finished, freed requests included, and
// what can no longer be matched fails. A delete callback's error is returned, but does not stop the rest.
func Close(s *comm.Session) error {
	if err := s.Check(closeOp); err != nil {
		return err
	}
	r := s.Owner()
	r.Engine.Lock()
	again := s.SetClosingLocked(true)
	r.Engine.Unlock()
	if again {
		return s.Wrap(closeOp, errclass.New(errclass.Session, "the session is being closed"))
	}
	callbacks := cmp.Or(s.Self().DeleteAttrs(), s.World().DeleteAttrs(), finalizeObjects(s))
	if err := checkObjects(s); err != nil {
		return s.Wrap(closeOp, err)
	}
	findings := checkLeaks(s)
	last, err := barriers(s)

	r.Engine.Lock()
	var leftovers error
	if err == nil {
		leftovers = s.AuditLocked(closeOp)
	}
	if err == nil && last {
		err = drainLocked(r, nil)
	}
	s.CloseLocked(errUnmatched, last && r.FinalizedLocked())
	if r.Checker != nil {
		findings = cmp.Or(findings, r.Checker.Report(check.Summary(r.Checker.Unmatched(errUnmatched))))
	}
	r.Engine.Unlock()

	if p := processOf(r); p != nil && last {
		if err == nil {
			p.dynamic.AwaitChildren()
			err = p.tellLauncher()
		}
		p.tools.StopProfile()
	}
	return cmp.Or(findings, leftovers, s.Wrap(closeOp, cmp.Or(err, callbacks)))
}

func finalizeObjects(s *comm.Session) (err error) {
	r := s.Owner()
	r.Engine.Lock()
	objects := r.ObjectsLocked(s.ID())
	r.Engine.Unlock()
	for _, o := range objects {
		err = cmp.Or(err, o.Finalize(closeOp))
	}
	return err
}

// checkObjects calls a Close off while a window has an epoch open. A peer may be waiting for that epoch to end, and
// would never join the barriers.
func checkObjects(s *comm.Session) error {
	r := s.Owner()
	r.Engine.Lock()
	defer r.Engine.Unlock()
	for _, o := range r.ObjectsLocked(s.ID()) {
		if err := o.CheckFinalizeLocked(); err != nil {
			s.SetClosingLocked(false)
			return err
		}
	}
	return nil
}

// checkLeaks has the checker report the requests that the program still holds.
func checkLeaks(s *comm.Session) error {
	r := s.Owner()
	r.Engine.Lock()
	defer r.Engine.Unlock()
	if r.Checker == nil || r.Engine.Failure() != nil {
		return nil
	}
	return r.Checker.Report(check.Summary(r.Checker.Leaks(s.ID())))
}

// barriers runs two on each set of ranks that the session ends with, and reports whether the rank has no other session.
//
// After the first, nobody there posts another receive, so a send without one can be withdrawn. After the second,
// every rank has had its answers and every message has left, so a receive without one can be too. The sets do not
// wait for each other, since their other ends may lie in sessions that a peer closes one after another.
func barriers(s *comm.Session) (last bool, err error) {
	r := s.Owner()
	r.Engine.Lock()
	sets := s.FinalizersLocked()
	r.Engine.Unlock()
	if len(sets) == 0 {
		sets = []*comm.Comm{s.Self()}
	}
	var addresses *directory
	if p := processOf(r); p != nil {
		addresses = p.directory
	}
	errs, waiting := make([]error, len(sets)), len(sets)
	r.Engine.Fork(len(sets), func(i int) {
		err := addresses.gather(sets[i])
		if err == nil {
			err = sets[i].FinalizeBarrier(closeOp)
		}
		r.Engine.Lock()
		waiting--
		if waiting == 0 {
			r.LeaveSessionLocked()
			last = r.FinalizedLocked()
		}
		if err == nil && last {
			err = drainLocked(r, errUnmatched)
		}
		r.Engine.Unlock()
		if err == nil {
			err = sets[i].FinalizeBarrier(closeOp)
		}
		errs[i] = err
	})
	return last, cmp.Or(errs...)
}

// drainLocked waits until no message is in flight. Given a cause, it fails the sends that have no receive.
func drainLocked(r *rank.Rank, cause error) error {
	r.Engine.Progress()
	if !r.FinalizedLocked() {
		cause = nil // Another goroutine has opened a session meanwhile, whose sends may yet be matched.
	}
	drained := r.Messenger.Drain(cause)
	drained.Site = r.Site(closeOp)
	_, err := drained.Await()
	return err
}

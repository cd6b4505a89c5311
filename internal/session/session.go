package session

import (
	"cmp"
	"slices"
	"sync"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/proc"
)

// A Session is one use of MPI by a rank, from its opening to Close. Its methods accept nil.
type Session struct {
	rank  *Rank
	scope comm.Scope

	world, self *comm.Comm
	parent      *comm.Comm
	closing     bool // the engine's lock guards it
}

// Open starts a session of the world model. The nth of each rank shares a world with the nth of the others, and
// they close together.
func (r *Rank) Open() *Session {
	s := r.OpenLocal()
	r.Engine.Lock()
	first := r.opened == 0
	newWorld := func() *comm.Comm {
		r.opened++
		return comm.New(&s.scope, comm.PredefinedContext(r.opened), r.Table.World, r.Table.Self.Rank)
	}
	s.world = newWorld().Predefine("MPI_COMM_WORLD")
	s.scope.HasWorld, s.scope.Ties = true, []*comm.Comm{newWorld()}
	r.Engine.Unlock()
	if first {
		s.meetParents()
	}
	return s
}

// Sessionless returns a session for ports and names, which has no communicators and is never closed.
func (r *Rank) Sessionless() *Session {
	return &Session{rank: r, scope: comm.Scope{Process: &r.Process}}
}

// OpenLocal starts one of the standard's sessions. It concerns no other rank until it makes communicators from its
// process sets, and it has no world.
func (r *Rank) OpenLocal() *Session {
	defer func() { _ = r.tellLauncher() }() // If the launcher is gone, this process is about to follow it.
	r.Engine.Lock()
	defer r.Engine.Unlock()
	r.open++
	s := &Session{rank: r}
	s.scope = comm.Scope{Process: &r.Process, Session: s}
	r.presence.scopes = append(r.presence.scopes, &s.scope)
	s.self = comm.New(&s.scope, r.NewContext(), []*proc.Peer{r.Table.Self}, 0).Predefine("MPI_COMM_SELF")
	return s
}

// Of returns the session that a scope belongs to, or nil for nil.
func Of(scope *comm.Scope) *Session {
	if scope == nil {
		return nil
	}
	return scope.Session.(*Session)
}

// Rank returns the rank that the session runs on.
func (s *Session) Rank() *Rank {
	if s == nil {
		return nil
	}
	return s.rank
}

// World returns the communicator of all ranks, or nil for a local session.
func (s *Session) World() *comm.Comm {
	if s == nil {
		return nil
	}
	return s.world
}

// Self returns the communicator of this rank alone.
func (s *Session) Self() *comm.Comm {
	if s == nil {
		return nil
	}
	return s.self
}

// Scope returns what the session's communicators share, and its process sets.
func (s *Session) Scope() *comm.Scope {
	if s == nil {
		return nil
	}
	return &s.scope
}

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

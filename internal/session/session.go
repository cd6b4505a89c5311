package session

import (
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/proc"
)

// A Session is one use of MPI by a rank, from Open to Close.
type Session struct {
	rank  *Rank
	scope comm.Scope

	world, self *comm.Comm
	// private carries the barriers of Close, whatever the user has done to the world.
	private *comm.Comm
	closing bool
}

// Open starts a session. The nth session of each rank shares a world with the nth of the others.
func (r *Rank) Open() *Session {
	const contextsPerSession = 3
	r.Engine.Lock()
	defer r.Engine.Unlock()
	first := r.opened * contextsPerSession
	r.opened++
	r.open++
	s := &Session{rank: r, scope: comm.Scope{Process: &r.Process}}
	table := r.Table
	s.world = comm.New(&s.scope, comm.PredefinedContext(first), table.World, table.Self.Rank)
	s.self = comm.New(&s.scope, comm.PredefinedContext(first+1), []*proc.Peer{table.Self}, 0)
	s.private = comm.New(&s.scope, comm.PredefinedContext(first+2), table.World, table.Self.Rank)
	return s
}

// World returns the communicator of all ranks.
func (s *Session) World() *comm.Comm { return s.world }

// Self returns the communicator of this rank alone.
func (s *Session) Self() *comm.Comm { return s.self }

// Scope returns what the session's communicators share.
func (s *Session) Scope() *comm.Scope { return &s.scope }

var errUnmatched = errclass.New(errclass.Other, "MPI was shut down before the operation was matched")

// Close ends the session, together with the other ranks. If it is the rank's last, everything that is in flight
// is finished, freed requests included, and what can no longer be matched fails.
func (s *Session) Close() error {
	const op = "Close"
	r := s.rank
	r.Engine.Lock()
	again, last := s.closing, r.open == 1
	if s.closing = true; !again {
		r.open--
	}
	r.Engine.Unlock()
	if again {
		return s.private.Wrap(op, errclass.New(errclass.Session, "the session is already closed"))
	}

	// After the first barrier nobody posts another receive, so a send without one can be withdrawn. After the
	// second, every rank has had its answers and every message has left, so a receive without one can be too.
	err := s.private.Barrier(op)
	if err == nil && last {
		err = s.flush(errUnmatched)
	}
	if err == nil {
		err = s.private.Barrier(op)
	}
	if err == nil && last {
		err = s.flush(nil)
	}
	r.Engine.Lock()
	s.scope.Closed = true
	if last && r.open == 0 {
		r.Messenger.Withdraw(errUnmatched)
		r.Engine.Progress()
	}
	r.Engine.Unlock()
	if err == nil && last {
		err = r.leave()
	}
	return s.private.Wrap(op, err)
}

func (s *Session) flush(cause error) error {
	engine := s.rank.Engine
	engine.Lock()
	defer engine.Unlock()
	engine.Progress()
	flushed := s.rank.Messenger.Flush(cause)
	flushed.Site = s.private.Site("Close")
	_, err := flushed.Await()
	return err
}

package session

import (
	"github.com/muster-mpi/muster/internal/comm"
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

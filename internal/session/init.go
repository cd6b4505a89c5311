// Package session is Init and Finalize: it joins a process to its job, and opens and closes its sessions.
package session

import (
	"os"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/dynamic"
	"github.com/muster-mpi/muster/internal/rank"
)

// OpenWorld starts a session of the world model. The nth of each rank shares a world with the nth of the others, and
// they close together.
func OpenWorld(r *rank.Rank) *comm.Session {
	s := Open(r)
	r.Engine.Lock()
	n := r.NextWorldLocked(s.ID())
	s.AddWorldLocked(n)
	r.Engine.Unlock()
	if n != 0 {
		return s
	}
	if calledOff := dynamic.ConnectToParents(s); calledOff {
		_ = Close(s) // If that fails, the launcher says so.
		os.Exit(0)
	}
	return s
}

// Open starts one of the standard's sessions. It concerns no other rank until it makes communicators from its process
// sets, and it has no world.
func Open(r *rank.Rank) *comm.Session {
	r.Engine.Lock()
	s := comm.NewSessionLocked(r)
	r.Engine.Unlock()
	_ = processOf(r).tellLauncher() // If the launcher is gone, this process is about to follow it.
	return s
}

package rank

import "github.com/muster-mpi/muster/internal/diagnose"

// A Session is a set of communicators, which a deadlock report names.
type Session interface {
	DescribeLocked() []*diagnose.CommInfo
}

// A session is open from AddSessionLocked until LeaveSessionLocked, and reported on until RemoveSessionLocked.
type sessions struct {
	byID         map[int]Session
	lastID, open int
	worlds       int
	lastWorld    int // its id
}

// AddSessionLocked opens a session, and returns its id, which is never zero.
func (r *Rank) AddSessionLocked(s Session) int {
	if r.sessions.byID == nil {
		r.sessions.byID = map[int]Session{}
	}
	r.sessions.open++
	r.sessions.lastID++
	r.sessions.byID[r.sessions.lastID] = s
	return r.sessions.lastID
}

// LeaveSessionLocked says that a session has passed the first barrier of its finalization.
func (r *Rank) LeaveSessionLocked() { r.sessions.open-- }

// RemoveSessionLocked forgets a session that has been closed.
func (r *Rank) RemoveSessionLocked(id int) { delete(r.sessions.byID, id) }

// FinalizedLocked reports whether the rank has no open session.
func (r *Rank) FinalizedLocked() bool { return r.sessions.open == 0 }

// NextWorldLocked counts the uses of the world model, from zero. The nth of each rank shares a world.
func (r *Rank) NextWorldLocked(session int) int {
	r.sessions.worlds++
	r.sessions.lastWorld = session
	return r.sessions.worlds - 1
}

//go:build cgo && linux

package main

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/info"
	"github.com/muster-mpi/muster/internal/session"
)

// A Session is the engine's session with what C adds to it.
type Session struct {
	*comm.Session
	object
	buffer attachment
}

var sessions = newTable[*Session]("session", MPI_SESSION_NULL, "MPI_SESSION_NULL", errclass.Session)

func (s *Session) base() *object {
	if s == nil {
		return nil
	}
	return &s.object
}

func (c *Call) Session(h Handle) *Session {
	s := sessions.get(c, h)
	c.concerns(s.base())
	return s
}

func SessionInit(c *Call, hints Handle, e *Errhandler) (Handle, error) {
	c.refuse(c.raisingTo(e, sessionKind, MPI_SESSION_NULL))
	if c.refuse(checkThreadLevel(c.hints(hints))); c.refusal != nil {
		return MPI_SESSION_NULL, c.refusal
	}
	r, err := join()
	if err != nil {
		return MPI_SESSION_NULL, err
	}
	r.expectThreads() // Every session is granted MPI_THREAD_MULTIPLE.
	s := &Session{Session: session.Open(r.Rank), object: object{kind: sessionKind}}
	s.setErrhandler(e)
	s.handle = sessions.add(s)
	openSessions.Add(1)
	return s.handle, nil
}

func checkThreadLevel(hints info.Info) error {
	const key = "thread_level"
	if level := strings.ToUpper(hints.Word(key)); level != "" && !slices.Contains(slices.Collect(maps.Values(threadLevels)), level) {
		return errclass.New(errclass.InfoValue, "%s=%q is not a thread level, such as MPI_THREAD_MULTIPLE", key, hints[key])
	}
	return nil
}

func SessionFinalize(c *Call, h *Handle) error {
	s := c.Session(*h)
	if s == nil {
		return c.refusal
	}
	err := cmp.Or(session.Close(s.Session), s.close())
	sessions.free(h)
	openSessions.Add(-1)
	return err
}

func SessionGetInfo(s *Session) (info.Info, error) { return s.Info() }

func SessionGetNumPsets(s *Session, _ info.Info) (int, error) {
	names, err := s.Psets()
	return len(names), err
}

func SessionGetNthPset(c *Call, s *Session, _ info.Info, n int, room *int32, to Address) error {
	names, err := s.Psets()
	if err != nil {
		return err
	}
	if n < 0 || n >= len(names) {
		return errclass.New(errclass.Arg, "there is no process set %d among the session's %d", n, len(names))
	}
	return c.putSized(to, room, "pset_name", names[n])
}

func SessionGetPsetInfo(s *Session, name string) (info.Info, error) { return s.PsetInfo(name) }

func GroupFromSessionPset(s *Session, name string) (*comm.Group, error) {
	return s.GroupFromPset(name)
}

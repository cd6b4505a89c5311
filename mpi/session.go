package mpi

import (
	"os"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/session"
)

// An InitOption changes how MPI starts.
type InitOption struct{ setting string }

// Setting gives a MUSTER_* setting a value, in place of the environment's. Settings are read by the first Init or
// Run of a process, and an unknown name or a bad value is an error there.
func Setting(name, value string) InitOption { return InitOption{setting: name + "=" + value} }

// A Session is one use of MPI by a program or a library, from Init to Close.
type Session session.Session

// Init starts MPI. Without a launcher the world has one rank. Most programs use [Run] instead.
func Init(opts ...InitOption) (*Session, error) {
	p, err := thisProcess(opts)
	if err != nil {
		return nil, errclass.In("Init", err)
	}
	return (*Session)(p.Open()), nil
}

func thisProcess(opts []InitOption) (*session.Process, error) {
	environ := os.Environ()
	for _, opt := range opts {
		environ = append(environ, opt.setting)
	}
	return session.ThisProcess(environ)
}

// World returns the communicator of all the job's ranks.
func (s *Session) World() *Comm { return (*Comm)((*session.Session)(s).World()) }

// Self returns the communicator of this rank alone.
func (s *Session) Self() *Comm { return (*Comm)((*session.Session)(s).Self()) }

// Close shuts the session down, and returns once every rank has called it. Operations whose requests were freed
// are finished first. Later calls on the session's communicators fail.
func (s *Session) Close() error { return (*session.Session)(s).Close() }

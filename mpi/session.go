package mpi

import (
	"os"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/group"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/session"
	"github.com/muster-mpi/muster/internal/trace"
)

// An InitOption changes how MPI starts. The zero InitOption changes nothing.
type InitOption struct {
	setting       string
	faultTolerant bool
	err           error
}

// Setting gives a MUSTER_* setting a value, in place of the environment's. Settings are read by the first Init or
// Run of a process, and an unknown name or a bad value is an error there.
func Setting(name, value string) InitOption {
	setting, err := param.Pair(name, value)
	return InitOption{setting: setting, err: err}
}

// A Session is one use of MPI by a program or a library, up to its Close. A process may have several, at once or one
// after another.
type Session comm.Session

func (s *Session) inner() *comm.Session { return (*comm.Session)(s) }

// Init starts a session with a world. Every rank of the job calls it equally often, and the nth calls share their
// world. Without a launcher the world has one rank. Most programs use [Run] instead.
func Init(opts ...InitOption) (*Session, error) {
	p, err := thisProcess(opts)
	if err != nil {
		return nil, errclass.In("Init", err)
	}
	return (*Session)(session.OpenWorld(p.Rank)), nil
}

// NewSession starts a session without a world, as MPI_Session_init does. Ranks need not start equally many.
// Its communicators come from [Session.GroupFromPset] and [CreateFromGroup].
//
// The first session of a process, of either kind, waits until the job's other processes have started theirs.
func NewSession(opts ...InitOption) (*Session, error) {
	p, err := thisProcess(opts)
	if err != nil {
		return nil, errclass.In("NewSession", err)
	}
	return (*Session)(session.Open(p.Rank)), nil
}

// NewSession is [NewSession] on the rank that s belongs to, which is the form to use under mpitest. s may be closed.
func (s *Session) NewSession() (*Session, error) {
	rank := s.inner().Owner()
	if rank == nil {
		return nil, s.inner().Check("NewSession")
	}
	return (*Session)(session.Open(rank)), nil
}

func thisProcess(opts []InitOption) (*session.Process, error) {
	settings, err := settingsOf(opts)
	if err != nil {
		return nil, err
	}
	return session.ThisProcess(append(os.Environ(), settings...))
}

func settingsOf(opts []InitOption) (settings []string, err error) {
	for _, opt := range opts {
		if opt.err != nil {
			return nil, opt.err
		}
		if opt.setting != "" {
			settings = append(settings, opt.setting)
		}
	}
	return settings, nil
}

// Session returns the session that the communicator comes from.
func (c *Comm) Session() *Session { return (*Session)(c.inner().Session()) }

// World returns the communicator of all the job's ranks, or nil for a session from NewSession.
func (s *Session) World() *Comm { return (*Comm)(s.inner().World()) }

// Self returns the communicator of this rank alone.
func (s *Session) Self() *Comm { return (*Comm)(s.inner().Self()) }

// Close ends the session. It is collective over the ranks of the session's communicators, freed ones too, and so
// over all ranks if there is a world. It first deletes the attributes of Self and World. The process's last Close
// finishes the operations whose requests were freed. Later calls on the session's communicators fail.
func (s *Session) Close() error {
	if trace.On() {
		defer trace.Process().Flush() // The process may be about to exit.
		defer trace.Begin("Close", nil).End()
	}
	return session.Close(s.inner())
}

// The process sets.
const (
	PsetWorld = group.WorldSet // all the job's ranks
	PsetSelf  = group.SelfSet  // the caller alone
	PsetHost  = group.HostSet  // the ranks that can share memory with the caller
)

// Psets returns the names of the process sets.
func (s *Session) Psets() ([]string, error) { return s.inner().Psets() }

// PsetInfo describes a process set. The key "mpi_size" has its size.
func (s *Session) PsetInfo(name string) (Info, error) {
	return publicInfo(s.inner().PsetInfo(name))
}

// GroupFromPset returns the members of a process set, in the order of their ranks in the job.
func (s *Session) GroupFromPset(name string) (*Group, error) {
	return publicGroup(s.inner().GroupFromPset(name))
}

// Info returns the session's hints.
func (s *Session) Info() (Info, error) { return publicInfo(s.inner().Info()) }

// AppNum returns which of the programs on mpirun's command line this rank runs, if the launcher says.
func (s *Session) AppNum() (n int, known bool) { return session.AppNum(s.inner().Owner()) }

// UniverseSize returns how many ranks could usefully run, if the launcher says.
func (s *Session) UniverseSize() (n int, known bool) { return session.UniverseSize(s.inner().Owner()) }

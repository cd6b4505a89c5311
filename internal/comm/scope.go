package comm

import (
	"slices"
	"strconv"
	"strings"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/info"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/request"
)

// A Scope is the communicators of one session, which end together. Its methods accept nil.
type Scope struct {
	Process *Process
	// Session is the owner, which this package knows nothing about.
	Session any
	// HasWorld says that the session ends together with every rank of the job.
	HasWorld bool

	// The engine's lock guards the rest.
	Closed bool
	// SendBuffer serves the buffered sends of communicators that have none of their own.
	SendBuffer SendBuffer
	// Ties holds a hidden communicator for each group of ranks that the session must end together with. One that is
	// derived from another has no ranks beyond its parent's, and adds none.
	Ties []*Comm
	// Files are those that are open.
	Files []OpenFile
	// rounds holds the partitioned operations that are active.
	rounds map[*Partitioned]bool

	// connected is set while the session may have bonds with other jobs.
	connected bool

	comms  commSet
	ledger ledger
}

// Close refuses further calls, and fails with cause what could otherwise be waited for in vain. Freed receives are
// left to find their messages until the rank's last scope closes. It needs the lock.
func (s *Scope) Close(cause error, last bool) {
	s.Closed, s.Ties = true, nil
	s.setConnected(false)
	ours := map[uint64]bool{}
	for c := range s.comms.Range {
		ours[c.(*Comm).context+pointToPointContext] = true
	}
	s.comms.Clear()
	s.Process.Messenger.Withdraw(cause, func(context uint64, r *request.Request) bool {
		return last || ours[context] && !r.Dropped()
	})
	for p := range s.rounds {
		p.round.abandon(cause)
	}
	s.Process.Engine.Progress()
}

// The process sets.
const (
	WorldSet = "mpi://WORLD"
	SelfSet  = "mpi://SELF"
	HostSet  = "muster://HOST" // the ranks that can share memory with the caller
)

// Wrap names the call and the rank in err. It returns nil for nil.
func (s *Scope) Wrap(op string, err error) error {
	if s == nil || s.Process == nil {
		return errclass.In(op, err)
	}
	return errclass.Site{Op: op, Rank: s.Process.Table.Self.Rank}.Wrap(err)
}

// Check says why the session cannot be used. It takes the lock.
func (s *Scope) Check(op string) error {
	if s == nil || s.Process == nil {
		return s.Wrap(op, errclass.New(errclass.Session, "the session is nil"))
	}
	s.Process.Engine.Lock()
	defer s.Process.Engine.Unlock()
	if s.Closed {
		return s.Wrap(op, errclass.New(errclass.Session, "the session is closed"))
	}
	return nil
}

// Info returns the session's hints. Every call is thread-safe, whatever level was asked for.
func (s *Scope) Info() (info.Info, error) {
	if err := s.Check("Info"); err != nil {
		return nil, err
	}
	return info.Info{"thread_level": "MPI_THREAD_MULTIPLE", memoryKindsKey: memoryKinds}, nil
}

// Psets returns the names of the process sets.
func (s *Scope) Psets() ([]string, error) {
	if err := s.Check("Psets"); err != nil {
		return nil, err
	}
	return []string{WorldSet, SelfSet, HostSet}, nil
}

// PsetInfo describes a process set.
func (s *Scope) PsetInfo(name string) (info.Info, error) {
	g, err := s.groupFromPset("PsetInfo", name)
	if err != nil {
		return nil, err
	}
	return info.Info{"mpi_size": strconv.Itoa(g.Size())}, nil
}

// GroupFromPset returns the members of a process set, in the order of their ranks in the job.
func (s *Scope) GroupFromPset(name string) (*Group, error) {
	return s.groupFromPset("GroupFromPset", name)
}

func (s *Scope) groupFromPset(op, name string) (*Group, error) {
	if err := s.Check(op); err != nil {
		return nil, err
	}
	table := s.Process.Table
	switch psetNamed(name) {
	case WorldSet:
		return &Group{s, table.World}, nil
	case SelfSet:
		return &Group{s, []*proc.Peer{table.Self}}, nil
	case HostSet:
		elsewhere := func(p *proc.Peer) bool { return p.Host != table.Self.Host }
		return &Group{s, slices.DeleteFunc(slices.Clone(table.World), elsewhere)}, nil
	}
	return nil, s.Wrap(op, errclass.New(errclass.Arg,
		"there is no process set %q: the sets are %s, %s and %s", name, WorldSet, SelfSet, HostSet))
}

// psetNamed returns the process set that name spells in any letter case, or "".
func psetNamed(name string) string {
	for _, set := range []string{WorldSet, SelfSet, HostSet} {
		if strings.EqualFold(strings.TrimSpace(name), set) {
			return set
		}
	}
	return ""
}

func (s *Scope) tie(hidden *Comm) {
	s.Process.Engine.Lock()
	defer s.Process.Engine.Unlock()
	s.Ties = append(s.Ties, hidden)
}

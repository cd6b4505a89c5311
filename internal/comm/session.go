package comm

import (
	"slices"
	"strconv"
	"sync"

	"github.com/muster-mpi/muster/internal/audit"
	"github.com/muster-mpi/muster/internal/bsend"
	"github.com/muster-mpi/muster/internal/cid"
	"github.com/muster-mpi/muster/internal/diagnose"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/group"
	"github.com/muster-mpi/muster/internal/info"
	"github.com/muster-mpi/muster/internal/partitioned"
	"github.com/muster-mpi/muster/internal/rank"
	"github.com/muster-mpi/muster/internal/request"
)

// A Session is one use of MPI by a rank: the communicators that end together. Package session opens and closes it.
// The methods that the program reaches accept nil.
type Session struct {
	owner               *rank.Rank
	id                  int
	world, self, parent *Comm
	comms               sync.Map // the set of those that the program holds

	// The engine's lock guards the rest.
	closing, closed bool
	// finalizers has a hidden communicator for each group of ranks that the session must end together with. One that
	// is derived from another has no ranks beyond its parent's, and adds none.
	finalizers  []*Comm
	sendBuffer  bsend.Buffer
	partitioned partitioned.Session
	freed       audit.Log
	connections
}

// NewSessionLocked returns a session that concerns no other rank until it makes communicators from its process sets.
func NewSessionLocked(r *rank.Rank) *Session {
	s := Sessionless(r)
	s.id = r.AddSessionLocked(s)
	s.partitioned.ID = s.id
	s.self = s.NewSelfLocked().predefine("MPI_COMM_SELF")
	return s
}

// Sessionless returns a stand-in for the calls that name no session. It has no communicators and is never closed.
func Sessionless(r *rank.Rank) *Session { return &Session{owner: r} }

// AddWorldLocked gives the session the nth world of the job.
func (s *Session) AddWorldLocked(n int) {
	ranks := group.Intra(s.owner.World, s.owner.Table.Self.Rank)
	s.world = s.newHidden(cid.Predefined(2*n), ranks).predefine("MPI_COMM_WORLD")
	s.finalizers = []*Comm{s.newHidden(cid.Predefined(2*n+1), ranks)}
}

// NewSelfLocked returns a hidden communicator of the caller alone.
func (s *Session) NewSelfLocked() *Comm {
	return s.newHidden(s.owner.Contexts.New(), group.Intra(group.Of(s.owner.Table.Self), 0))
}

func (c *Comm) predefine(name string) *Comm {
	c.name, c.predefined = name, true
	return c.forProgram()
}

func (s *Session) orZero() *Session {
	if s == nil {
		return &Session{}
	}
	return s
}

// Owner returns the rank that the session runs on.
func (s *Session) Owner() *rank.Rank { return s.orZero().owner }

// ID tells the session from the others of its rank.
func (s *Session) ID() int { return s.id }

// World returns the communicator of all ranks, or nil if the session is not of the world model.
func (s *Session) World() *Comm { return s.orZero().world }

// Self returns the communicator of this rank alone.
func (s *Session) Self() *Comm { return s.orZero().self }

// Parent returns the intercommunicator with the ranks that spawned the job, or nil if none did or it has been freed.
func (s *Session) Parent() *Comm {
	if parent := s.orZero().parent; parent.Held() {
		return parent
	}
	return nil
}

// SetParent is for the start-up of a spawned job.
func (s *Session) SetParent(parent *Comm) { s.parent = parent }

// Wrap names the call and the rank in err. It returns nil for nil.
func (s *Session) Wrap(op string, err error) error {
	if s.Owner() == nil {
		return errclass.In(op, err)
	}
	return s.owner.Site(op).Wrap(err)
}

// Check says why the session cannot be used.
func (s *Session) Check(op string) error {
	if s.Owner() == nil {
		return s.Wrap(op, errclass.New(errclass.Session, "the session is nil"))
	}
	s.owner.Engine.Lock()
	defer s.owner.Engine.Unlock()
	if s.closed {
		return s.Wrap(op, errclass.New(errclass.Session, "the session is closed"))
	}
	return nil
}

// Info returns the session's hints. Every call is thread-safe, whatever level was asked for.
func (s *Session) Info() (info.Info, error) {
	if err := s.Check("Info"); err != nil {
		return nil, err
	}
	return info.Info{"thread_level": "MPI_THREAD_MULTIPLE", info.MemoryKindsKey: info.MemoryKinds}, nil
}

// Psets returns the names of the process sets.
func (s *Session) Psets() ([]string, error) {
	if err := s.Check("Psets"); err != nil {
		return nil, err
	}
	return group.Psets(), nil
}

// PsetInfo describes a process set.
func (s *Session) PsetInfo(name string) (info.Info, error) {
	g, err := s.GroupFromPset(name)
	if err != nil {
		return nil, s.Wrap("PsetInfo", err)
	}
	return info.Info{"mpi_size": strconv.Itoa(g.Size())}, nil
}

// GroupFromPset returns the members of a process set.
func (s *Session) GroupFromPset(name string) (*Group, error) {
	const op = "GroupFromPset"
	if err := s.Check(op); err != nil {
		return nil, err
	}
	members, err := group.OfPset(s.owner.World, s.owner.Table.Self, name)
	return s.group(op, members, err)
}

func (s *Session) held(yield func(*Comm) bool) {
	for c := range s.comms.Range {
		if !yield(c.(*Comm)) {
			return
		}
	}
}

// DescribeLocked describes the communicators for a deadlock report.
func (s *Session) DescribeLocked() (comms []*diagnose.CommInfo) {
	for c := range s.held {
		if c.context != 0 {
			comms = append(comms, c.DescribeLocked(diagnose.Communicator))
		}
	}
	for _, c := range s.finalizers {
		comms = append(comms, c.DescribeLocked(diagnose.Session))
	}
	return comms
}

func (c *Comm) auditEntryLocked() audit.Entry {
	return audit.Entry{
		Context: c.context, Name: c.name, Inter: c.ranks.Inter, Collectives: c.collectives.Made(), Nonblocking: c.nonblocking.Made(),
	}
}

// forgetLocked removes a communicator that is being freed.
func (s *Session) forgetLocked(c *Comm) {
	s.freed.Add(s.owner, c.auditEntryLocked())
	if _, held := s.comms.LoadAndDelete(c); held && s.connected {
		s.freedSets = c.addConnectedSet(s.freedSets)
	}
}

// The steps of finalization follow, in the order in which package session takes them.

// SetClosingLocked says whether a Close is under way, and returns what was said before.
func (s *Session) SetClosingLocked(closing bool) (was bool) {
	was, s.closing = s.closing, closing
	return was
}

// FinalizersLocked returns a communicator for each set of processes that the session ends together with.
func (s *Session) FinalizersLocked() []*Comm {
	return slices.Concat(s.finalizers, s.connectedSetsLocked())
}

// AuditLocked returns the mismatched collectives that no call has returned, or a finding of the checker.
func (s *Session) AuditLocked(op string) error {
	var held []audit.Entry
	for c := range s.held {
		if c.context != 0 {
			held = append(held, c.auditEntryLocked())
		}
	}
	return s.freed.Run(s.owner, op, held)
}

// CloseLocked refuses further calls, and fails with cause what could otherwise be waited for in vain. Freed receives
// are left to find their messages until the rank's last session closes.
func (s *Session) CloseLocked(cause error, last bool) {
	s.closed, s.finalizers = true, nil
	s.owner.Engine.FastPath().Epoch++
	s.setConnectedLocked(false)
	ours := []uint64{}
	for c := range s.held {
		ours = append(ours, c.context+cid.PointToPoint)
		c.faults.Unregister()
		c.closeCollectivesLocked()
	}
	s.comms.Clear()
	if last {
		s.owner.Collectives.CloseAll()
		ours = nil // every context
	}
	s.owner.Messenger.Withdraw(cause, ours, func(r *request.Request) bool { return last || !r.Dropped() })
	s.partitioned.Close(cause)
	s.owner.Engine.Progress()
	s.owner.RemoveSessionLocked(s.id)
}

// Package comm is communicators, their constructors, and the entries of messages and collectives, with the argument
// checks that the Go and C APIs share.
//
// Exported methods accept a nil communicator and name the call in their errors. Functions whose names end in Locked
// need the engine's lock, and the others take it themselves where they must.
package comm

import (
	"context"

	"github.com/muster-mpi/muster/internal/attr"
	"github.com/muster-mpi/muster/internal/bsend"
	"github.com/muster-mpi/muster/internal/cid"
	"github.com/muster-mpi/muster/internal/coll"
	"github.com/muster-mpi/muster/internal/diagnose/check"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/fastpath"
	"github.com/muster-mpi/muster/internal/group"
	"github.com/muster-mpi/muster/internal/info"
	"github.com/muster-mpi/muster/internal/partitioned"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/progress"
	"github.com/muster-mpi/muster/internal/rank"
	"github.com/muster-mpi/muster/internal/request"
	"github.com/muster-mpi/muster/internal/topo"
	"github.com/muster-mpi/muster/internal/ulfm"
)

// A Comm is a handle on a communicator. WithContext makes more.
type Comm struct {
	owner      *rank.Rank
	engine     *progress.Engine
	session    *Session
	context    uint64 // zero until an Idup or Ishrink has learnt it
	ranks      group.Ranks
	peers      []*proc.Peer  // ranks.Peers.Members, for the message path
	topology   topo.Topology // nil if there is none
	predefined bool
	checker    *check.Checker // nil unless the program holds the communicator, and the checker is on
	fast       fastpath.Comm  // the engine's lock guards it
	ctx        context.Context
	revoke     func() // what the end of ctx does to a collective
	*shared
}

// shared is the part of a communicator that changes, which all its handles have in common.
type shared struct {
	self       *Comm // the handle without a context
	attributes attr.List[*Comm]

	// The engine's lock guards these.
	used, freed bool
	faults      ulfm.Comm
	name        string
	hints       info.Info

	// These are made on first use.
	both        *Comm // over ranks.All: an intercommunicator's constructors talk through it
	sendBuffer  *bsend.Buffer
	partitioned *partitioned.Comm
	collectives *coll.Comm
	nonblocking *coll.Comm // the same, unless they have an order of their own
	finalizer   *coll.Comm // for FinalizeBarrier
}

// newHidden returns a communicator that only the library uses.
func (s *Session) newHidden(context uint64, ranks group.Ranks) *Comm {
	c := &Comm{owner: s.owner, engine: s.owner.Engine, session: s, context: context, ranks: ranks, peers: ranks.Peers.Members}
	c.shared = &shared{self: c}
	c.faults.Init(s.owner.Faults, &c.context, &c.ranks)
	return c
}

// forProgram records a communicator that the program will hold, so that closing its session can end its receives.
func (c *Comm) forProgram() *Comm {
	c.checker = c.owner.Checker
	c.session.comms.Store(c, nil)
	return c
}

var (
	errIncomplete = errclass.New(errclass.Comm, "the Idup that makes the communicator has not completed")
	errNull       = errclass.New(errclass.Comm, "the communicator is nil")
	errFreed      = errclass.New(errclass.Comm, "the communicator has been freed")
)

func (c *Comm) null() bool { return c == nil || c.engine == nil }

// Rank returns the caller's rank, or Undefined for a nil communicator.
func (c *Comm) Rank() int {
	if c.null() {
		return request.Undefined
	}
	return c.ranks.Rank
}

// Size returns the size of the local group, or 0 for a nil communicator.
func (c *Comm) Size() int {
	if c.null() {
		return 0
	}
	return c.ranks.Local.Size()
}

// Session returns the session that the communicator comes from, or nil for a nil communicator.
func (c *Comm) Session() *Session {
	if c.null() {
		return nil
	}
	return c.session
}

// These four need a communicator that is not nil, and the caller must not change what they return.

// Owner returns the root object of the caller's rank.
func (c *Comm) Owner() *rank.Rank { return c.owner }

// Context returns the context id.
func (c *Comm) Context() uint64 { return c.context }

// Ranks returns the groups.
func (c *Comm) Ranks() *group.Ranks { return &c.ranks }

// Faults returns what is known of deaths and revocations.
func (c *Comm) Faults() *ulfm.Comm { return &c.faults }

// Lock takes the engine's lock, unless it says why the communicator cannot be used.
func (c *Comm) Lock() error {
	if c.null() {
		return errNull
	}
	c.engine.Lock()
	if err := c.unusableLocked(); err != nil {
		c.engine.Unlock()
		return err
	}
	if !c.used { // Not earlier, since a constructor fills the communicator in without the lock.
		c.used = true
		if c.Held() {
			c.faults.Register()
		}
	}
	if c.checker == nil && c.faults.Intact() {
		c.self.fast.Epoch = c.engine.FastPath().Epoch
	}
	return nil
}

func (c *Comm) unusableLocked() error {
	switch {
	case c.session.closed:
	case c.freed:
		return errFreed
	case c.context == 0:
		return errIncomplete
	}
	return c.stoppedLocked()
}

// stoppedLocked says why work that has outlived its call cannot go on.
func (c *Comm) stoppedLocked() error {
	if c.session.closed {
		return rank.ErrFinalized
	}
	return c.engine.Failure()
}

// fastLocked reports, at the least cost, that a message may take the fast path. If not, the general path finds out why.
func (c *Comm) fastLocked() bool { return c.fast.Epoch == c.engine.FastPath().Epoch }

// FastPath returns the state for C's fast calls, which lasts as long as c.
func (c *Comm) FastPath() (*fastpath.Comm, error) {
	if err := c.Lock(); err != nil {
		return nil, err
	}
	defer c.engine.Unlock()
	if f := &c.fast; f.Size == 0 && len(c.peers) > 0 {
		f.Context, f.Indexes = c.context+cid.PointToPoint, fastpath.AddressOf(&c.ranks.Peers.Indexes()[0])
		f.Rank, f.Size = int32(c.ranks.Rank), int32(len(c.peers))
	}
	return &c.fast, nil
}

// Check says why the communicator cannot be used.
func (c *Comm) Check() error {
	err := c.Lock()
	if err == nil {
		c.engine.Unlock()
	}
	return err
}

// Held reports whether the program holds c: it has not been freed, and its session is open.
func (c *Comm) Held() bool {
	if c.null() {
		return false
	}
	_, held := c.session.comms.Load(c.self)
	return held
}

// Site describes a call on the communicator that has no peer.
func (c *Comm) Site(op string) errclass.Site {
	if c.null() {
		return errclass.Site{Op: op, Rank: -1}
	}
	return c.owner.Site(op)
}

// Wrap names the call and the rank in err. It returns nil for nil.
func (c *Comm) Wrap(op string, err error) error {
	if err == nil {
		return nil
	}
	return c.Site(op).Wrap(err)
}

// Abort ends the job with an exit code.
func (c *Comm) Abort(code int) error {
	if c.null() {
		return c.Wrap("Abort", errNull)
	}
	c.owner.Job.Abort(code)
	return c.Wrap("Abort", errclass.New(errclass.ProcAborted, "the job was aborted with code %d", code))
}

// StartGeneralized starts a request whose work the user carries out.
func (c *Comm) StartGeneralized(callbacks request.Callbacks) (*request.Generalized, request.Handle) {
	const op = "StartGeneralized"
	if err := c.Lock(); err != nil {
		return nil, request.Refused(c.Wrap(op, err))
	}
	defer c.engine.Unlock()
	return request.StartGeneralized(c.engine, c.Site(op), callbacks)
}

// Free deletes the attributes, waits for the messages in the communicator's own send buffer, and ends its use.
// Pending operations run on. If a delete callback fails, the communicator stays.
func (c *Comm) Free() error {
	const op = "Free"
	if err := c.beginFree("freed"); err != nil {
		return c.Wrap(op, err)
	}
	if err := c.Lock(); err != nil {
		return c.Wrap(op, err)
	}
	defer c.engine.Unlock()
	c.freed, c.self.fast.Epoch = true, 0
	c.faults.Unregister()
	c.session.forgetLocked(c.self)
	c.closeCollectivesLocked()
	for kind := range uint64(cid.Span) {
		c.owner.Messenger.Forget(c.context + kind)
	}
	if c.sendBuffer == nil {
		return nil
	}
	_, err := c.sendBuffer.Detach(c.ctx, c.engine, c.Site(op))
	return err
}

func (c *Comm) beginFree(verb string) error {
	if err := c.Check(); err != nil {
		return err
	}
	if c.predefined {
		return errclass.New(errclass.Comm, "a session's world and self communicators cannot be %s", verb)
	}
	return c.attributes.Clear(c.self)
}

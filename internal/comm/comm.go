// Package comm is communicators and the calls on them, with the argument checks that the Go and C APIs share.
//
// Exported methods take the rank's lock themselves, accept a nil communicator, and name the call in their errors.
package comm

import (
	"github.com/muster-mpi/muster/internal/attr"
	"github.com/muster-mpi/muster/internal/coll"
	"github.com/muster-mpi/muster/internal/diagnose/check"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/info"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/progress"
	"github.com/muster-mpi/muster/internal/request"
	"github.com/muster-mpi/muster/internal/topo"
)

// A Comm is a communicator.
type Comm struct {
	process    *Process
	engine     *progress.Engine
	scope      *Scope
	context    uint64 // zero until an Idup has learnt it
	rank       int
	members    []*proc.Peer // the local group
	peers      []*proc.Peer // whom point-to-point ranks name: the remote group if there is one, or else members
	inter      bool
	topology   topo.Topology // nil if there is none
	sides      *sides        // nil unless inter
	predefined bool
	checker    *check.Checker // nil unless the program holds the communicator, and the checker is on
	attributes attr.List[*Comm]

	// The engine's lock guards these.
	freed      bool
	name       string
	both       *Comm // over sides, made on first use: an intercommunicator's constructors agree through it
	hints      info.Info
	sendBuffer *SendBuffer
	unpaired   []*Partitioned
	health

	collectives *coll.Group // nil until the first one
	parting     *coll.Group // nil until shut-down
}

// New returns an intracommunicator in which the caller is members[rank].
func New(scope *Scope, context uint64, members []*proc.Peer, rank int) *Comm {
	return &Comm{
		process: scope.Process, engine: scope.Process.Engine, scope: scope,
		context: context, rank: rank, members: members, peers: members,
	}
}

// Predefine makes a new communicator the world or self of its session, which cannot be freed.
func (c *Comm) Predefine(name string) *Comm {
	c.name, c.predefined = name, true
	c.process.startChecker()
	return c.forUser()
}

// forUser records a communicator that the user will hold, so that closing its session can end its receives.
func (c *Comm) forUser() *Comm {
	c.checker = c.process.checker
	c.scope.comms.Store(c, nil)
	return c
}

var (
	errUnborn   = errclass.New(errclass.Comm, "the Idup that makes the communicator has not completed")
	errNull     = errclass.New(errclass.Comm, "the communicator is nil")
	errFreed    = errclass.New(errclass.Comm, "the communicator has been freed")
	errShutDown = errclass.New(errclass.Other, "MPI has been shut down")
)

func (c *Comm) null() bool { return c == nil || c.engine == nil }

// Rank returns the caller's rank, or Undefined for a nil communicator.
func (c *Comm) Rank() int {
	if c.null() {
		return request.Undefined
	}
	return c.rank
}

// Size returns the size of the local group, or 0 for a nil communicator.
func (c *Comm) Size() int {
	if c.null() {
		return 0
	}
	return len(c.members)
}

// Process returns what the rank's communicators share.
func (c *Comm) Process() *Process { return c.process }

// Scope returns the session that the communicator comes from, or nil for a nil communicator.
func (c *Comm) Scope() *Scope {
	if c.null() {
		return nil
	}
	return c.scope
}

// enter takes the lock if the communicator can be used.
func (c *Comm) enter() error {
	if c.null() {
		return errNull
	}
	c.engine.Lock()
	err := c.unusable()
	if err != nil {
		c.engine.Unlock()
	} else if !c.enrolled {
		c.enrol()
	}
	return err
}

// unusable needs the lock.
func (c *Comm) unusable() error {
	switch {
	case c.scope.Closed:
		return errShutDown
	case c.freed:
		return errFreed
	case c.context == 0:
		return errUnborn
	}
	return c.engine.Failure()
}

// check says why the communicator cannot be used. It takes the lock.
func (c *Comm) check() error {
	err := c.enter()
	if err == nil {
		c.engine.Unlock()
	}
	return err
}

// Site describes a call on the communicator that has no peer.
func (c *Comm) Site(op string) errclass.Site {
	if c.null() {
		return errclass.Site{Op: op, Rank: -1}
	}
	return errclass.Site{Op: op, Rank: c.process.Table.Self.Rank}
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
	c.process.Abort(code)
	return c.Wrap("Abort", errclass.New(errclass.ProcAborted, "the job was aborted with code %d", code))
}

// StartGeneralized starts a request whose work the user carries out.
func (c *Comm) StartGeneralized(callbacks request.Callbacks) (*request.Generalized, request.Handle) {
	const op = "StartGeneralized"
	if err := c.enter(); err != nil {
		return nil, request.Refused(c.Wrap(op, err))
	}
	defer c.engine.Unlock()
	return request.StartGeneralized(c.engine, c.Site(op), callbacks)
}

// Free deletes the attributes, waits for the messages in the communicator's own send buffer, and ends its use.
// Pending operations run on. If a delete callback fails, the communicator stays.
func (c *Comm) Free() error {
	const op = "Free"
	if err := c.check(); err != nil {
		return c.Wrap(op, err)
	}
	if c.predefined {
		return c.Wrap(op, errclass.New(errclass.Comm, "a session's world and self communicators cannot be freed"))
	}
	if err := c.attributes.Clear(c); err != nil {
		return c.Wrap(op, err)
	}
	if err := c.enter(); err != nil {
		return c.Wrap(op, err)
	}
	defer c.engine.Unlock()
	c.freed, c.vetted = true, 0
	delete(c.process.faults.used, c.context)
	c.closeAccount()
	c.forgetContexts()
	c.scope.comms.Delete(c)
	if c.sendBuffer == nil {
		return nil
	}
	c.sendBuffer.attached = false
	_, err := c.startFlush(op, c.sendBuffer).Await()
	return err
}

// forgetContexts tells the messenger that the communicator has been freed. It needs the lock.
func (c *Comm) forgetContexts() {
	for kind := range uint64(contextSpan) {
		c.process.Messenger.Forget(c.context + kind)
	}
}

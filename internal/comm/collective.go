package comm

import (
	"unsafe"

	"github.com/muster-mpi/muster/internal/coll"
	"github.com/muster-mpi/muster/internal/request"
)

// Every collective is a coll.Call, made in one of three forms. Each of them may change the call.

// localCollectiveContext carries what the ranks on one side of an intercommunicator exchange among themselves.
const localCollectiveContext = 3

// Collective makes a blocking collective call.
func (c *Comm) Collective(op string, call *coll.Call) error {
	if err := c.enterCollective(op, call); err != nil {
		return c.Wrap(op, err)
	}
	defer c.engine.Unlock()
	return c.Wrap(op, c.collectiveGroup().Run(call, c.Site(op)))
}

// Repeat is Collective by a short cut, for a small call with a signature that the communicator has lately seen.
// Otherwise it reports false and does nothing.
func (c *Comm) Repeat(op string, signature *coll.Signature, send, recv unsafe.Pointer) (bool, error) {
	if c.enter() != nil {
		return false, nil
	}
	defer c.engine.Unlock()
	if c.collectives == nil {
		return false, nil
	}
	memo := c.collectives.Recall(signature)
	if memo == nil || !signature.InPlace && !memo.Apart(send, recv) {
		return false, nil
	}
	if err := memo.Run(op, send, recv); err != nil {
		return true, c.Wrap(op, err)
	}
	return true, nil
}

// CollectiveOnValue is Collective for a Bcast or Allreduce of one value, which it replaces with the result. The
// call's buffers give only the count and type.
func (c *Comm) CollectiveOnValue(op string, call *coll.Call, value []byte) error {
	if err := c.enter(); err != nil {
		return c.Wrap(op, err)
	}
	defer c.engine.Unlock()
	call.Name = op
	return c.Wrap(op, c.collectiveGroup().RunOnValue(call, c.Site(op), value))
}

// Icollective starts a nonblocking collective. It does not keep the call's counts and displacements.
func (c *Comm) Icollective(op string, call *coll.Call) request.Handle {
	if err := c.enterCollective(op, call); err != nil {
		return request.Refused(c.Wrap(op, err))
	}
	r, err := c.startCollective(op, call)
	if err != nil {
		c.engine.Unlock()
		return request.Refused(c.Wrap(op, err))
	}
	c.watchCollective(r, op)
	return c.leaveWith(r)
}

// startCollective is Icollective for work that goes on from the request, which the caller drops. It needs the lock.
func (c *Comm) startCollective(op string, call *coll.Call) (*request.Request, error) {
	r, err := c.collectiveGroup().Start(call)
	if err == nil {
		r.Site = c.Site(op)
	}
	return r, err
}

// CollectiveInit prepares a persistent collective. It copies the call's counts and displacements.
func (c *Comm) CollectiveInit(op string, call *coll.Call) (*request.Persistent, error) {
	if err := c.enterCollective(op, call); err != nil {
		return nil, c.Wrap(op, err)
	}
	defer c.engine.Unlock()
	p, err := c.collectiveGroup().Init(call)
	if err != nil {
		return nil, c.Wrap(op, err)
	}
	return request.NewPersistent(c.engine, c.Site(op), persistentCollective{p, c, op}), nil
}

type persistentCollective struct {
	*coll.Persistent
	comm *Comm
	op   string
}

func (p persistentCollective) Start() (*request.Request, error) {
	if err := p.comm.stopped(); err != nil {
		return nil, err
	}
	r, err := p.Persistent.Start()
	if err == nil {
		p.comm.watchCollective(r, p.op)
	}
	return r, err
}

// Barrier returns once every rank has called it.
func (c *Comm) Barrier(op string) error { return c.Collective(op, &coll.Call{Kind: coll.Barrier}) }

// Shape returns how many blocks the buffers of a call have at this rank, given its Kind and Root. That is also the
// length of their counts and displacements.
func (c *Comm) Shape(call *coll.Call) (coll.Shape, error) {
	if err := c.findNeighbours(call); err != nil {
		return coll.Shape{}, err
	}
	ranks := c.collectiveRanks()
	return ranks.Shape(call), ranks.CheckRoot(call)
}

func (c *Comm) enterCollective(op string, call *coll.Call) error {
	call.Name = op
	if err := c.findNeighbours(call); err != nil {
		return err
	}
	return c.enter()
}

func (c *Comm) findNeighbours(call *coll.Call) (err error) {
	if c.null() {
		return errNull
	}
	if call.Kind.Neighbourly() {
		edges := &call.Neighbours
		edges.Sources, edges.Destinations, err = c.neighbours()
		edges.Cartesian = c.isCartesian()
	}
	return err
}

func (c *Comm) collectiveRanks() coll.Ranks {
	if c.inter {
		return coll.Ranks{Rank: c.rank, Local: c.members, Remote: c.peers}
	}
	return coll.Ranks{Rank: c.rank, Local: c.members}
}

func collectiveContexts(context uint64, inter bool) (local, remote uint64) {
	if inter {
		return context + localCollectiveContext, context + collectiveContext
	}
	return context + collectiveContext, context + collectiveContext
}

// collectiveGroup needs the lock.
func (c *Comm) collectiveGroup() *coll.Group {
	if c.collectives == nil {
		local, remote := collectiveContexts(c.context, c.inter)
		c.collectives = c.process.Collectives.NewGroup(c.collectiveRanks(), local, remote)
		c.collectives.Obstacle, c.collectives.Checker = c.obstacle, c.checker
	}
	return c.collectives
}

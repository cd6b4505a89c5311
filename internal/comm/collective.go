package comm

import (
	"github.com/muster-mpi/muster/internal/cid"
	"github.com/muster-mpi/muster/internal/coll"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/request"
)

// Every collective is a coll.Call, made in one of three forms. Each of them may change the call.

// Collective makes a blocking collective call.
func (c *Comm) Collective(op string, call *coll.Call) (err error) {
	if err := c.lockForCollective(op, call); err != nil {
		return c.Wrap(op, err)
	}
	defer c.engine.Unlock()
	if c.ctx != nil {
		defer c.watchContextLocked().StopLocked(&err)
	}
	return c.Wrap(op, c.collectivesLocked().Run(call, c.Site(op)))
}

// DenseCollective is Collective by the shortest way, for a short call among the ranks of one host. It reports false
// if the call must be made the general way.
func (c *Comm) DenseCollective(op string, call *coll.Dense) (bool, error) {
	if !c.lockForDense() {
		return c.Ctx() != nil && c.tryDenseUnwatched(call), nil
	}
	done, err := c.collectives.RunDense(call, op)
	c.engine.Unlock()
	return done, c.Wrap(op, err)
}

// IdenseCollective is the same for Icollective.
func (c *Comm) IdenseCollective(op string, call *coll.Dense) (request.Handle, bool) {
	if !c.lockForDense() {
		return request.Handle{}, false
	}
	defer c.engine.Unlock()
	r, err := c.nonblocking.StartDense(call)
	switch {
	case err != nil:
		return request.Refused(c.Wrap(op, err)), true
	case r == nil:
		return request.Handle{}, false
	}
	r.Site = c.Site(op)
	return r.Handle(), true
}

// lockForDense takes the lock if it reports true.
func (c *Comm) lockForDense() bool {
	if c.null() {
		return false
	}
	c.engine.Lock()
	if c.collectives != nil && c.fastLocked() {
		return true
	}
	c.engine.Unlock()
	return false
}

// CollectiveOnValue is Collective for a Bcast or Allreduce of one value, which it replaces with the result. The
// call's buffers give only the count and type.
func (c *Comm) CollectiveOnValue(op string, call *coll.Call, value []byte) (err error) {
	if err := c.Lock(); err != nil {
		return c.Wrap(op, err)
	}
	defer c.engine.Unlock()
	call.Name = op
	if (c.ctx == nil || c.ctx.Err() == nil) && c.collectivesLocked().TryOnValue(call, value) {
		return nil
	}
	if c.ctx != nil {
		defer c.watchContextLocked().StopLocked(&err)
	}
	return c.Wrap(op, c.collectivesLocked().RunOnValue(call, c.Site(op), value))
}

// Icollective starts a nonblocking collective. It does not keep the call's counts and displacements.
func (c *Comm) Icollective(op string, call *coll.Call) request.Handle {
	if err := c.lockForCollective(op, call); err != nil {
		return request.Refused(c.Wrap(op, err))
	}
	defer c.engine.Unlock()
	c.collectivesLocked()
	r, err := c.nonblocking.Start(call)
	if err != nil {
		return request.Refused(c.Wrap(op, err))
	}
	r.Site = c.Site(op)
	c.watchCollectiveLocked(r, op)
	r.RevokeWith(c.ctx, c.revoke)
	return r.Handle()
}

// CollectiveInit prepares a persistent collective. It copies the call's counts and displacements.
func (c *Comm) CollectiveInit(op string, call *coll.Call) (*request.Persistent, error) {
	if err := c.lockForCollective(op, call); err != nil {
		return nil, c.Wrap(op, err)
	}
	defer c.engine.Unlock()
	p, err := c.collectivesLocked().Init(call)
	if err != nil {
		return nil, c.Wrap(op, err)
	}
	prepared := request.NewPersistent(c.engine, c.Site(op), persistentCollective{p, c, op})
	prepared.RevokeWith(c.ctx, c.revoke)
	return prepared, nil
}

type persistentCollective struct {
	*coll.Persistent
	comm *Comm
	op   string
}

func (p persistentCollective) Start() (*request.Request, error) {
	if err := p.comm.stoppedLocked(); err != nil {
		return nil, err
	}
	r, err := p.Persistent.Start()
	if err == nil {
		p.comm.watchCollectiveLocked(r, p.op)
	}
	return r, err
}

// Barrier returns once every rank has called it.
func (c *Comm) Barrier(op string) error {
	if done, err := c.DenseCollective(op, &denseBarrier); done {
		return err
	}
	return c.Collective(op, &coll.Call{Kind: coll.Barrier})
}

var denseBarrier = coll.Dense{Kind: coll.Barrier}

// Shape returns how many blocks the buffers of a call have at this rank, given its Kind and Root. That is also the
// length of their counts and displacements.
func (c *Comm) Shape(call *coll.Call) (coll.Shape, error) {
	if err := c.findNeighbours(call); err != nil {
		return coll.Shape{}, err
	}
	ranks := coll.RanksOf(&c.ranks)
	return ranks.Shape(call), ranks.CheckRoot(call)
}

func (c *Comm) lockForCollective(op string, call *coll.Call) error {
	call.Name = op
	if err := c.findNeighbours(call); err != nil {
		return err
	}
	return c.Lock()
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

func (c *Comm) collectivesLocked() *coll.Comm {
	if c.collectives == nil {
		local, remote := cid.OfCollectives(c.context, c.ranks.Inter)
		c.collectives = c.newCollectives(local, remote)
		c.nonblocking, c.collectives.Fast = c.collectives, &c.fast
		if c.ordersNonblockingSeparately() {
			c.nonblocking = c.newCollectives(c.context+cid.Nonblocking, c.context+cid.Nonblocking)
		}
	}
	return c.collectives
}

func (c *Comm) newCollectives(local, remote uint64) *coll.Comm {
	g := c.owner.Collectives.NewComm(&c.ranks, local, remote)
	g.Faults, g.Checker = &c.faults, c.checker
	return g
}

// The standard wants one order for all collectives. MPICH and Open MPI let a blocking one overtake a nonblocking one,
// and programs have come to rely on that. Another job may have another setting.
func (c *Comm) ordersNonblockingSeparately() bool {
	return c.checker == nil && !c.ranks.Inter && param.NonblockingOrder.In(c.owner.Settings) == "separate" && !c.SpansJobs()
}

// closeCollectivesLocked gives up the shared memory of a communicator that will make no more collective calls.
func (c *Comm) closeCollectivesLocked() {
	c.collectives.Close()
	c.nonblocking.Close()
	if c.both != nil {
		c.both.closeCollectivesLocked()
	}
}

package comm

import (
	"github.com/muster-mpi/muster/internal/coll"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/proc"
)

// Windows are the windows of one rank.
type Windows interface {
	// OpenEpoch describes an epoch that a window of the session has left open, or returns nil. It needs the lock.
	OpenEpoch(scope *Scope) error
}

// ForWindow returns a communicator of c's ranks that only a window will use, and what each rank gave as own. If a
// rank has a problem, all fail. Otherwise the caller must Establish the communicator.
func ForWindow[T any](c *Comm, op string, own T, problem error) (*Comm, []T, error) {
	if !c.null() && c.inter {
		return nil, nil, errclass.New(errclass.Comm, "an intercommunicator cannot have a window")
	}
	context, err := c.agree(op, problem)
	if err != nil {
		return nil, nil, err
	}
	private := New(c.scope, context, c.members, c.rank).bornOf(c)
	all, err := Exchange(private, op, own)
	if err != nil {
		return nil, nil, private.Establish(err)
	}
	return private, all, nil
}

// Exchange returns the values of all ranks. T must hold no pointers.
func Exchange[T any](c *Comm, op string, own T) ([]T, error) {
	all := make([]T, len(c.members))
	all[c.rank] = own
	return all, c.Collective(op, &coll.Call{Kind: coll.Allgather, InPlace: true, Recv: coll.One(plainBuffer(all[:1]))})
}

// AllSucceed is a barrier that fails at every rank if one has a problem.
func (c *Comm) AllSucceed(op string, problem error) error {
	_, err := c.agree(op, problem)
	return err
}

// Addressing returns what a layer needs to send the point-to-point messages of an intracommunicator itself.
func (c *Comm) Addressing() (context uint64, members []*proc.Peer) { return c.context, c.members }

// Enter takes the engine's lock, unless it says why the communicator cannot be used.
func (c *Comm) Enter() error { return c.enter() }

// RanksOf returns the ranks that the members of g have in c.
func (c *Comm) RanksOf(g *Group) ([]int, error) {
	if err := c.checkSubgroup(g); err != nil {
		return nil, err
	}
	inComm, ranks := ranksOf(c.members), make([]int, len(g.members))
	for i, p := range g.members {
		ranks[i] = inComm[p]
	}
	return ranks, nil
}

package mpi

import (
	"context"
	"errors"
	"fmt"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/request"
)

// Ranks and tags with a special meaning. The values are those of the standard ABI.
const (
	AnySource = -1     // a receive or probe accepts a message from any rank
	AnyTag    = -2     // a receive or probe accepts any tag
	ProcNull  = -3     // the null process: a message to or from it completes at once and moves nothing
	Root      = -4     // the root's own argument in a collective on an intercommunicator
	Undefined = -32766 // no rank, color or index
)

// MaxTag is the largest tag. The smallest is 0.
const MaxTag = comm.MaxTag

// A Comm is a communicator: a group of ranks, whose messages are apart from those of every other communicator.
type Comm comm.Comm

func (c *Comm) inner() *comm.Comm { return (*comm.Comm)(c) }

// refuse returns the request of a call that did not start.
func (c *Comm) refuse(op string, err error) Request {
	return Request(request.Refused(c.inner().Wrap(op, err)))
}

// WithContext returns the same communicator, whose blocking calls end with ctx's error. So do the requests that are
// started through it, however they are waited for, unless they have been freed. When a call returns, its buffers are
// free. errors.Is finds both ctx.Err() and context.Cause(ctx) in the error.
//
// A send, receive or probe that has not matched is withdrawn, and the communicator stays usable; one that has matched
// runs to its end. A collective, a constructor or a partitioned message cannot be withdrawn, so it revokes the
// communicator: the other ranks get [ErrRevoked] and do not hang. The same happens to a call that starts after ctx has
// ended. docs/contexts.md has the rules for each call.
//
// The context replaces any that c has, and communicators that are made from the result do not inherit it.
func (c *Comm) WithContext(ctx context.Context) *Comm { return (*Comm)(c.inner().WithContext(ctx)) }

// String describes the communicator, as in "MPI_COMM_WORLD (rank 1 of 4)".
func (c *Comm) String() string {
	if c.Size() == 0 {
		return "nil communicator"
	}
	name, err := c.Name()
	switch {
	case err != nil:
		return "communicator (" + errors.Unwrap(err).Error() + ")"
	case name != "":
	case c.IsInter():
		name = "intercommunicator"
	default:
		name = "communicator"
	}
	place := fmt.Sprintf("rank %d of %d", c.Rank(), c.Size())
	if remote, err := c.RemoteSize(); err == nil {
		place += fmt.Sprintf(", and %d remote", remote)
	}
	if grid, err := c.inner().Grid("String"); err == nil {
		place += fmt.Sprintf(", in a grid of %v", grid.Dims)
	}
	return name + " (" + place + ")"
}

// Rank returns the caller's rank, from 0 to Size()-1.
func (c *Comm) Rank() int { return c.inner().Rank() }

// Size returns the number of ranks; for an intercommunicator, those of the caller's side.
func (c *Comm) Size() int { return c.inner().Size() }

// Abort ends every rank of the job, and mpirun exits with code. It returns only for a nil communicator and under
// mpitest, where it fails the test.
func (c *Comm) Abort(code int) error { return c.inner().Abort(code) }

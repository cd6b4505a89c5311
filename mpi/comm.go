package mpi

import (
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

// Rank returns the caller's rank, from 0 to Size()-1.
func (c *Comm) Rank() int { return c.inner().Rank() }

// Size returns the number of ranks; for an intercommunicator, those of the caller's side.
func (c *Comm) Size() int { return c.inner().Size() }

// Abort ends every rank of the job, and mpirun exits with code. It returns only for a nil communicator and under
// mpitest, where it fails the test.
func (c *Comm) Abort(code int) error { return c.inner().Abort(code) }

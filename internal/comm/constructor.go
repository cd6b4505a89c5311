package comm

import (
	"fmt"
	"hash/fnv"

	"github.com/muster-mpi/muster/internal/coll"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/reduce"
)

// A constructor begins with one collective on its parent, in which the first rank tells the others the new context
// id. A rank whose arguments are bad still takes part, so that all fail together and none is left waiting.

// proposeContext returns a new context id at the first rank, and zero at the others.
func (c *Comm) proposeContext() (uint64, error) {
	if err := c.enter(); err != nil {
		return 0, err
	}
	defer c.engine.Unlock()
	switch {
	case c.rank != 0, c.inter && !c.sides.first:
		return 0, nil
	case c.inter:
		return c.process.newContextPair(), nil
	}
	return c.process.NewContext(), nil
}

// A fault tells the other ranks who has bad arguments, and their class. Zero is none.
type fault uint64

func (c *Comm) faultOf(problem error) fault {
	if problem == nil {
		return 0
	}
	return fault(c.process.Table.Self.Rank+1)<<32 | fault(uint32(errclass.Of(problem)))
}

// explain returns the caller's own problem if it has one, and otherwise describes the fault.
func (f fault) explain(own error) error {
	if own != nil || f == 0 {
		return own
	}
	class := errclass.Class(uint32(f))
	return errclass.New(class, "the call failed at rank %d of the job: %v", f>>32-1, class)
}

// agree returns a new context id, unless some rank has a problem or the ranks differ in the call or in same.
func (c *Comm) agree(op string, problem error, same ...any) (uint64, error) {
	context, err := c.proposeContext()
	if err != nil {
		return 0, err
	}
	sum := digest(op, same)
	votes := []uint64{context, uint64(c.faultOf(problem)), sum, ^sum}
	if err := c.everyone().combine(op, reduce.Max, votes); err != nil {
		return 0, err
	}
	if err := fault(votes[1]).explain(problem); err != nil {
		return 0, err
	}
	if votes[2] != ^votes[3] {
		return 0, errclass.New(errclass.NotSame, "the ranks did not all make this call with the same arguments")
	}
	return votes[0], nil
}

// combine is an Allreduce in place.
func (c *Comm) combine(op string, how reduce.Op, words []uint64) error {
	return c.Collective(op, &coll.Call{Kind: coll.Allreduce, InPlace: true, Op: how, Recv: coll.One(plainBuffer(words))})
}

func broadcastOf[T any](values []T, root int) *coll.Call {
	buf := coll.One(plainBuffer(values))
	return &coll.Call{Kind: coll.Bcast, Root: root, Send: buf, Recv: buf}
}

// digest returns a hash that is the same in every process.
func digest(values ...any) uint64 {
	hash := fnv.New64a()
	fmt.Fprintln(hash, values...)
	return hash.Sum64()
}

// jobRanks returns a number for each member: its rank in its job, and a digest of that job's name.
func jobRanks(members []*proc.Peer) []uint64 {
	ranks := make([]uint64, len(members))
	var job uint64
	for i, p := range members {
		if i == 0 || p.Job != members[i-1].Job {
			job = digest(p.Job)
		}
		ranks[i] = job + uint64(p.Rank)
	}
	return ranks
}

// plainBuffer returns the buffer of a slice whose elements are known to hold no pointers.
func plainBuffer[T any](s []T) datatype.Buffer {
	buf, _ := datatype.Slice(s)
	return buf
}

func flag(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}

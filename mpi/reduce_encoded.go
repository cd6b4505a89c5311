package mpi

import (
	"cmp"

	"github.com/muster-mpi/muster/internal/codec"
	"github.com/muster-mpi/muster/internal/coll"
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/trace"
)

// ReduceEncoded returns at the root the v of all ranks combined with merge, and the zero T elsewhere. It takes any value
// that [SendEncoded] does. If one rank cannot encode or decode a value on the way, every rank fails with that cause.
//
// merge must be associative, and need not commute: a always comes from lower ranks than b. It runs on the caller's
// goroutine, at most log₂(ranks) times rounded up. It may change a and return it, but a may be the caller's own v.
// On an intercommunicator the root gathers the other side's values, and merges them all.
func ReduceEncoded[T any](c *Comm, v T, merge func(a, b T) T, root int) (result T, err error) {
	const op = "ReduceEncoded"
	if c.IsInter() {
		all, err := GatherEncoded(c, v, root)
		return fold(op, c, all, merge, err)
	}
	defer c.inner().Watch().Stop(&err)
	_, problem := c.inner().Shape(&coll.Call{Kind: coll.Reduce, Root: root})
	v, problem = mergeUpTree(op, c, v, merge, problem)
	m := codec.NewMessage()
	if problem == nil && c.Rank() == 0 && root != 0 {
		problem = encode(m, v)
	}
	err = c.allSucceed(op, problem, coll.Reduce, root)
	if err == nil && root != 0 { // A collective, since a message would not fail at a third rank's death.
		m.Data, _, err = GathervAppend(c, m.Data, nil, root)
	}
	if err == nil && c.Rank() == root {
		if result = v; root != 0 {
			result, err = decode[T](m)
		}
	}
	if err == nil {
		m.Release()
	}
	return result, c.inner().Wrap(op, err)
}

// AllreduceEncoded is [ReduceEncoded] with the result at every rank. On an intercommunicator each side gets the result
// for the other.
func AllreduceEncoded[T any](c *Comm, v T, merge func(a, b T) T) (result T, err error) {
	const op = "AllreduceEncoded"
	if c.IsInter() {
		all, err := AllgatherEncoded(c, v)
		return fold(op, c, all, merge, err)
	}
	defer c.inner().Watch().Stop(&err)
	v, problem := mergeUpTree(op, c, v, merge, nil)
	if err := c.allSucceed(op, problem, coll.Allreduce, 0); err != nil {
		return result, c.inner().Wrap(op, err)
	}
	if v, err = bcastEncoded(op, c, v, 0); err != nil {
		return result, err
	}
	return v, nil
}

const partialTag = 1 // on the private communicator

var errNoMerge = errclass.New(errclass.Op, "merge is nil")

// mergeUpTree leaves the result at rank 0, by a binomial tree. A rank with a problem still takes its children's
// messages, and passes up an empty one, so that none is left waiting. Only that rank returns the problem.
func mergeUpTree[T any](op string, c *Comm, v T, merge func(a, b T) T, problem error) (T, error) {
	if trace.On() {
		defer trace.Begin(op, c).End()
	}
	if err := c.inner().Check(); err != nil {
		return v, err
	}
	if merge == nil {
		problem = errNoMerge
	}
	private, rank, m := c.inner().Private(), c.Rank(), codec.NewMessage()
	whole := problem == nil
	step := 1
	for ; rank&step == 0 && step < c.Size(); step *= 2 {
		if rank+step >= c.Size() {
			continue
		}
		var theirs T
		var err error
		m.Data, _, err = recvAppend(op, (*Comm)(private), m.Data[:0], rank+step, partialTag)
		if whole = whole && err == nil && len(m.Data) > 0; whole {
			theirs, err = decode[T](m)
		}
		if whole = whole && err == nil; whole {
			v = merge(v, theirs)
		}
		problem = cmp.Or(problem, err)
	}
	if rank > 0 {
		m.Data = m.Data[:0]
		if whole {
			problem = encode(m, v)
		}
		problem = cmp.Or(problem, private.Send(op, datatype.FromBytes(m.Data), rank-step, partialTag, comm.Standard))
	}
	if problem == nil {
		m.Release()
	}
	return v, problem
}

func fold[T any](op string, c *Comm, values []T, merge func(a, b T) T, err error) (result T, _ error) {
	if err == nil && merge == nil {
		err = errNoMerge
	}
	if err != nil || len(values) == 0 {
		return result, c.inner().Wrap(op, err)
	}
	result = values[0]
	for _, v := range values[1:] {
		result = merge(result, v)
	}
	return result, nil
}

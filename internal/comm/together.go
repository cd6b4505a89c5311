package comm

import (
	"cmp"

	"github.com/muster-mpi/muster/internal/coll"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/group"
	"github.com/muster-mpi/muster/internal/raw"
	"github.com/muster-mpi/muster/internal/reduce"
	"github.com/muster-mpi/muster/internal/wire"
)

// The collective calls that make or change an object fail at all ranks or none. A rank whose arguments are bad still
// takes part, so that none is left waiting, and the others are told its error.

// ErrNotSame is the error of ranks that differ in what they must all give alike.
var ErrNotSame = errclass.New(errclass.NotSame, "the ranks did not all make this call with the same arguments")

// AllSucceed is a barrier that fails at every rank if one has a problem, or the ranks differ in same. The cause is
// the problem of the lowest rank with one.
func (c *Comm) AllSucceed(op string, problem error, same ...uint64) error {
	if c.null() {
		return errNull
	}
	_, err := c.everyone().vote(op, 0, problem, same...)
	return err
}

// vote is AllSucceed on an intracommunicator, and also returns the greatest of the ranks' values.
func (c *Comm) vote(op string, value uint64, problem error, same ...uint64) (uint64, error) {
	votes := append(make([]uint64, 0, 2+2*len(same)), value, 0)
	if problem != nil {
		votes[1] = uint64(c.Size() - c.ranks.Rank)
	}
	for _, word := range same {
		votes = append(votes, word, ^word)
	}
	if err := c.allreduce(op, reduce.Max, votes); err != nil {
		return 0, err
	}
	if votes[1] != 0 {
		return 0, c.shareProblem(op, c.Size()-int(votes[1]), problem)
	}
	for i := 2; i < len(votes); i += 2 {
		if votes[i] != ^votes[i+1] {
			return 0, ErrNotSame
		}
	}
	return votes[0], nil
}

// agreeOnContext is how most constructors begin. The first rank allocates the new id.
func (c *Comm) agreeOnContext(op string, problem error, same ...any) (uint64, error) {
	context, err := c.proposeContext()
	if err != nil {
		return 0, err
	}
	return c.everyone().vote(op, context, problem, group.Digest(op, same))
}

// proposeContext returns a new context id at the first rank, and zero at the others.
func (c *Comm) proposeContext() (uint64, error) {
	if err := c.Lock(); err != nil {
		return 0, err
	}
	defer c.engine.Unlock()
	switch {
	case c.ranks.RankInAll() != 0:
		return 0, nil
	case c.ranks.Inter:
		return c.owner.Contexts.NewPair(), nil
	}
	return c.owner.Contexts.New(), nil
}

// shareProblem fails every rank with the root's problem.
func (c *Comm) shareProblem(op string, root int, problem error) error {
	_, err := BcastOutcome(c, op, root, false, problem)
	return err
}

// BcastOutcome returns at every rank the root's value, or its problem. T is anything that package wire encodes.
func BcastOutcome[T any](c *Comm, op string, root int, value T, problem error) (T, error) {
	outcome := struct {
		Value T
		Cause errclass.Cause
	}{value, errclass.CauseOf(problem)}
	var data []byte
	if c.ranks.Rank == root {
		data = wire.Marshal(outcome)
	}
	size := len(data)
	err := Bcast(c, op, root, &size)
	if err == nil {
		data = append(data, make([]byte, size-len(data))...)
		err = cmp.Or(c.Collective(op, bcastOf(data, root)), wire.Unmarshal(data, &outcome))
	}
	if err != nil {
		return value, cmp.Or(problem, err)
	}
	return outcome.Value, outcome.Cause.Err("the call failed at "+c.owner.Table.Describe(c.peers[root]), problem)
}

// Bcast is a broadcast of one value that holds no pointers.
func Bcast[T any](c *Comm, op string, root int, value *T) error {
	return c.Collective(op, bcastOf(raw.Bytes(value), root))
}

func bcastOf(data []byte, root int) *coll.Call {
	buf := coll.One(datatype.FromBytes(data))
	return &coll.Call{Kind: coll.Bcast, Root: root, Send: buf, Recv: buf}
}

// Allgather returns the values of all ranks. T must hold no pointers.
func Allgather[T any](c *Comm, op string, own T) ([]T, error) {
	all := make([]T, c.Size())
	all[c.ranks.Rank] = own
	return all, c.Collective(op, &coll.Call{Kind: coll.Allgather, InPlace: true, Recv: coll.One(datatype.FromBytes(raw.Bytes(&all[0])))})
}

// allreduce works in place.
func (c *Comm) allreduce(op string, how reduce.Op, words []uint64) error {
	buf, _ := datatype.Slice(words) // They hold no pointers.
	return c.Collective(op, &coll.Call{Kind: coll.Allreduce, InPlace: true, Op: how, Recv: coll.One(buf)})
}

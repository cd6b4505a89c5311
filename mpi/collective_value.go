package mpi

import (
	"github.com/muster-mpi/muster/internal/coll"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/raw"
	"github.com/muster-mpi/muster/internal/trace"
)

// BcastValue returns the root's v at every rank.
func BcastValue[T any](c *Comm, v T, root int) (T, error) {
	return onValue("BcastValue", c, &coll.Call{Kind: coll.Bcast, Root: root}, v)
}

// AllreduceValue returns the v of all ranks, combined with op as by [Allreduce].
func AllreduceValue[T any](c *Comm, v T, op Op[T]) (T, error) {
	return onValue("AllreduceValue", c, &coll.Call{Kind: coll.Allreduce, Op: op.inner()}, v)
}

func onValue[T any](name string, c *Comm, call *coll.Call, v T) (T, error) {
	if trace.On() {
		defer trace.Begin(name, c).End()
	}
	t := datatype.Of[T]()
	if err := t.Err(); err != nil {
		return v, c.inner().Wrap(name, err)
	}
	call.Send.Count, call.Send.Type, call.Recv.Count, call.Recv.Type = 1, t, 1, t
	err := c.inner().CollectiveOnValue(name, call, raw.Bytes(&v))
	return v, err
}

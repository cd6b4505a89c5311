package mpi_test

import (
	"errors"
	"testing"

	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

func second[T any](_ T, err error) error { return err }

func TestBadArgumentsNameTheCallAndTheCauseAndLoseNothing(t *testing.T) {
	type record struct {
		ID   int
		Name string
	}
	everywhere(t, 1, func(t *testing.T, world *mpi.Comm) {
		sendOne(t, world, 5, 0, 0)
		buf := make([]int, 4)
		freed := must.Get(world.Dup())(t)
		must.Do(t, freed.Free())
		for _, c := range []struct {
			err    error
			class  mpi.Class
			phrase string
		}{
			{mpi.Send(world, buf, 1, 0), mpi.ErrRank, "rank 0: Send to rank 1, tag 0: there is no rank 1"},
			{mpi.Ssend(world, buf, mpi.AnySource, 0), mpi.ErrRank, "Ssend"},
			{mpi.Send(world, buf, 0, mpi.AnyTag), mpi.ErrTag, "tag -2 is outside"},
			{mpi.Send(world, buf, 0, mpi.MaxTag+1), mpi.ErrTag, "tag 2147483648 is outside"},
			{second(mpi.Recv(world, buf, -9, 0)), mpi.ErrRank, "Recv from rank -9"},
			{second(mpi.Irecv(world, buf, 0, -9).Wait()), mpi.ErrTag, "Irecv"},
			{second(mpi.SendInit(world, buf, 3, 0)), mpi.ErrRank, "SendInit"},
			{second(world.Probe(3, 0)), mpi.ErrRank, "Probe"},
			{second(mpi.Sendrecv(world, buf[:1], 4, 0, buf[1:], 0, 0)), mpi.ErrRank, "Sendrecv to rank 4"},
			{second(mpi.Sendrecv(world, buf[:2], 0, 0, buf[1:], 0, 0)), mpi.ErrBuffer, "overlap"},
			{second(mpi.PsendInit(world, buf, 3, 0, 0)), mpi.ErrCount, "do not divide into 3"},
			{second(mpi.PrecvInit(world, buf, 2, mpi.AnySource, 0)), mpi.ErrRank, "PrecvInit"},
			{second(mpi.PsendInit[int](world, nil, mpi.MaxTag, 0, 0)), mpi.ErrArg, "outside 1 to 1048576"},
			{mpi.Send(world, []record{{}}, 0, 0), mpi.ErrType, "Name"},
			{second(mpi.Recv(world, []*int{nil}, 0, 0)), mpi.ErrType, "Recv"},
			{second(mpi.Recv(world, buf, 0, 0, mpi.As(nil, 1))), mpi.ErrType, "nil"},
			{second(mpi.Recv(world, buf, 0, 0, mpi.Origin(5))), mpi.ErrBuffer, "origin 5"},
			{second(mpi.Recv(world, buf, 0, 0, mpi.SendAs(mpi.TypeOf[int](), 1))), mpi.ErrArg, "option"},
			{mpi.Send(nil, buf, 0, 0), mpi.ErrComm, "Send to rank 0, tag 0: the communicator is nil"},
			{second(mpi.Recv(new(mpi.Comm), buf, 0, 0)), mpi.ErrComm, "nil"},
			{mpi.Send(freed, buf, 0, 0), mpi.ErrComm, "freed"},
			{second(mpi.Irecv(freed, buf, 0, 0).Wait()), mpi.ErrComm, "freed"},
			{second((*mpi.Persistent)(nil).Start().Wait()), mpi.ErrRequest, "nil"},
			{second(mpi.Alloc[int](world, -1)), mpi.ErrCount, "negative"},
		} {
			must.Fail(t, c.err, c.class, c.phrase)
		}
		wantOne(t, world, 5, mpi.AnySource, mpi.AnyTag)
		if _, found, _ := world.Iprobe(mpi.AnySource, mpi.AnyTag); found {
			t.Error("a refused call sent something")
		}
		if e, ok := errors.AsType[*mpi.Error](mpi.Send(world, buf, 7, 0)); !ok || e.Op != "Send" || e.Class != mpi.ErrRank || e.Peer != 7 {
			t.Errorf("got %#v", e)
		}
	})
}

func TestCallsAfterShutDownFail(t *testing.T) {
	var world *mpi.Comm
	var pending mpi.Request
	var persistent *mpi.Persistent
	freedBuffer := make([]int, 1<<16)
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		if c.Rank() == 1 {
			must.Do(t, mpi.Isend(c, append(make([]int, len(freedBuffer)-1), 9), 0, 1).Free())
			return
		}
		world, pending, persistent = c, mpi.Irecv(c, []int{0}, 1, 0), must.Get(mpi.SendInit(c, []int{0}, 1, 0))(t)
		must.Do(t, mpi.Irecv(c, freedBuffer, 1, 1).Free())
	})
	must.Fail(t, mpi.Send(world, []int{0}, 1, 0), mpi.ErrOther, "Send", "shut down")
	must.Fail(t, second(world.Probe(1, 0)), mpi.ErrOther, "Probe", "shut down")
	must.Fail(t, second(pending.Wait()), mpi.ErrOther, "Irecv", "shut down before")
	must.Fail(t, second(persistent.Start().Wait()), mpi.ErrOther, "shut down")
	if freedBuffer[len(freedBuffer)-1] != 9 {
		t.Error("shut-down did not finish the freed receive")
	}
}

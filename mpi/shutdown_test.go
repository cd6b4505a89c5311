package mpi_test

import (
	"testing"

	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

func TestClosingASessionEndsItsWaitsAndNoOthers(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, world *mpi.Comm) {
		s := must.Get(world.Session().NewSession())(t)
		dup, made := s.Self().Idup()
		must.Get(made.Wait())(t)
		doomed := []mpi.Request{
			mpi.Irecv(s.Self(), []int{0}, 0, 0),
			mpi.Irecv(dup, []int{0}, 0, 0),
			must.Get(mpi.PsendInit(s.Self(), []int{1, 2}, 2, 0, 1))(t).Start(),
			must.Get(mpi.PrecvInit(s.Self(), []int{1, 2}, 2, 0, 2))(t).Start(),
		}
		spared := mpi.Irecv(world, []int{0}, 0, 0)
		must.Do(t, s.Close())
		for _, r := range doomed {
			must.Fail(t, second(r.Wait()), mpi.ErrOther, "shut down before")
		}
		sendOne(t, world, 1, 0, 0)
		must.Get(spared.Wait())(t)
	})
}

func TestMessageThatWasSetAsideAndNeverReceivedDoesNotHoldUpShutDown(t *testing.T) {
	var message mpi.Message
	var sending mpi.Request
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		if world.Rank() == 0 {
			sending = mpi.Isend(world, make([]byte, 1<<20), 1, 0)
		} else {
			message, _, _ = world.Mprobe(0, 0)
		}
	})
	must.Get(sending.Wait())(t)
	must.Fail(t, second(mpi.Mrecv(message, make([]byte, 1<<20))), mpi.ErrOther, "Mrecv", "shut down")
}

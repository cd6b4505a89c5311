package mpi_test

import (
	"testing"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

func TestClosingASessionEndsItsWaitsAndNoOthers(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, world *mpi.Comm) {
		s := succeeded(world.Session().NewSession())(t)
		dup, made := s.Self().Idup()
		succeeded(made.Wait())(t)
		doomed := []mpi.Request{
			mpi.Irecv(s.Self(), []int{0}, 0, 0),
			mpi.Irecv(dup, []int{0}, 0, 0),
			succeeded(mpi.PsendInit(s.Self(), []int{1, 2}, 2, 0, 1))(t).Start(),
			succeeded(mpi.PrecvInit(s.Self(), []int{1, 2}, 2, 0, 2))(t).Start(),
		}
		spared := mpi.Irecv(world, []int{0}, 0, 0)
		must(t, s.Close())
		for _, r := range doomed {
			wantError(t, second(r.Wait()), mpi.ErrOther, "shut down before")
		}
		sendOne(t, world, 1, 0, 0)
		succeeded(spared.Wait())(t)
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
	succeeded(sending.Wait())(t)
	wantError(t, second(mpi.Mrecv(message, make([]byte, 1<<20))), mpi.ErrOther, "Mrecv", "shut down")
}

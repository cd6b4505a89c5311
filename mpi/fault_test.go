package mpi_test

import (
	"errors"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpiio"
	"github.com/muster-mpi/muster/mpitest"
	"github.com/muster-mpi/muster/rma"
)

const beyondEager = 1 << 17 // bytes

func tolerating(t *testing.T, ranks int, body func(t *testing.T, world *mpi.Comm)) {
	t.Helper()
	everywhere(t, ranks, body, mpitest.FaultTolerant())
}

// dieWhenTold kills the victim once every other rank has got here, so that what they have started is pending.
func dieWhenTold(t *testing.T, world *mpi.Comm, victim int) {
	t.Helper()
	const tag = 99
	if world.Rank() != victim {
		must.Do(t, mpi.SendValue(world, 0, victim, tag))
		return
	}
	dead := must.Get(world.Failed())(t)
	for range world.Size() - 1 - dead.Size() {
		_, _, err := mpi.RecvValue[int](world, mpi.AnySource, tag)
		must.Do(t, err)
	}
	mpitest.Die(t, world)
}

func inWorld(t *testing.T, g *mpi.Group, world *mpi.Comm) []int {
	t.Helper()
	ranks := make([]int, g.Size())
	for i := range ranks {
		ranks[i] = i
	}
	return must.Get(g.TranslateRanks(ranks, must.Get(world.Group())(t)))(t)
}

func TestWhatNamesADeadRankFailsAndTheRestGoesOn(t *testing.T) {
	tolerating(t, 3, func(t *testing.T, world *mpi.Comm) {
		const victim = 1
		buf := func() []byte { return make([]byte, beyondEager) }
		persistent := must.Get(mpi.RecvInit(world, buf(), victim, 3))(t)
		partitioned := must.Get(mpi.PrecvInit(world, buf(), 2, victim, 4))(t)
		var pending []mpi.Request
		if world.Rank() != victim {
			pending = []mpi.Request{
				mpi.Irecv(world, buf(), victim, 0), mpi.Isend(world, buf(), victim, 1), mpi.Issend(world, []byte{1}, victim, 2),
				persistent.Start(), partitioned.Start(), world.Ibarrier(),
			}
		}
		dieWhenTold(t, world, victim)
		for _, r := range pending {
			must.Fail(t, must.Err(r.Wait()), mpi.ErrProcFailed, "rank 1")
		}
		must.Fail(t, mpi.Send(world, []byte{1}, victim, 0), mpi.ErrProcFailed)
		must.Fail(t, must.Err(world.Probe(victim, 0)), mpi.ErrProcFailed)
		must.Fail(t, must.Err(persistent.Start().Wait()), mpi.ErrProcFailed)
		must.Fail(t, must.Err(partitioned.Parrived(0)), mpi.ErrProcFailed)
		must.Fail(t, must.Err(mpi.BcastValue(world, 1, 0)), mpi.ErrProcFailed)
		must.Fail(t, must.Err(world.Dup()), mpi.ErrProcFailed)
		must.Fail(t, must.Err(world.Split(0, 0)), mpi.ErrProcFailed)

		other, got := 2-world.Rank(), []int{-1}
		must.Get(mpi.Sendrecv(world, []int{world.Rank()}, other, 0, got, other, 0))(t)
		if dead := inWorld(t, must.Get(world.Failed())(t), world); got[0] != other || !slices.Equal(dead, []int{victim}) {
			t.Errorf("received %v, and the dead are %v", got, dead)
		}
	})
}

func TestWildcardReceiveStaysPendingUntilTheDeathIsAcknowledged(t *testing.T) {
	tolerating(t, 3, func(t *testing.T, world *mpi.Comm) {
		got := []int{0}
		var kept, cancelled mpi.Request
		if world.Rank() == 0 {
			kept, cancelled = mpi.Irecv(world, got, mpi.AnySource, 0), mpi.Irecv(world, []int{0}, mpi.AnySource, 1)
		}
		dieWhenTold(t, world, 2)
		if world.Rank() == 1 {
			must.Get(mpi.Recv(world, got, 0, 0))(t)
			must.Do(t, mpi.SendValue(world, 42, 0, 0))
			return
		}
		must.Fail(t, must.Err(mpi.Recv(world, []int{0}, mpi.AnySource, 2)), mpi.ErrProcFailed, "rank 2")
		must.Fail(t, must.Err(world.Probe(mpi.AnySource, 2)), mpi.ErrProcFailed)
		must.Fail(t, must.Err(kept.Wait()), mpi.ErrProcFailedPending, "rank 2")
		both := []mpi.Request{kept, cancelled}
		_, tested, testErr := kept.Test()
		testedAll, testAllErr := mpi.TestAll(both...)
		index, _, anyErr := mpi.WaitAny(both...)
		for _, err := range []error{testErr, testAllErr, anyErr, mpi.WaitAll(both...)} {
			must.Fail(t, err, mpi.ErrProcFailedPending)
		}
		if tested || testedAll || index != 0 || !slices.Equal(both, []mpi.Request{kept, cancelled}) {
			t.Fatalf("Test %v, TestAll %v, WaitAny %d, requests %v", tested, testedAll, index, both)
		}
		must.Do(t, cancelled.Cancel())
		status := must.Get(cancelled.Wait())(t)
		none, all := must.Get(world.AckFailed(0))(t), must.Get(world.AckFailed(5))(t)
		must.Fail(t, must.Err(world.AckFailed(-1)), mpi.ErrArg)
		must.Do(t, mpi.SendValue(world, 0, 1, 0))
		if must.Get(kept.Wait())(t).Source != 1 || got[0] != 42 || !status.Cancelled || none != 0 || all != 1 {
			t.Errorf("received %v; cancelled %v; acknowledged %d and then %d", got, status.Cancelled, none, all)
		}
	})
}

func TestRevokeReleasesEveryRankAndSparesOtherCommunicators(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, world *mpi.Comm) {
		c, buf := must.Get(world.Dup())(t), func() []byte { return make([]byte, beyondEager) }
		next := (c.Rank() + 1) % c.Size()
		persistent := must.Get(mpi.SendInit(c, buf(), next, 3))(t)
		sending := must.Get(mpi.PsendInit(c, buf(), 2, next, 4))(t)
		receiving := must.Get(mpi.PrecvInit(c, buf(), 2, next, 5))(t)
		pending := []mpi.Request{
			mpi.Irecv(c, buf(), mpi.AnySource, 0), mpi.Isend(c, buf(), next, 1), mpi.Issend(c, []byte{1}, next, 2),
			persistent.Start(), sending.Start(), receiving.Start(),
		}
		must.Do(t, sending.Pready(0))
		if must.Get(c.IsRevoked())(t) {
			t.Error("revoked too early")
		}
		must.Do(t, world.Barrier())
		switch c.Rank() {
		case 0:
			must.Do(t, c.Revoke())
		case 1:
			must.Fail(t, c.Barrier(), mpi.ErrRevoked)
		case 2:
			must.Fail(t, must.Err(c.Probe(0, 9)), mpi.ErrRevoked)
		}
		for _, r := range append(pending, c.Ibarrier(), mpi.Isend(c, []byte{1}, mpi.ProcNull, 0)) {
			must.Fail(t, must.Err(r.Wait()), mpi.ErrRevoked)
		}
		must.Fail(t, must.Err(persistent.Start().Wait()), mpi.ErrRevoked)
		must.Fail(t, mpi.SendValue(c, 1, next, 0), mpi.ErrRevoked)
		must.Fail(t, sending.Pready(1), mpi.ErrRevoked)
		must.Fail(t, must.Err(c.Dup()), mpi.ErrRevoked)
		shrunk := must.Get(c.Shrink())(t)
		if sum := must.Get(mpi.AllreduceValue(shrunk, 1, mpi.Sum))(t); sum != 3 || !must.Get(c.IsRevoked())(t) {
			t.Errorf("%d ranks after the revocation", sum)
		}
		must.Do(t, errors.Join(c.Free(), world.Barrier(), must.Err(world.Agree(0)), world.Revoke())) // Close still works.
	})
}

func TestRevokeReleasesTheSenderOfAMessageThatAProbeHasClaimed(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm) {
		buf := make([]byte, beyondEager)
		if world.Rank() == 0 {
			if err := mpi.Send(world, buf, 1, 0); err != nil {
				must.Fail(t, err, mpi.ErrRevoked)
			}
			must.Get(world.Agree(0))(t)
			return
		}
		m, _, err := world.Mprobe(0, 0)
		must.Do(t, errors.Join(err, world.Revoke()))
		must.Get(world.Agree(0))(t)
		must.Fail(t, must.Err(mpi.Mrecv(m, buf)), mpi.ErrRevoked)
	})
}

func TestAgreeFailsEverywhereUntilAllHaveAcknowledged(t *testing.T) {
	tolerating(t, 4, func(t *testing.T, world *mpi.Comm) {
		if world.Rank() == 0 {
			mpitest.Die(t, world)
		}
		for _, acknowledger := range []int{1, 2, 3, -1} {
			flag, err := world.Agree(0xff &^ (1 << world.Rank()))
			if flag != 0xf1 || errors.Is(err, mpi.ErrProcFailed) != (acknowledger > 0) {
				t.Fatalf("before rank %d acknowledges: flag %#x, %v", acknowledger, flag, err)
			}
			if world.Rank() == acknowledger && must.Get(world.AckFailed(1))(t) != 1 {
				t.Fatal("the agreement did not make the death known")
			}
		}
		flag := uint32(world.Rank() | 4)
		shrunk, shrinking := world.Ishrink()
		must.Do(t, mpi.WaitAll(shrinking, world.Iagree(&flag)))
		if ranks := inWorld(t, must.Get(shrunk.Group())(t), world); flag != 4 || !slices.Equal(ranks, []int{1, 2, 3}) {
			t.Errorf("flag %d among %v", flag, ranks)
		}
		must.Do(t, shrunk.Barrier())
	})
}

func TestIntercommunicatorShrinksOnBothSidesUntilOneDiesOut(t *testing.T) {
	tolerating(t, 5, func(t *testing.T, world *mpi.Comm) {
		side := world.Rank() % 2
		inter := must.Get(must.Get(world.Split(side, 0))(t).IntercommCreate(0, world, 1-side, 0))(t)
		dieWhenTold(t, world, 1)
		flag, err := inter.Agree(uint32(1 << side))
		must.Fail(t, err, mpi.ErrProcFailed)
		must.Do(t, inter.Revoke())
		must.Fail(t, must.Err(inter.Merge(false)), mpi.ErrRevoked)
		shrunk := must.Get(inter.Shrink())(t)
		remote := inWorld(t, must.Get(shrunk.RemoteGroup())(t), world)
		sum := must.Get(mpi.AllreduceValue(must.Get(shrunk.Merge(false))(t), world.Rank(), mpi.Sum))(t)
		if flag != 2>>side || sum != 9 || !slices.Equal(remote, [][]int{{3}, {0, 2, 4}}[side]) {
			t.Errorf("flag %d, sum %d, remote group %v", flag, sum, remote)
		}
		must.Get(world.AckFailed(1))(t)
		dieWhenTold(t, world, 3)
		must.Fail(t, must.Err(shrunk.Shrink()), mpi.ErrProcFailed, "remote group")
	})
}

func TestConstructorsWithoutAParentCollectiveReportADeath(t *testing.T) {
	tolerating(t, 4, func(t *testing.T, world *mpi.Comm) {
		all, half := must.Get(world.Group())(t), must.Get(world.Split(world.Rank()/2, 0))(t)
		dieWhenTold(t, world, 0)
		must.Fail(t, must.Err(world.CreateGroup(all, 0)), mpi.ErrProcFailed)
		must.Fail(t, must.Err(mpi.CreateFromGroup(all, "tag", nil)), mpi.ErrProcFailed)
		must.Fail(t, must.Err(half.IntercommCreate(1, world, 3-world.Rank()&2, 0)), mpi.ErrProcFailed)
	})
}

func TestConstructorsOfSeveralStepsEndWhenTheirParentIsRevoked(t *testing.T) {
	mpitest.Run(t, 4, func(t *testing.T, world *mpi.Comm) {
		next := []int{(world.Rank() + 1) % world.Size()}
		for round := range 300 {
			c := must.Get(world.Dup())(t)
			var watchdog sync.WaitGroup
			if world.Rank() == round%world.Size() {
				watchdog.Go(func() {
					for range round / 3 % 16 {
						runtime.Gosched()
					}
					_ = c.Revoke() // The constructor's error shows it.
				})
			}
			var err error
			switch round % 3 {
			case 0:
				_, err = c.DistGraphCreate([]int{world.Rank()}, []int{1}, next, nil, nil, false)
			case 1:
				_, err = rma.Create(c, next)
			case 2:
				if _, err = mpiio.Open(c, "no such file", mpiio.ReadOnly); errors.Is(err, mpi.ErrNoSuchFile) {
					err = nil
				}
			}
			watchdog.Wait()
			if err != nil {
				must.Fail(t, err, mpi.ErrRevoked)
			}
		}
	})
}

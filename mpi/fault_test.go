package mpi_test

import (
	"errors"
	"runtime"
	"slices"
	"sync"
	"testing"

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
		must(t, mpi.SendValue(world, 0, victim, tag))
		return
	}
	dead := succeeded(world.Failed())(t)
	for range world.Size() - 1 - dead.Size() {
		_, _, err := mpi.RecvValue[int](world, mpi.AnySource, tag)
		must(t, err)
	}
	mpitest.Die(t, world)
}

func inWorld(t *testing.T, g *mpi.Group, world *mpi.Comm) []int {
	t.Helper()
	ranks := make([]int, g.Size())
	for i := range ranks {
		ranks[i] = i
	}
	return succeeded(g.TranslateRanks(ranks, succeeded(world.Group())(t)))(t)
}

func TestWhatNamesADeadRankFailsAndTheRestGoesOn(t *testing.T) {
	tolerating(t, 3, func(t *testing.T, world *mpi.Comm) {
		const victim = 1
		buf := func() []byte { return make([]byte, beyondEager) }
		persistent := succeeded(mpi.RecvInit(world, buf(), victim, 3))(t)
		partitioned := succeeded(mpi.PrecvInit(world, buf(), 2, victim, 4))(t)
		var pending []mpi.Request
		if world.Rank() != victim {
			pending = []mpi.Request{
				mpi.Irecv(world, buf(), victim, 0), mpi.Isend(world, buf(), victim, 1), mpi.Issend(world, []byte{1}, victim, 2),
				persistent.Start(), partitioned.Start(), world.Ibarrier(),
			}
		}
		dieWhenTold(t, world, victim)
		for _, r := range pending {
			wantError(t, failure(r.Wait()), mpi.ErrProcFailed, "rank 1")
		}
		wantError(t, mpi.Send(world, []byte{1}, victim, 0), mpi.ErrProcFailed)
		wantError(t, failure(world.Probe(victim, 0)), mpi.ErrProcFailed)
		wantError(t, failure(persistent.Start().Wait()), mpi.ErrProcFailed)
		wantError(t, failure(partitioned.Parrived(0)), mpi.ErrProcFailed)
		wantError(t, failure(mpi.BcastValue(world, 1, 0)), mpi.ErrProcFailed)
		wantError(t, failure(world.Dup()), mpi.ErrProcFailed)
		wantError(t, failure(world.Split(0, 0)), mpi.ErrProcFailed)

		other, got := 2-world.Rank(), []int{-1}
		succeeded(mpi.Sendrecv(world, []int{world.Rank()}, other, 0, got, other, 0))(t)
		if dead := inWorld(t, succeeded(world.Failed())(t), world); got[0] != other || !slices.Equal(dead, []int{victim}) {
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
			succeeded(mpi.Recv(world, got, 0, 0))(t)
			must(t, mpi.SendValue(world, 42, 0, 0))
			return
		}
		wantError(t, failure(mpi.Recv(world, []int{0}, mpi.AnySource, 2)), mpi.ErrProcFailed, "rank 2")
		wantError(t, failure(world.Probe(mpi.AnySource, 2)), mpi.ErrProcFailed)
		wantError(t, failure(kept.Wait()), mpi.ErrProcFailedPending, "rank 2")
		both := []mpi.Request{kept, cancelled}
		_, tested, testErr := kept.Test()
		testedAll, testAllErr := mpi.TestAll(both...)
		index, _, anyErr := mpi.WaitAny(both...)
		for _, err := range []error{testErr, testAllErr, anyErr, mpi.WaitAll(both...)} {
			wantError(t, err, mpi.ErrProcFailedPending)
		}
		if tested || testedAll || index != 0 || !slices.Equal(both, []mpi.Request{kept, cancelled}) {
			t.Fatalf("Test %v, TestAll %v, WaitAny %d, requests %v", tested, testedAll, index, both)
		}
		must(t, cancelled.Cancel())
		status := succeeded(cancelled.Wait())(t)
		none, all := succeeded(world.AckFailed(0))(t), succeeded(world.AckFailed(5))(t)
		wantError(t, failure(world.AckFailed(-1)), mpi.ErrArg)
		must(t, mpi.SendValue(world, 0, 1, 0))
		if succeeded(kept.Wait())(t).Source != 1 || got[0] != 42 || !status.Cancelled || none != 0 || all != 1 {
			t.Errorf("received %v; cancelled %v; acknowledged %d and then %d", got, status.Cancelled, none, all)
		}
	})
}

func TestRevokeReleasesEveryRankAndSparesOtherCommunicators(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, world *mpi.Comm) {
		c, buf := succeeded(world.Dup())(t), func() []byte { return make([]byte, beyondEager) }
		next := (c.Rank() + 1) % c.Size()
		persistent := succeeded(mpi.SendInit(c, buf(), next, 3))(t)
		sending := succeeded(mpi.PsendInit(c, buf(), 2, next, 4))(t)
		receiving := succeeded(mpi.PrecvInit(c, buf(), 2, next, 5))(t)
		pending := []mpi.Request{
			mpi.Irecv(c, buf(), mpi.AnySource, 0), mpi.Isend(c, buf(), next, 1), mpi.Issend(c, []byte{1}, next, 2),
			persistent.Start(), sending.Start(), receiving.Start(),
		}
		must(t, sending.Pready(0))
		if succeeded(c.IsRevoked())(t) {
			t.Error("revoked too early")
		}
		must(t, world.Barrier())
		switch c.Rank() {
		case 0:
			must(t, c.Revoke())
		case 1:
			wantError(t, c.Barrier(), mpi.ErrRevoked)
		case 2:
			wantError(t, failure(c.Probe(0, 9)), mpi.ErrRevoked)
		}
		for _, r := range append(pending, c.Ibarrier(), mpi.Isend(c, []byte{1}, mpi.ProcNull, 0)) {
			wantError(t, failure(r.Wait()), mpi.ErrRevoked)
		}
		wantError(t, failure(persistent.Start().Wait()), mpi.ErrRevoked)
		wantError(t, mpi.SendValue(c, 1, next, 0), mpi.ErrRevoked)
		wantError(t, sending.Pready(1), mpi.ErrRevoked)
		wantError(t, failure(c.Dup()), mpi.ErrRevoked)
		shrunk := succeeded(c.Shrink())(t)
		if sum := succeeded(mpi.AllreduceValue(shrunk, 1, mpi.Sum))(t); sum != 3 || !succeeded(c.IsRevoked())(t) {
			t.Errorf("%d ranks after the revocation", sum)
		}
		must(t, errors.Join(c.Free(), world.Barrier(), failure(world.Agree(0)), world.Revoke())) // Close still works.
	})
}

func TestRevokeReleasesTheSenderOfAMessageThatAProbeHasClaimed(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm) {
		buf := make([]byte, beyondEager)
		if world.Rank() == 0 {
			if err := mpi.Send(world, buf, 1, 0); err != nil {
				wantError(t, err, mpi.ErrRevoked)
			}
			succeeded(world.Agree(0))(t)
			return
		}
		m, _, err := world.Mprobe(0, 0)
		must(t, errors.Join(err, world.Revoke()))
		succeeded(world.Agree(0))(t)
		wantError(t, failure(mpi.Mrecv(m, buf)), mpi.ErrRevoked)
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
			if world.Rank() == acknowledger && succeeded(world.AckFailed(1))(t) != 1 {
				t.Fatal("the agreement did not make the death known")
			}
		}
		flag := uint32(world.Rank() | 4)
		shrunk, shrinking := world.Ishrink()
		must(t, mpi.WaitAll(shrinking, world.Iagree(&flag)))
		if ranks := inWorld(t, succeeded(shrunk.Group())(t), world); flag != 4 || !slices.Equal(ranks, []int{1, 2, 3}) {
			t.Errorf("flag %d among %v", flag, ranks)
		}
		must(t, shrunk.Barrier())
	})
}

func TestIntercommunicatorShrinksOnBothSidesUntilOneDiesOut(t *testing.T) {
	tolerating(t, 5, func(t *testing.T, world *mpi.Comm) {
		side := world.Rank() % 2
		inter := succeeded(succeeded(world.Split(side, 0))(t).IntercommCreate(0, world, 1-side, 0))(t)
		dieWhenTold(t, world, 1)
		flag, err := inter.Agree(uint32(1 << side))
		wantError(t, err, mpi.ErrProcFailed)
		must(t, inter.Revoke())
		wantError(t, failure(inter.Merge(false)), mpi.ErrRevoked)
		shrunk := succeeded(inter.Shrink())(t)
		remote := inWorld(t, succeeded(shrunk.RemoteGroup())(t), world)
		sum := succeeded(mpi.AllreduceValue(succeeded(shrunk.Merge(false))(t), world.Rank(), mpi.Sum))(t)
		if flag != 2>>side || sum != 9 || !slices.Equal(remote, [][]int{{3}, {0, 2, 4}}[side]) {
			t.Errorf("flag %d, sum %d, remote group %v", flag, sum, remote)
		}
		succeeded(world.AckFailed(1))(t)
		dieWhenTold(t, world, 3)
		wantError(t, failure(shrunk.Shrink()), mpi.ErrProcFailed, "remote group")
	})
}

func TestConstructorsWithoutAParentCollectiveReportADeath(t *testing.T) {
	tolerating(t, 4, func(t *testing.T, world *mpi.Comm) {
		all, half := succeeded(world.Group())(t), succeeded(world.Split(world.Rank()/2, 0))(t)
		dieWhenTold(t, world, 0)
		wantError(t, failure(world.CreateGroup(all, 0)), mpi.ErrProcFailed)
		wantError(t, failure(mpi.CreateFromGroup(all, "tag", nil)), mpi.ErrProcFailed)
		wantError(t, failure(half.IntercommCreate(1, world, 3-world.Rank()&2, 0)), mpi.ErrProcFailed)
	})
}

func TestConstructorsOfSeveralStepsEndWhenTheirParentIsRevoked(t *testing.T) {
	mpitest.Run(t, 4, func(t *testing.T, world *mpi.Comm) {
		next := []int{(world.Rank() + 1) % world.Size()}
		for round := range 300 {
			c := succeeded(world.Dup())(t)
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
			if watchdog.Wait(); err != nil {
				wantError(t, err, mpi.ErrRevoked)
			}
		}
	})
}

package mpi_test

import (
	"errors"
	"strconv"
	"testing"

	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

func sessionWith(t *testing.T, world *mpi.Comm, tag string, ranks ...int) (*mpi.Session, *mpi.Comm) {
	t.Helper()
	s := must.Get(world.Session().NewSession())(t)
	group := must.Get(must.Get(s.GroupFromPset(mpi.PsetWorld))(t).Incl(ranks...))(t)
	return s, must.Get(mpi.CreateFromGroup(group, tag, nil))(t)
}

func TestProcessSetsAreTheJobTheRankAndItsHost(t *testing.T) {
	mpitest.Run(t, 5, func(t *testing.T, world *mpi.Comm) {
		s := must.Get(world.Session().NewSession())(t)
		wantSame(t, "names", must.Get(s.Psets())(t), []string{"mpi://WORLD", "mpi://SELF", mpi.PsetHost})
		for i, want := range [][]int{{0, 1, 2, 3, 4}, {world.Rank()}, [][]int{{0, 2, 4}, {1, 3}}[world.Rank()%2]} {
			name := []string{"mpi://world", mpi.PsetSelf, mpi.PsetHost}[i]
			wantSame(t, "size", must.Get(s.PsetInfo(name))(t)["mpi_size"], strconv.Itoa(len(want)))
			c := must.Get(mpi.CreateFromGroup(must.Get(s.GroupFromPset(name))(t), "one tag", nil))(t)
			wantMembers(t, world, c, want...)
			wantSame(t, "of the session", must.Get(c.Dup())(t).Session() == s, true)
		}
		wantSame(t, "world", s.World(), nil)
		wantSame(t, "thread level", must.Get(s.Info())(t)["thread_level"], "MPI_THREAD_MULTIPLE")
		must.Fail(t, must.Err(s.GroupFromPset("mpi://MOON")), mpi.ErrArg, "mpi://MOON", mpi.PsetWorld)
		must.Do(t, s.Close())
	}, mpitest.Hosts(2))
}

func TestClosingASessionLeavesTheOthersWorking(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, world *mpi.Comm) {
		kept, keptComm := sessionWith(t, world, "tag", 0, 1, 2)
		for range 3 {
			s, c := sessionWith(t, world, "tag", 0, 1, 2)
			wantApart(t, world, keptComm, c)
			group := must.Get(c.Group())(t)
			must.Do(t, s.Close())
			must.Fail(t, c.Barrier(), mpi.ErrOther, "shut down")
			must.Fail(t, s.Close(), mpi.ErrSession, "closed")
			must.Fail(t, must.Err(mpi.CreateFromGroup(group, "late", nil)), mpi.ErrSession, "closed")
		}
		wantApart(t, world, keptComm)
		must.Do(t, kept.Close())
	})
}

func TestCloseConcernsOnlyTheRanksOfItsCommunicators(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, world *mpi.Comm) {
		if world.Rank() != 2 {
			// Rank 0 has both communicators in one session, and rank 1 in two that it closes one after the other.
			first, a := sessionWith(t, world, "a", 0, 1)
			second := first
			if world.Rank() == 1 {
				second = must.Get(first.NewSession())(t)
			}
			group := must.Get(must.Get(second.GroupFromPset(mpi.PsetWorld))(t).Incl(0, 1))(t)
			wantApart(t, a, must.Get(mpi.CreateFromGroup(group, "b", nil))(t))
			must.Do(t, second.Close())
			if second != first {
				must.Do(t, first.Close())
			}
		}
		must.Do(t, world.Barrier())
	})
}

func TestSelfAttributesAreDeletedFirstAndNewestFirst(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm) {
		s, c := sessionWith(t, world, "tag", 0, 1)
		var order []int
		for i := range 5 {
			key := mpi.NewKey(nil, func(_ *mpi.Comm, n int) error {
				order = append(order, n)
				return c.Barrier()
			})
			must.Do(t, key.Set(s.Self(), i))
		}
		must.Do(t, s.Close())
		wantSame(t, "order", order, []int{4, 3, 2, 1, 0})
	})
}

func TestAFailingCallbackDoesNotLeavePeersInClose(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm) {
		s, _ := sessionWith(t, world, "tag", 0, 1)
		outcome := []error{nil, errors.New("not now")}[world.Rank()]
		must.Do(t, mpi.NewKey(nil, func(*mpi.Comm, int) error { return outcome }).Set(s.Self(), 0))
		if err := s.Close(); !errors.Is(err, outcome) {
			t.Errorf("got %v, want %v", err, outcome)
		}
	})
}

func TestSessionBufferLimitsOnlyItsOwnCommunicators(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, world *mpi.Comm) {
		s, c := sessionWith(t, world, "tag", 0)
		data := make([]byte, 1<<20)
		must.Do(t, s.AttachBuffer(len(data)))
		must.Do(t, mpi.Bsend(c, data, 0, 0))
		must.Fail(t, mpi.Bsend(c, data, 0, 0), mpi.ErrBuffer)
		must.Do(t, mpi.Bsend(world, data, 0, 0))
		flush := s.IflushBuffer()
		_, done, err := flush.Test()
		wantSame(t, "flushed before the receive", []any{done, err}, []any{false, nil})
		must.Get(mpi.Recv(c, data, 0, 0))(t)
		must.Get(flush.Wait())(t)
		wantSame(t, "size", must.Get(s.DetachBuffer())(t), len(data))
		must.Get(mpi.Recv(world, data, 0, 0))(t)
		must.Do(t, s.Close())
	})
}

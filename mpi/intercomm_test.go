package mpi_test

import (
	"slices"
	"testing"

	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
)

// sidesOf divides five ranks into two unequal groups, neither in the order of the world.
func sidesOf(world *mpi.Comm) (local, remote []int) {
	local, remote = []int{4, 1, 2}, []int{3, 0}
	if slices.Contains(remote, world.Rank()) {
		return remote, local
	}
	return local, remote
}

func joinSides(t *testing.T, world *mpi.Comm) *mpi.Comm {
	t.Helper()
	local, remote := sidesOf(world)
	side := must.Get(world.Create(subgroup(t, world, local...)))(t)
	if side.Rank() != 1 {
		return must.Get(side.IntercommCreate(1, nil, -1, -1))(t)
	}
	return must.Get(side.IntercommCreate(1, world, remote[1], 9))(t)
}

// wantSides checks both groups of an intercommunicator, by a message between every two ranks of opposite sides.
func wantSides(t *testing.T, world, inter *mpi.Comm, local, remote []int) {
	t.Helper()
	wantSame(t, "kind, rank and sizes",
		[]any{inter.IsInter(), inter.Rank(), inter.Size(), must.Get(inter.RemoteSize())(t)},
		[]any{true, slices.Index(local, world.Rank()), len(local), len(remote)})
	wantSame(t, "remote group", must.Get(must.Get(inter.RemoteGroup())(t).Compare(subgroup(t, world, remote...)))(t), mpi.Ident)
	for dest := range remote {
		must.Do(t, mpi.Bsend(inter, slices.Repeat([]int{world.Rank()}, 10_000), dest, 3))
	}
	got := make([]int, len(remote))
	for range remote {
		message, status, err := mpi.RecvAppend[int](inter, nil, mpi.AnySource, 3)
		must.Do(t, err)
		got[status.Source] = message[9_999]
	}
	wantSame(t, "senders", got, remote)
	must.Fail(t, mpi.SendValue(inter, 0, len(remote), 0), mpi.ErrRank)
}

func TestIntercommunicatorRanksNameTheRemoteGroup(t *testing.T) {
	everywhere(t, 5, func(t *testing.T, world *mpi.Comm) {
		local, remote := sidesOf(world)
		inter := joinSides(t, world)
		wantSides(t, world, inter, local, remote)
		var remoteGroup *mpi.Group
		if world.Rank() == local[0] {
			remoteGroup = subgroup(t, world, remote...)
		}
		other := must.Get(mpi.IntercommFromGroups(subgroup(t, world, local...), 0, remoteGroup, 0, "sides", nil))(t)
		wantSides(t, world, other, local, remote)
		wantSame(t, "similarity", must.Get(inter.Compare(other))(t), mpi.Congruent)
		wantSame(t, "similarity to one side", must.Get(inter.Compare(must.Get(world.Create(must.Get(inter.Group())(t)))(t)))(t), mpi.Unequal)
	})
}

func TestConstructorsWorkOnIntercommunicators(t *testing.T) {
	everywhere(t, 5, func(t *testing.T, world *mpi.Comm) {
		local, remote := sidesOf(world)
		inter, rank := joinSides(t, world), world.Rank()
		pending, request := inter.Idup()
		dup := must.Get(inter.Dup())(t)
		must.Get(request.Wait())(t)
		wantSides(t, world, must.Get(pending.Dup())(t), local, remote)

		// Rank 2 has a color that the other side lacks.
		part := must.Get(dup.Split([]int{0, 0, 1, mpi.Undefined, 0}[rank], rank))(t)
		created := must.Get(inter.Create(subgroup(t, world, map[int][]int{3: {1, 4}, 2: {0}}[len(local)]...)))(t)
		for _, c := range []*mpi.Comm{part, created} {
			switch rank {
			case 0:
				wantSides(t, world, c, []int{0}, []int{1, 4})
			case 1, 4:
				wantSides(t, world, c, []int{1, 4}, []int{0})
			default:
				wantSame(t, "the part of a rank that is left out", c, nil)
			}
		}
		wantSides(t, world, must.Get(inter.SplitType(mpi.SplitShared, 0, nil))(t), local, remote)
	})
}

func TestDuplicatesOfAnIntercommunicatorAreApart(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm) {
		inter := must.Get(world.Session().Self().IntercommCreate(0, world, 1-world.Rank(), 0))(t)
		pending, request := inter.Idup()
		must.Get(request.Wait())(t)
		wantApart(t, inter, pending, must.Get(inter.Dup())(t), must.Get(pending.Split(0, 0))(t))
	})
}

func TestMergePutsTheHighSideLast(t *testing.T) {
	everywhere(t, 5, func(t *testing.T, world *mpi.Comm) {
		inter := joinSides(t, world)
		larger := inter.Size() == 3
		wantMembers(t, world, must.Get(inter.Merge(larger))(t), 3, 0, 4, 1, 2)
		wantMembers(t, world, must.Get(inter.Merge(!larger))(t), 4, 1, 2, 3, 0)
		wantMembers(t, world, must.Get(inter.Merge(true))(t), 3, 0, 4, 1, 2)
		must.Fail(t, must.Err(inter.Merge(world.Rank() == 1)), mpi.ErrNotSame, "high")
	})
}

func TestMisusedIntercommunicatorCallsFailEverywhere(t *testing.T) {
	everywhere(t, 5, func(t *testing.T, world *mpi.Comm) {
		inter := joinSides(t, world)
		must.Fail(t, must.Err(world.Merge(false)), mpi.ErrComm, "needs an intercommunicator")
		must.Fail(t, must.Err(world.RemoteGroup()), mpi.ErrComm)
		must.Fail(t, must.Err(inter.CartCreate([]int{1}, []bool{false}, false)), mpi.ErrComm, "intercommunicator")
		must.Fail(t, must.Err(inter.CreateGroup(new(mpi.Group), 0)), mpi.ErrComm)
		must.Fail(t, must.Err(world.IntercommCreate(5, world, 0, 0)), mpi.ErrRank)
		must.Fail(t, must.Err(world.IntercommCreate(0, world, 5, 0)), mpi.ErrRank)
		must.Fail(t, must.Err(world.IntercommCreate(0, world, 1, 0)), mpi.ErrRank)
		must.Fail(t, must.Err(world.IntercommCreate(0, world, 1, -1)), mpi.ErrTag)
		must.Fail(t, must.Err(world.IntercommCreate(0, nil, 1, 0)), mpi.ErrComm)
		wantSame(t, "with an empty group", must.Get(mpi.IntercommFromGroups(new(mpi.Group), 0, nil, 0, "", nil))(t), nil)

		// Rank 2 names another leader than the rest of its side, and the other side must hear of that.
		local, remote := sidesOf(world)
		side := must.Get(world.Create(subgroup(t, world, local...)))(t)
		err := must.Err(side.IntercommCreate(map[int]int{2: 1}[world.Rank()], world, remote[0], 0))
		must.Fail(t, err, map[int]mpi.Class{3: mpi.ErrNotSame, 2: mpi.ErrOther}[len(local)])
	})
}

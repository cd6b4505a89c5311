package mpi_test

import (
	"fmt"
	"os"
	"runtime"
	"sync"
	"testing"

	"github.com/muster-mpi/muster/internal/host"
	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

func subgroup(t *testing.T, c *mpi.Comm, ranks ...int) *mpi.Group {
	t.Helper()
	return must.Get(must.Get(c.Group())(t).Incl(ranks...))(t)
}

// wantApart checks that no two of the communicators, which have the same ranks, see each other's messages.
func wantApart(t *testing.T, comms ...*mpi.Comm) {
	t.Helper()
	rank := comms[0].Rank()
	peer := (rank + 1) % comms[0].Size()
	if comms[0].IsInter() {
		peer = rank
	}
	for i, c := range comms {
		must.Do(t, mpi.Bsend(c, []int{i}, peer, 0))
	}
	for i := len(comms) - 1; i >= 0; i-- {
		got, _, err := mpi.RecvValue[int](comms[i], mpi.AnySource, 0)
		must.Do(t, err)
		wantSame(t, "the communicator that the message was sent on", got, i)
	}
}

func TestDuplicatesKeepTheirMessagesApart(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, world *mpi.Comm) {
		dup := must.Get(world.Dup())(t)
		reversed := must.Get(world.Split(0, -world.Rank()))(t)
		wantApart(t, world, dup, must.Get(dup.Dup())(t), must.Get(reversed.Split(0, world.Rank()))(t))
		for other, want := range map[*mpi.Comm]mpi.Similarity{
			world: mpi.Ident, dup: mpi.Congruent, reversed: mpi.Similar, world.Session().Self(): mpi.Unequal,
		} {
			wantSame(t, "similarity", must.Get(world.Compare(other))(t), want)
		}
	})
}

func TestPendingIdupsMixWithDupAndIbcast(t *testing.T) {
	everywhere(t, 4, func(t *testing.T, world *mpi.Comm) {
		comms, values := []*mpi.Comm{world}, make([]int, 8)
		var requests []mpi.Request
		for i := range values {
			if world.Rank() == i%4 {
				values[i] = i + 1
			}
			dup, request := world.Idup()
			requests = append(requests, request, mpi.Ibcast(world, values[i:i+1], i%4))
			comms = append(comms, dup)
			if i%3 == 0 {
				comms = append(comms, must.Get(world.Dup())(t))
			}
		}
		must.Do(t, mpi.WaitAll(requests...))
		wantSame(t, "the broadcasts", values, []int{1, 2, 3, 4, 5, 6, 7, 8})
		wantApart(t, comms...)
	})
}

func TestGoroutinesDuplicateDifferentParentsAtOnce(t *testing.T) {
	const goroutines, each = 4, 10
	everywhere(t, 3, func(t *testing.T, world *mpi.Comm) {
		comms := make([]*mpi.Comm, goroutines*each)
		var all sync.WaitGroup
		for g := range goroutines {
			parent := must.Get(world.Dup())(t)
			all.Go(func() {
				for i := g * each; i < (g+1)*each; i += 2 {
					var request mpi.Request
					var err error
					comms[i], request = parent.Idup()
					if comms[i+1], err = parent.Dup(); err == nil {
						_, err = request.Wait()
					}
					if err != nil {
						t.Error(err)
					}
				}
			})
		}
		all.Wait()
		wantApart(t, comms...)
	})
}

func TestTwoDupsAtOnceOnOneCommunicatorAreReported(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm) {
		parent := must.Get(world.Dup())(t)
		if world.Rank() == 1 {
			must.Get(mpi.Recv[byte](world, nil, 0, 0))(t)
			must.Do(t, must.Get(parent.Dup())(t).Barrier())
			return
		}
		// Rank 1 holds back, so whichever call comes second finds the first still in progress.
		results := make(chan error)
		for range 2 {
			go func() {
				dup, err := parent.Dup()
				if err == nil {
					err = dup.Barrier()
				}
				results <- err
			}()
		}
		must.Fail(t, <-results, mpi.ErrOther, "Dup", "another goroutine")
		must.Do(t, mpi.Send[byte](world, nil, 1, 0))
		must.Do(t, <-results)
	})
}

func TestIdupResultIsRefusedUntilItCompletes(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm) {
		if world.Rank() == 0 {
			must.Get(mpi.Recv[byte](world, nil, 1, 0))(t)
		}
		dup, request := world.Idup()
		if world.Rank() == 1 {
			must.Fail(t, mpi.SendValue(dup, 1, 0, 0), mpi.ErrComm, "Idup")
			must.Do(t, mpi.Send[byte](world, nil, 0, 0))
		}
		must.Get(request.Wait())(t)
		wantApart(t, world, dup)
	})
}

func TestSplitOrdersByKeyAndThenByRank(t *testing.T) {
	everywhere(t, 6, func(t *testing.T, world *mpi.Comm) {
		rank := world.Rank()
		part := must.Get(world.Split([]int{1 << 40, 0, 1 << 40, mpi.Undefined, 0, 1 << 40}[rank], []int{5, 0, -1, 0, 0, 5}[rank]))(t)
		switch rank {
		case 3:
			wantSame(t, "the part for Undefined", part, nil)
		case 1, 4:
			wantMembers(t, world, part, 1, 4)
		default:
			wantMembers(t, world, part, 2, 0, 5)
		}
	})
}

func TestOneRanksBadArgumentFailsAConstructorEverywhere(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, world *mpi.Comm) {
		color, group, hints, cause := 0, subgroup(t, world, 0, 1), mpi.Info{}, "failed at rank 2"
		if world.Rank() == 2 {
			color, group, hints, cause = -7, nil, mpi.Info{"": "x"}, "rank 2: "
		}
		must.Fail(t, must.Err(world.Split(color, 0)), mpi.ErrArg, cause)
		must.Fail(t, must.Err(world.SplitType(mpi.SplitShared+mpi.SplitKind(color), 0, nil)), mpi.ErrArg, cause)
		must.Fail(t, must.Err(world.Create(group)), mpi.ErrGroup, cause)
		must.Fail(t, must.Err(world.DupWithInfo(hints)), mpi.ErrInfoKey, cause)
		must.Fail(t, must.Err(world.Create(subgroup(t, world, world.Rank(), (world.Rank()+1)%3))), mpi.ErrGroup, "same group")
		must.Fail(t, must.Err(world.Session().Self().Create(subgroup(t, world, 0, 1))), mpi.ErrGroup, "not in the communicator")
		wantApart(t, world, must.Get(world.Dup())(t))
	})
}

func TestCreateTakesDisjointGroupsInOneCall(t *testing.T) {
	everywhere(t, 5, func(t *testing.T, world *mpi.Comm) {
		ranks := [][]int{{3, 0}, {4, 1}, {4, 1}, {3, 0}, {4, 1}}[world.Rank()]
		made := must.Get(world.Create(subgroup(t, world, ranks...)))(t)
		if world.Rank() == 2 {
			wantSame(t, "the communicator of an outsider", made, nil)
		} else {
			wantMembers(t, world, made, ranks...)
		}
		wantSame(t, "the communicator of nobody", must.Get(world.Create(new(mpi.Group)))(t), nil)
	})
}

func TestOnlyMembersTakePartInCreationFromAGroup(t *testing.T) {
	everywhere(t, 7, func(t *testing.T, world *mpi.Comm) {
		if world.Rank() == 2 {
			return
		}
		ranks := []int{5, 0, 6, 3, 1, 4}
		group := subgroup(t, world, ranks...)
		stray := mpi.Irecv(world, make([]byte, 64), mpi.AnySource, mpi.AnyTag)
		comms, errs := make([]*mpi.Comm, 4), make([]error, 4)
		var all sync.WaitGroup
		for i, tag := range []string{"a", "b"} {
			all.Go(func() { comms[i], errs[i] = world.CreateGroup(group, i) })
			all.Go(func() { comms[2+i], errs[2+i] = mpi.CreateFromGroup(group, tag, nil) })
		}
		all.Wait()
		for i, c := range comms {
			must.Do(t, errs[i])
			wantMembers(t, world, c, ranks...)
		}
		wantApart(t, comms...)
		must.Do(t, stray.Cancel())
		wantSame(t, "the wildcard receive was unmatched", must.Get(stray.Wait())(t).Cancelled, true)
		wantSame(t, "an outsider's communicator", must.Get(world.CreateGroup(subgroup(t, world, 2), 0))(t), nil)
		must.Fail(t, must.Err(world.CreateGroup(group, mpi.AnyTag)), mpi.ErrTag)
		must.Fail(t, must.Err(mpi.CreateFromGroup(group, string(make([]byte, 1024)), nil)), mpi.ErrArg, "1023")
	})
}

func TestMembersThatDisagreeOnTheGroupAreTold(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, world *mpi.Comm) {
		switch world.Rank() {
		case 0:
			must.Get(world.CreateGroup(subgroup(t, world, 0, 1), 0))(t)
		case 1:
			must.Fail(t, must.Err(world.CreateGroup(subgroup(t, world, 0, 1, 2), 0)), mpi.ErrNotSame, "rank 0", "another group")
		}
		for i := range 32 { // The tag goes into a digest, whose value must not matter.
			switch tag := fmt.Sprint("tag ", i); world.Rank() {
			case 0:
				must.Get(mpi.CreateFromGroup(subgroup(t, world, 0, 1), tag, nil))(t)
			case 1:
				must.Fail(t, must.Err(mpi.CreateFromGroup(subgroup(t, world, 0, 1, 2), tag, nil)), mpi.ErrNotSame)
			}
		}
	})
}

func TestSplitTypeFollowsHostsAndProcessSets(t *testing.T) {
	mpitest.Run(t, 5, func(t *testing.T, world *mpi.Comm) {
		near := [][]int{{4, 2, 0}, {3, 1}}[world.Rank()%2]
		split := func(kind mpi.SplitKind, hints mpi.Info) *mpi.Comm {
			return must.Get(world.SplitType(kind, -world.Rank(), hints))(t)
		}
		const resource, pset = "mpi_hw_resource_type", "mpi_pset_name"
		wantMembers(t, world, split(mpi.SplitShared, nil), near...)
		wantMembers(t, world, split(mpi.SplitHardwareGuided, mpi.Info{resource: "mpi_shared_memory"}), near...)
		wantMembers(t, world, split(mpi.SplitResourceGuided, mpi.Info{resource: "hwloc://Machine"}), near...)
		wantMembers(t, world, split(mpi.SplitResourceGuided, mpi.Info{pset: mpi.PsetHost}), near...)
		wantMembers(t, world, split(mpi.SplitResourceGuided, mpi.Info{pset: mpi.PsetWorld}), 4, 3, 2, 1, 0)
		wantMembers(t, world, split(mpi.SplitResourceGuided, mpi.Info{pset: mpi.PsetSelf}), world.Rank())
		chosen := mpi.Info{}
		wantMembers(t, world, split(mpi.SplitHardwareUnguided, chosen), near...)
		wantMembers(t, world, split(mpi.SplitHardwareGuided, chosen), near...)

		wantSame(t, "without a hint", split(mpi.SplitHardwareGuided, nil), nil)
		wantSame(t, "unknown hardware", split(mpi.SplitHardwareGuided, mpi.Info{resource: "abacus"}), nil)
		wantSame(t, "an unknown set", split(mpi.SplitResourceGuided, mpi.Info{pset: "mpi://MOON"}), nil)
		if world.Rank() == 2 {
			wantSame(t, "for Undefined", split(mpi.Undefined, nil), nil)
		} else {
			wantMembers(t, world, split(mpi.SplitShared, nil), [][]int{{4, 0}, {3, 1}}[world.Rank()%2]...)
		}
	}, mpitest.Hosts(2))
}

func TestHardwareSplitFollowsTheRanksBinding(t *testing.T) {
	cpus := host.AllowedCPUs()
	if runtime.GOOS != "linux" || len(cpus) < 2 {
		t.Skip("needs two CPUs that threads can be bound to")
	}
	// Ranks 0 and 2 are bound to one CPU and rank 1 to another. Rank 3 may run on both.
	mpitest.Run(t, 4, func(t *testing.T, world *mpi.Comm) {
		rank := world.Rank()
		runtime.LockOSThread() // The thread ends with the goroutine, and its binding with it.
		must.Do(t, host.BindThread([][]int{cpus[:1], cpus[1:2], cpus[:1], cpus[:2]}[rank]))
		wantSame(t, "confined to one CPU", mpi.HardwareInfo()["muster://hwthread"] == "true", rank != 3)
		guided := must.Get(world.SplitType(mpi.SplitHardwareGuided, 0, mpi.Info{"mpi_hw_resource_type": "PU"}))(t)
		unguided := must.Get(world.SplitType(mpi.SplitHardwareUnguided, 0, nil))(t)
		for _, part := range []*mpi.Comm{guided, unguided} {
			if rank == 3 {
				wantSame(t, "the part of an unbound rank", part, nil)
			} else {
				wantMembers(t, world, part, [][]int{{0, 2}, {1}}[rank%2]...)
			}
		}
	})
}

func TestFreeLetsPendingOperationsFinishAndWaitsForNobody(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm) {
		dup, want := must.Get(world.Dup())(t), noise(1<<20, 1)
		if world.Rank() == 0 {
			send := mpi.Isend(dup, want, 1, 0)
			must.Do(t, dup.Free())
			must.Do(t, world.Barrier())
			must.Get(send.Wait())(t)
		} else {
			must.Do(t, world.Barrier())
			got := make([]byte, len(want))
			receive := mpi.Irecv(dup, got, 0, 0)
			must.Do(t, dup.Free())
			must.Get(receive.Wait())(t)
			wantSame(t, "the message is whole", string(got) == string(want), true)
		}
		must.Fail(t, dup.Free(), mpi.ErrComm, "freed")
		must.Fail(t, must.Err(dup.Dup()), mpi.ErrComm, "freed")
		must.Fail(t, world.Free(), mpi.ErrComm, "cannot be freed")
		must.Fail(t, world.Session().Self().Free(), mpi.ErrComm, "cannot be freed")
	})
}

func TestFreeWaitsForTheCommunicatorsBufferedSends(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, world *mpi.Comm) {
		dup, data := must.Get(world.Dup())(t), make([]byte, 1<<20)
		must.Do(t, dup.AttachBuffer(len(data)))
		must.Do(t, mpi.Bsend(dup, noise(len(data), 1), 0, 0))
		flushed := dup.IflushBuffer()
		message, _, err := dup.Mprobe(0, 0)
		must.Do(t, err)
		received := make(chan error)
		go func() { received <- must.Err(mpi.Mrecv(message, data)) }()
		must.Do(t, dup.Free())
		_, done, err := flushed.Test()
		wantSame(t, "the buffer is empty", []any{done, err, <-received}, []any{true, nil, nil})
	})
}

func TestNilHandlesGiveErrors(t *testing.T) {
	var c *mpi.Comm
	_, idup := c.Idup()
	for _, err := range []error{
		must.Err(c.Dup()), must.Err(idup.Wait()), must.Err(c.Split(0, 0)), must.Err(c.SplitType(mpi.SplitShared, 0, nil)),
		must.Err(c.Create(nil)), must.Err(c.CreateGroup(nil, 0)), must.Err(c.Group()), must.Err(c.Compare(c)), c.Free(),
		must.Err(c.IntercommCreate(0, c, 0, 0)), must.Err(c.Merge(false)), must.Err(c.RemoteSize()), must.Err(c.Name()),
		c.SetInfo(nil), new(mpi.Key[int]).Set(c, 1), must.Err(c.Topology()), must.Err(c.CartCreate([]int{1}, []bool{false}, false)),
		must.Err(c.CartMap(nil, nil)), must.Err(c.CartSub(nil)), must.Err(c.GraphMap(nil, nil)), must.Err(c.DistGraphNeighbors()),
		mpi.SendValue(c, 1, 0, 0), valueFailure(mpi.RecvAppend[int](c, nil, 0, 0)), must.Err(mpi.BcastEncoded(c, "", 0)),
		must.Err(new(mpi.Comm).Dup()),
	} {
		must.Fail(t, err, mpi.ErrComm, "nil")
	}
	var g *mpi.Group
	for _, err := range []error{
		must.Err(g.Incl()), must.Err(g.RangeExcl()), must.Err(g.Union(g)), must.Err(new(mpi.Group).Compare(g)),
		must.Err(g.TranslateRanks(nil, g)), must.Err(mpi.CreateFromGroup(g, "", nil)), must.Err(mpi.IntercommFromGroups(g, 0, g, 0, "", nil)),
	} {
		must.Fail(t, err, mpi.ErrGroup, "nil")
	}
	for _, s := range []*mpi.Session{c.Session(), new(mpi.Session)} {
		for _, err := range []error{
			s.Close(), must.Err(s.Psets()), must.Err(s.GroupFromPset(mpi.PsetSelf)), must.Err(s.Info()), must.Err(s.NewSession()),
			s.AttachBuffer(1), must.Err(s.DetachBuffer()), s.FlushBuffer(),
		} {
			must.Fail(t, err, mpi.ErrSession, "nil")
		}
		_, known := s.AppNum()
		wantSame(t, "queries", []any{s.World(), s.Self(), known, g.Size(), g.Rank()}, []any{c, c, false, 0, mpi.Undefined})
	}
}

const manyCommunicators = 100_000

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestAHundredThousandCommunicatorsFitInAHundredMiB(t *testing.T) {
	const ranks = 2
	mpitest.Run(t, ranks, func(t *testing.T, world *mpi.Comm) {
		before := liveHeap()
		must.Do(t, world.Barrier())
		// Each is the parent of the next, so each has run a collective too.
		comms := []*mpi.Comm{world}
		for i := range manyCommunicators {
			comms = append(comms, must.Get(comms[i].Dup())(t))
		}
		must.Do(t, world.Barrier())
		perRank := (liveHeap() - before) / ranks
		t.Logf("%d bytes for each communicator", perRank/manyCommunicators)
		if perRank > 100<<20 {
			t.Errorf("the communicators of one rank take %d MiB", perRank>>20)
		}
		must.Do(t, world.Barrier())
		wantApart(t, comms[0], comms[1], comms[manyCommunicators/2], comms[manyCommunicators])
		runtime.KeepAlive(comms)
	})
}

func TestEnvironmentCallsNeedNoSession(t *testing.T) {
	wantSame(t, "processor name", must.Get(mpi.ProcessorName())(t), must.Get(os.Hostname())(t))
	wantSame(t, "library", mpi.LibraryVersion()[:7], "Muster ")
	for start := mpi.Wtime(); ; {
		if now := mpi.Wtime(); now < start {
			t.Fatalf("the clock went back from %v to %v", start, now)
		} else if now >= start+1000*mpi.Wtick() {
			break
		}
	}
}

package rma_test

import (
	"errors"
	"testing"
	"unsafe"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
	"github.com/muster-mpi/muster/rma"
)

func TestSharedWindowIsContiguousAndOpenToLoadsAndStores(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		w := succeeded(rma.AllocateShared[int32](world, world.Rank()))(t)
		first := succeeded(w.SharedQuery(mpi.ProcNull))(t)
		second, third := succeeded(w.SharedQuery(1))(t), succeeded(w.SharedQuery(2))(t)
		if &first[0] != &second[0] || unsafe.Add(unsafe.Pointer(&second[0]), 4) != unsafe.Pointer(&third[0]) {
			t.Fatalf("the parts start at %p, %p and %p", first, second, third)
		}
		if must(t, w.LockAll(rma.NoCheck)); world.Rank() == 0 {
			second[0], third[0], third[1] = 1, 2, 3
		}
		must(t, w.Sync(), world.Barrier(), w.Sync(), w.UnlockAll())
		wantEqual(t, w.Local(), [][]int32{nil, {1}, {2, 3}}[world.Rank()]...)
		must(t, w.Free())
	}, mpitest.Over(mpitest.Transports()...))
}

func TestOnlyMemoryOfThisHostIsShared(t *testing.T) {
	mpitest.Run(t, 4, func(t *testing.T, world *mpi.Comm) {
		wantError(t, failure(rma.AllocateShared[byte](world, 1)), mpi.ErrRMAShared, "SplitType")
		w := succeeded(rma.Allocate[byte](world, 1))(t)
		near, far := succeeded(w.SharedQuery(world.Rank()^2))(t), succeeded(w.SharedQuery(world.Rank()^1))(t)
		wantEqual(t, []int{len(near), len(far)}, 1, 0)
		must(t, w.Free())
	}, mpitest.Hosts(2))
}

func TestOneRanksBadArgumentFailsTheConstructorEverywhere(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, world *mpi.Comm) {
		rank := world.Rank()
		wantError(t, failure(rma.Allocate[int](world, 1-rank)), mpi.ErrSize, "Allocate")
		wantError(t, failure(rma.Allocate[byte](world, rank<<44)), mpi.ErrNoMem, "Allocate")
		wantError(t, failure(rma.Allocate[int](world, rank<<60)), mpi.ErrNoMem, "Allocate")
		wantError(t, failure(rma.Create(world, []string{""})), mpi.ErrType, "pointers")
		wantError(t, failure(rma.Allocate[struct{}](world, 1)), mpi.ErrType, "no data")
		wantError(t, failure(rma.CreateDynamic[int](world, rma.OriginAt(1))), mpi.ErrArg, "option")
		wantError(t, failure(rma.Allocate[int](world, 1, rma.Hints(mpi.Info{"no_locks": "maybe"}))), mpi.ErrInfoValue, "no_locks")
		wantError(t, failure(rma.Allocate[int](nil, 1)), mpi.ErrComm, "nil")
		must(t, succeeded(rma.Allocate[int](world, 0))(t).Free())
	})
}

func TestFreedOrNilWindowIsAnError(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		freed := succeeded(rma.Allocate[int64](world, 1))(t)
		wantError(t, failure(freed.Attach(nil)), mpi.ErrRMAFlavor, "dynamic")
		must(t, freed.Fence(0), freed.Free())
		for _, w := range []*rma.Win[int64]{freed, nil, {}} {
			buf := []int64{1}
			for _, err := range []error{
				w.Put(buf, 0, 0), w.Get(buf, 0, 0), failure(w.Rget(buf, 0, 0).Wait()), failure(w.FetchAndOp(1, 0, 0, mpi.Sum)),
				w.Fence(0), w.Lock(rma.LockShared, 0, 0), w.Flush(0), w.Sync(), w.Wait(), w.Free(), w.SetName(""),
				failure(w.Group()), failure(w.Name()), failure(w.Info()), failure(w.SharedQuery(0)), failure(w.Attach(buf)),
				new(rma.Key[int]).Set(w, 1),
			} {
				wantError(t, err, mpi.ErrWin, "the window")
			}
			wantEqual(t, w.Local())
		}
	})
}

func TestWindowKeepsItsNameGroupHintsAndAttributes(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		w := succeeded(rma.Create(world, []bool{true}, rma.Hints(mpi.Info{"no_locks": " TRUE", "colour": "red"})))(t)
		must(t, w.SetName("flags"), w.SetInfo(mpi.Info{"accumulate_ordering": "none"}))
		hints := succeeded(w.Info())(t)
		wantEqual(t, []string{succeeded(w.Name())(t), hints["no_locks"], hints["accumulate_ordering"], hints["same_size"], hints["colour"]},
			"flags", "true", "none", "false", "")
		wantEqual(t, []mpi.Similarity{succeeded(succeeded(w.Group())(t).Compare(groupOf(t, world, 0, 1)))(t)}, mpi.Ident)

		var deleted []int
		refusal := errors.New("not yet")
		key := rma.NewKey(func(owner rma.Window, value int) error {
			if deleted = append(deleted, value); owner != w || len(deleted) == 3 {
				return refusal
			}
			return nil
		})
		must(t, key.Set(w, 1), key.Delete(w), key.Set(w, 2), key.Set(w, 3))
		if err := w.Free(); !errors.Is(err, refusal) {
			t.Fatalf("Free gave %v", err)
		}
		if value, found, err := key.Get(w); value != 3 || !found || err != nil {
			t.Fatalf("Get gave %v, %v, %v", value, found, err)
		}
		must(t, w.Free())
		wantEqual(t, deleted, 1, 2, 3, 3)
	})
}

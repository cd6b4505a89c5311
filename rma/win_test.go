package rma_test

import (
	"errors"
	"testing"
	"unsafe"

	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
	"github.com/muster-mpi/muster/rma"
)

func TestSharedWindowIsContiguousAndOpenToLoadsAndStores(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		w := must.Get(rma.AllocateShared[int32](world, world.Rank()))(t)
		first := must.Get(w.SharedQuery(mpi.ProcNull))(t)
		second, third := must.Get(w.SharedQuery(1))(t), must.Get(w.SharedQuery(2))(t)
		if &first[0] != &second[0] || unsafe.Add(unsafe.Pointer(&second[0]), 4) != unsafe.Pointer(&third[0]) {
			t.Fatalf("the parts start at %p, %p and %p", first, second, third)
		}
		must.Do(t, w.LockAll(rma.NoCheck))
		if world.Rank() == 0 {
			second[0], third[0], third[1] = 1, 2, 3
		}
		must.Do(t, w.Sync(), world.Barrier(), w.Sync(), w.UnlockAll())
		wantEqual(t, w.Local(), [][]int32{nil, {1}, {2, 3}}[world.Rank()]...)
		must.Do(t, w.Free())
	}, mpitest.Over(mpitest.Transports()...))
}

func TestOnlyMemoryOfThisHostIsShared(t *testing.T) {
	mpitest.Run(t, 4, func(t *testing.T, world *mpi.Comm) {
		must.Fail(t, must.Err(rma.AllocateShared[byte](world, 1)), mpi.ErrRMAShared, "SplitType")
		w := must.Get(rma.Allocate[byte](world, 1))(t)
		near, far := must.Get(w.SharedQuery(world.Rank()^2))(t), must.Get(w.SharedQuery(world.Rank()^1))(t)
		wantEqual(t, []int{len(near), len(far)}, 1, 0)
		must.Do(t, w.Free())
	}, mpitest.Hosts(2))
}

func TestOneRanksBadArgumentFailsTheConstructorEverywhere(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, world *mpi.Comm) {
		rank := world.Rank()
		must.Fail(t, must.Err(rma.Allocate[int](world, 1-rank)), mpi.ErrSize, "Allocate")
		must.Fail(t, must.Err(rma.Allocate[byte](world, rank<<44)), mpi.ErrNoMem, "Allocate")
		must.Fail(t, must.Err(rma.Allocate[int](world, rank<<60)), mpi.ErrNoMem, "Allocate")
		must.Fail(t, must.Err(rma.Create(world, []string{""})), mpi.ErrType, "pointers")
		must.Fail(t, must.Err(rma.Allocate[struct{}](world, 1)), mpi.ErrType, "no data")
		must.Fail(t, must.Err(rma.CreateDynamic[int](world, rma.OriginAt(1))), mpi.ErrArg, "option")
		must.Fail(t, must.Err(rma.Allocate[int](world, 1, rma.Hints(mpi.Info{"no_locks": "maybe"}))), mpi.ErrInfoValue, "no_locks")
		must.Fail(t, must.Err(rma.Allocate[int](nil, 1)), mpi.ErrComm, "nil")
		must.Do(t, must.Get(rma.Allocate[int](world, 0))(t).Free())
	})
}

func TestFreedOrNilWindowIsAnError(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		freed := must.Get(rma.Allocate[int64](world, 1))(t)
		must.Fail(t, must.Err(freed.Attach(nil)), mpi.ErrRMAFlavor, "dynamic")
		must.Do(t, freed.Fence(0), freed.Free())
		for _, w := range []*rma.Win[int64]{freed, nil, {}} {
			buf := []int64{1}
			for _, err := range []error{
				w.Put(buf, 0, 0), w.Get(buf, 0, 0), must.Err(w.Rget(buf, 0, 0).Wait()), must.Err(w.FetchAndOp(1, 0, 0, mpi.Sum)),
				w.Fence(0), w.Lock(rma.LockShared, 0, 0), w.Flush(0), w.Sync(), w.Wait(), w.Free(), w.SetName(""),
				must.Err(w.Group()), must.Err(w.Name()), must.Err(w.Info()), must.Err(w.SharedQuery(0)), must.Err(w.Attach(buf)),
				new(rma.Key[int]).Set(w, 1),
			} {
				must.Fail(t, err, mpi.ErrWin, "the window")
			}
			wantEqual(t, w.Local())
		}
	})
}

func TestWindowKeepsItsNameGroupHintsAndAttributes(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		w := must.Get(rma.Create(world, []bool{true}, rma.Hints(mpi.Info{"no_locks": " TRUE", "colour": "red"})))(t)
		must.Do(t, w.SetName("flags"), w.SetInfo(mpi.Info{"accumulate_ordering": "none"}))
		hints := must.Get(w.Info())(t)
		wantEqual(t, []string{must.Get(w.Name())(t), hints["no_locks"], hints["accumulate_ordering"], hints["same_size"], hints["colour"]},
			"flags", "true", "none", "false", "")
		wantEqual(t, []mpi.Similarity{must.Get(must.Get(w.Group())(t).Compare(groupOf(t, world, 0, 1)))(t)}, mpi.Ident)

		var deleted []int
		refusal := errors.New("not yet")
		key := rma.NewKey(func(owner rma.Window, value int) error {
			deleted = append(deleted, value)
			if owner != w || len(deleted) == 3 {
				return refusal
			}
			return nil
		})
		must.Do(t, key.Set(w, 1), key.Delete(w), key.Set(w, 2), key.Set(w, 3))
		if err := w.Free(); !errors.Is(err, refusal) {
			t.Fatalf("Free gave %v", err)
		}
		if value, found, err := key.Get(w); value != 3 || !found || err != nil {
			t.Fatalf("Get gave %v, %v, %v", value, found, err)
		}
		must.Do(t, w.Free())
		wantEqual(t, deleted, 1, 2, 3, 3)
	})
}

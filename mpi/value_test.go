package mpi_test

import (
	"bytes"
	"sync"
	"testing"

	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

type paddedValue struct {
	Small int8
	Wide  [2]float64
}

func valueFailure[T any](_ T, _ mpi.Status, err error) error { return err }

func TestValuesAreMessagesOfOneElement(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm) {
		padded, large := paddedValue{-3, [2]float64{1.5, 2}}, [100_000]byte(noise(100_000, 1))
		if world.Rank() == 0 {
			must.Do(t, mpi.SendValue(world, padded, 1, 7))
			must.Do(t, mpi.SendValue(world, padded, 1, 8))
			must.Do(t, mpi.SendValue(world, large, 1, 9))
			must.Do(t, mpi.Send(world, []int32{1, 2}, 1, 10))
			must.Do(t, mpi.Send[int32](world, nil, 1, 11))
			must.Do(t, mpi.SendValue(world, 1, mpi.ProcNull, 0))
			must.Fail(t, mpi.SendValue(world, "text", 1, 0), mpi.ErrType, "SendValue", "pointers")
			must.Fail(t, mpi.SendValue(world, 1, 2, 0), mpi.ErrRank)
			return
		}
		must.Fail(t, valueFailure(mpi.RecvValue[*int](world, 0, 7)), mpi.ErrType, "pointers")
		got, status, err := mpi.RecvValue[paddedValue](world, mpi.AnySource, mpi.AnyTag)
		must.Do(t, err)
		wantSame(t, "value, source and tag", []any{got, status.Source, status.Tag}, []any{padded, 0, 7})
		slice := make([]paddedValue, 1)
		must.Get(mpi.Recv(world, slice, 0, 8))(t)
		wantSame(t, "the value in a slice", slice[0], padded)
		if got, _, err := mpi.RecvValue[[100_000]byte](world, 0, 9); err != nil || got != large {
			t.Errorf("the large value differs, with error %v", err)
		}
		must.Fail(t, valueFailure(mpi.RecvValue[int32](world, 0, 10)), mpi.ErrTruncate)
		must.Fail(t, valueFailure(mpi.RecvValue[int32](world, 0, 11)), mpi.ErrCount, "0 bytes")
		got, status, err = mpi.RecvValue[paddedValue](world, mpi.ProcNull, 0)
		must.Do(t, err)
		wantSame(t, "from ProcNull", []any{got, status.Source}, []any{paddedValue{}, mpi.ProcNull})
	})
}

func TestValuesTravelWithoutAllocation(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, world *mpi.Comm) {
		allocations := testing.AllocsPerRun(1000, func() {
			must.Do(t, mpi.SendValue(world, paddedValue{Small: 1}, 0, 0))
			must.Do(t, valueFailure(mpi.RecvValue[paddedValue](world, 0, 0)))
		})
		wantSame(t, "allocations", allocations, 0)
	})
}

func TestRecvAppendGrowsToFitAndKeepsWhatWasThere(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm) {
		got, want := []byte("head"), []byte("head")
		for tag, size := range protocolSizes {
			data := noise(size, byte(tag))
			if world.Rank() == 0 {
				must.Do(t, mpi.Send(world, data, 1, tag))
				continue
			}
			must.Fail(t, valueFailure(mpi.RecvAppend[string](world, nil, 0, tag)), mpi.ErrType)
			longer, status, err := mpi.RecvAppend(world, got, mpi.AnySource, mpi.AnyTag)
			must.Do(t, err)
			got, want = longer, append(want, data...)
			if !bytes.Equal(got, want) || status.Tag != tag {
				t.Fatalf("size %d: got %d bytes in all, with status %+v", size, len(got), status)
			}
		}
		must.Do(t, mpi.Bsend(world, make([]byte, 9), world.Rank(), 0))
		words, _, err := mpi.RecvAppend(world, []int32{5}, world.Rank(), 0)
		must.Fail(t, err, mpi.ErrType, "9 bytes", "whole number")
		if left, _, err := mpi.RecvAppend[byte](world, nil, world.Rank(), 0); err != nil || len(left) != 9 {
			t.Errorf("the refused message came as %d bytes, error %v", len(left), err)
		}
		words, _, err = mpi.RecvAppend(world, words, mpi.ProcNull, 0)
		must.Do(t, err)
		wantSame(t, "the slice", words, []int32{5})
	})
}

func TestGoroutinesThatAppendGetEachMessageOnce(t *testing.T) {
	const receivers, each = 4, 50
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		if world.Rank() == 0 {
			for n := range receivers * each {
				must.Do(t, mpi.Send(world, make([]int16, n), 1, n))
			}
			return
		}
		var seen [receivers * each]bool
		var all sync.WaitGroup
		for range receivers {
			all.Go(func() {
				for range each {
					got, status, err := mpi.RecvAppend[int16](world, nil, 0, mpi.AnyTag)
					if err != nil || len(got) != status.Tag || seen[status.Tag] {
						t.Errorf("got %d elements with status %+v and error %v", len(got), status, err)
						return
					}
					seen[status.Tag] = true
				}
			})
		}
		all.Wait()
	})
}

type encodedTree struct {
	Name     string
	Rows     [][]float64
	Children map[string]*encodedTree
}

var sampleTree = encodedTree{"root", [][]float64{{1}, {2, 3}}, map[string]*encodedTree{"leaf": {Name: "é"}}}

func TestEncodedValuesMayHoldPointers(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm) {
		long := string(noise(200_000, 2))
		if world.Rank() == 0 {
			must.Fail(t, mpi.SendEncoded(world, make(chan int), 1, 0), mpi.ErrType, "SendEncoded", "chan int")
			must.Do(t, mpi.SendEncoded(world, sampleTree, 1, 0))
			must.Do(t, mpi.SendEncoded(world, long, 1, 1))
			must.Do(t, mpi.SendEncoded[*encodedTree](world, nil, 1, 2))
			must.Do(t, mpi.SendEncoded[any](world, 4.5, 1, 3))
			must.Do(t, mpi.SendEncoded(world, new(int), 1, 3))
			must.Do(t, mpi.SendEncoded(world, "text", 1, 4))
			must.Do(t, mpi.Send(world, noise(100, 3), 1, 5))
			return
		}
		wantEncoded(t, world, 0, 0, sampleTree)
		wantEncoded(t, world, 0, 1, long)
		wantEncoded[*encodedTree](t, world, 0, 2, nil)
		wantEncoded[any](t, world, 0, 3, 4.5)
		wantEncoded(t, world, 0, 3, new(int))
		must.Fail(t, valueFailure(mpi.RecvEncoded[[]int](world, 0, 4)), mpi.ErrType, "not an encoded []int")
		must.Fail(t, valueFailure(mpi.RecvEncoded[string](world, 0, 5)), mpi.ErrType, "RecvEncoded")
		wantEncoded(t, world, mpi.ProcNull, 0, "")
	})
}

func wantEncoded[T any](t *testing.T, c *mpi.Comm, source, tag int, want T) {
	t.Helper()
	got, _, err := mpi.RecvEncoded[T](c, source, tag)
	must.Do(t, err)
	wantSame(t, "the decoded value", got, want)
}

func TestEncodedBroadcastReachesEveryRankOrFailsEverywhere(t *testing.T) {
	everywhere(t, 5, func(t *testing.T, world *mpi.Comm) {
		own := encodedTree{Children: map[string]*encodedTree{"stale": {}}}
		if world.Rank() == 1 {
			own = sampleTree
		}
		wantSame(t, "the value", must.Get(mpi.BcastEncoded(world, own, 1))(t), sampleTree)
		must.Fail(t, must.Err(mpi.BcastEncoded(world, []chan int{make(chan int)}, 1)), mpi.ErrType, "BcastEncoded", "[]chan int", "element [0]")
		must.Fail(t, must.Err(mpi.BcastEncoded(world, own, 5)), mpi.ErrRoot, "BcastEncoded")

		inter := joinSides(t, world)
		root, want := []int{1, mpi.Root, mpi.ProcNull, 1, mpi.ProcNull}[world.Rank()], sampleTree
		if root == mpi.ProcNull {
			want = own
		}
		wantSame(t, "the value across sides", must.Get(mpi.BcastEncoded(inter, own, root))(t), want)
	})
}

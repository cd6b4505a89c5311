package datatype_test

import (
	"slices"
	"testing"

	"github.com/muster-mpi/muster/internal/datatype"
)

var int32Type = datatype.Of[int32]()

// picked returns the indices that count instances of typ pack from an array, given the origin.
func picked(t *testing.T, typ *datatype.Type, count, origin int) []int32 {
	t.Helper()
	array := make([]int32, 64)
	for i := range array {
		array[i] = int32(i)
	}
	src, err := datatype.View(array, origin, typ, count)
	if err != nil {
		t.Fatal(err)
	}
	out := make([]int32, src.Size()/4)
	dst, _ := datatype.Slice(out)
	if n := datatype.Copy(dst, src); n != src.Size() {
		t.Fatalf("copied %d of %d bytes", n, src.Size())
	}
	return out
}

func wantPicked(t *testing.T, typ *datatype.Type, count, origin int, want ...int32) {
	t.Helper()
	if got := picked(t, typ, count, origin); !slices.Equal(got, want) {
		t.Errorf("%v packs %v, want %v", typ, got, want)
	}
}

type shape struct{ size, lb, extent, trueLB, trueExtent int }

func wantShape(t *testing.T, typ *datatype.Type, want shape) {
	t.Helper()
	if err := typ.Err(); err != nil {
		t.Fatal(err)
	}
	got := shape{size: typ.Size()}
	got.lb, got.extent = typ.Bounds()
	got.trueLB, got.trueExtent = typ.TrueBounds()
	if got != want {
		t.Errorf("%v is %+v, want %+v", typ, got, want)
	}
}

func TestTypeResizedBelowItsDataOverlapsOnSend(t *testing.T) {
	wantPicked(t, int32Type.Contiguous(4).Resized(0, 4), 2, 0, 0, 1, 2, 3, 1, 2, 3, 4)
}

func TestNegativeExtentGivesTheStandardsBounds(t *testing.T) {
	wantShape(t, int32Type.Resized(6, -9).Contiguous(3), shape{12, -12, 9, -18, 22})
}

func TestZeroStrideVectorInStructRepeatsItsElement(t *testing.T) {
	typ := datatype.Struct([]int{1, 1}, []int{0, 12}, []*datatype.Type{int32Type.Vector(3, 1, 0), int32Type})
	wantPicked(t, typ, 1, 0, 0, 0, 0, 3)
}

func TestNegativeStridePacksBackwards(t *testing.T) {
	typ := int32Type.Vector(3, 1, -2)
	wantShape(t, typ, shape{12, -16, 20, -16, 20})
	wantPicked(t, typ, 1, 4, 4, 2, 0)
}

func TestEmptyTypesHaveZeroBounds(t *testing.T) {
	for _, typ := range []*datatype.Type{
		int32Type.Contiguous(0), int32Type.Vector(0, 1, 2), int32Type.Hvector(3, 0, 8),
		int32Type.Indexed(nil, nil), int32Type.Hindexed(nil, nil), int32Type.Indexed([]int{0}, []int{9}),
		int32Type.IndexedBlock(2, nil), int32Type.HindexedBlock(0, []int{8}), datatype.Struct(nil, nil, nil),
		int32Type.Resized(4, 8).Contiguous(0), int32Type.Contiguous(0).Hvector(3, 1, 16),
	} {
		wantShape(t, typ, shape{})
		wantPicked(t, typ, 3, 0)
	}
}

func TestEmptyBlocksNeverMoveTheBounds(t *testing.T) {
	want := shape{4, 8, 4, 8, 4}
	wantShape(t, int32Type.Indexed([]int{0, 1, 0}, []int{-5, 2, 50}), want)
	parts := []*datatype.Type{datatype.Of[float64](), int32Type, int32Type.Contiguous(0)}
	wantShape(t, datatype.Struct([]int{0, 1, 1}, []int{-80, 8, 80}, parts), want)
}

func TestStructIsPaddedUnlessAPartIsResized(t *testing.T) {
	double, char := datatype.Of[float64](), datatype.Of[int8]()
	wantShape(t, datatype.Struct([]int{1, 1}, []int{0, 8}, []*datatype.Type{double, char}), shape{9, 0, 16, 0, 9})
	wantShape(t, datatype.Struct([]int{1, 1}, []int{0, 8}, []*datatype.Type{double, char.Resized(0, 3)}), shape{9, 8, 3, 0, 9})
}

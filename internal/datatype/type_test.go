package datatype_test

import (
	"bytes"
	"encoding/hex"
	"errors"
	"math"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"unsafe"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

type particle struct {
	Alive    bool
	Position [3]float64
	ID       int32
}

func wantError(t *testing.T, err error, class errclass.Class, text string) {
	t.Helper()
	if !errors.Is(err, class) || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want %q with %q", err, class, text)
	}
}

func TestGoTypesLeavePaddingOutAndKeepTheirSize(t *testing.T) {
	type celsius float64
	type blanks struct {
		_ [0]func()
		_ int32
		A int16
		_ [10]byte
	}
	wantShape(t, datatype.Of[particle](), shape{29, 0, 40, 0, 36})
	wantShape(t, datatype.Of[[2]particle](), shape{58, 0, 80, 0, 76})
	wantShape(t, datatype.Of[blanks](), shape{2, 0, 16, 4, 2})
	wantShape(t, datatype.Of[struct{}](), shape{})
	if datatype.Of[int]() != datatype.Of[int64]() || datatype.Of[celsius]() != datatype.Of[float64]() {
		t.Error("int and named numbers are not their underlying types")
	}
}

func TestGoTypeWithPointersIsRefusedNamingTheField(t *testing.T) {
	type inner struct{ Label string }
	type outer struct {
		N     int
		Parts [2]inner
	}
	_, err := datatype.Slice([]outer{})
	wantError(t, err, errclass.Type, "field Parts.Label is a string")
	for _, typ := range []*datatype.Type{
		datatype.Of[*int](), datatype.Of[any](), datatype.Of[[]int](), datatype.Of[[1]map[int]int](), datatype.Of[unsafe.Pointer](),
	} {
		wantError(t, typ.Err(), errclass.Type, "pointers")
	}
}

func TestConcurrentFirstUsesAgreeOnOneType(t *testing.T) {
	type fresh struct{ A, B int8 }
	var types [8]*datatype.Type
	var group sync.WaitGroup
	for i := range types {
		group.Go(func() { types[i] = datatype.Of[fresh]() })
	}
	group.Wait()
	if len(slices.Compact(types[:])) != 1 {
		t.Error("got several types")
	}
}

func TestBadArgumentsGiveATypeThatPassesItsErrorOn(t *testing.T) {
	const c = datatype.OrderC
	one, two := []int{1}, []int{2}
	block := []datatype.Distribution{datatype.DistributeBlock}
	deep := int32Type
	for range datatype.MaxDepth {
		deep = deep.Dup()
	}
	wantShape(t, deep, shape{4, 0, 4, 0, 4})
	for _, test := range []struct {
		typ   *datatype.Type
		class errclass.Class
		text  string
	}{
		{nil, errclass.Type, "nil"},
		{deep.Dup(), errclass.Type, "nest more than 4096"},
		{int32Type.Contiguous(-1), errclass.Count, "Contiguous: count -1"},
		{int32Type.Vector(0, -2, 1), errclass.Count, "Vector: block length -2"},
		{int32Type.IndexedBlock(-1, nil), errclass.Count, "block length -1"},
		{int32Type.Indexed(one, nil), errclass.Arg, "1 block lengths for 0 displacements"},
		{datatype.Struct(one, one, nil), errclass.Arg, "0 types for 1"},
		{datatype.Struct(one, one, []*datatype.Type{nil}), errclass.Type, "nil"},
		{int32Type.Contiguous(1 << 61), errclass.ValueTooLarge, "overflow"},
		{int32Type.Vector(1<<32, 1<<32, 0), errclass.ValueTooLarge, "overflow"},
		{int32Type.Vector(2, 1, 1<<62), errclass.ValueTooLarge, "overflow"},
		{int32Type.HindexedBlock(1, []int{math.MinInt, 1 << 62}), errclass.ValueTooLarge, "overflow"},
		{int32Type.Resized(1, math.MaxInt), errclass.ValueTooLarge, "overflow"},
		{int32Type.Subarray([]int{1 << 31, 1 << 31}, []int{1, 1}, []int{0, 0}, c), errclass.ValueTooLarge, "overflow"},
		{int32Type.Subarray(two, two, one, c), errclass.Arg, "2 elements from index 1"},
		{int32Type.Subarray(two, one, nil, c), errclass.Arg, "0 starts"},
		{int32Type.Subarray(two, one, one, 0), errclass.Arg, "order 0"},
		{int32Type.Subarray(nil, nil, nil, c), errclass.Dims, "no dimensions"},
		{int32Type.Darray(2, 2, two, block, one, two, c), errclass.Rank, "rank 2"},
		{int32Type.Darray(3, 0, two, block, one, two, c), errclass.Arg, "does not hold 3"},
		{int32Type.Darray(1, 0, two, block, one, []int{0}, c), errclass.Arg, "0 processes"},
		{int32Type.Darray(1, 0, two, block, one, one, c), errclass.Arg, "do not cover"},
		{int32Type.Darray(1, 0, two, []datatype.Distribution{3}, one, one, c), errclass.Arg, "unknown distribution"},
	} {
		wantError(t, test.typ.Err(), test.class, test.text)
		derived := test.typ.Vector(2, 1, 2).Resized(0, 8).Subarray(two, one, one, c)
		_, err := datatype.View(make([]int32, 99), 0, derived, 0)
		wantError(t, err, test.class, test.text)
	}
}

func TestContentsAreTheConstructorsOwnCopyOfItsArguments(t *testing.T) {
	lens, displs := []int{1, 2}, []int{3, 8}
	old := []*datatype.Type{int32Type}
	both := []*datatype.Type{int32Type, datatype.Byte}
	cyclic := []datatype.Distribution{datatype.DistributeCyclic, datatype.DistributeBlock}
	contents := func(c datatype.Combiner, ints, addresses []int, types []*datatype.Type) datatype.Contents {
		return datatype.Contents{Combiner: c, Ints: ints, Addresses: addresses, Types: types}
	}
	tests := map[*datatype.Type]datatype.Contents{
		int32Type:                           contents(datatype.CombinerNamed, nil, nil, nil),
		int32Type.Dup():                     contents(datatype.CombinerDup, nil, nil, old),
		int32Type.Contiguous(3):             contents(datatype.CombinerContiguous, []int{3}, nil, old),
		int32Type.Vector(3, 1, 2):           contents(datatype.CombinerVector, []int{3, 1, 2}, nil, old),
		int32Type.Hvector(3, 1, 2):          contents(datatype.CombinerHvector, []int{3, 1}, []int{2}, old),
		int32Type.Indexed(lens, displs):     contents(datatype.CombinerIndexed, []int{2, 1, 2, 3, 8}, nil, old),
		int32Type.Hindexed(lens, displs):    contents(datatype.CombinerHindexed, []int{2, 1, 2}, []int{3, 8}, old),
		int32Type.IndexedBlock(5, displs):   contents(datatype.CombinerIndexedBlock, []int{2, 5, 3, 8}, nil, old),
		int32Type.HindexedBlock(5, displs):  contents(datatype.CombinerHindexedBlock, []int{2, 5}, []int{3, 8}, old),
		datatype.Struct(lens, displs, both): contents(datatype.CombinerStruct, []int{2, 1, 2}, []int{3, 8}, both),
		int32Type.Resized(-1, 9):            contents(datatype.CombinerResized, nil, []int{-1, 9}, old),

		int32Type.Subarray(displs, lens, lens, datatype.OrderC): contents(
			datatype.CombinerSubarray, []int{2, 3, 8, 1, 2, 1, 2, 12}, nil, old),
		int32Type.Darray(2, 1, displs, cyclic, []int{2, 0}, lens, datatype.OrderFortran): contents(
			datatype.CombinerDarray, []int{2, 1, 2, 3, 8, 18, 17, 2, 0, 1, 2, 15}, nil, old),
	}
	clear(lens)
	clear(displs)
	for typ, want := range tests {
		clear(typ.Contents().Ints)
		got := typ.Contents()
		ints, addresses, types, combiner := typ.Envelope()
		if !reflect.DeepEqual(got, want) || combiner != want.Combiner ||
			ints != len(want.Ints) || addresses != len(want.Addresses) || types != len(want.Types) {
			t.Errorf("contents %v, want %v", got, want)
		}
	}
}

func TestPairsAreLaidOutLikeCStructs(t *testing.T) {
	wantShape(t, datatype.Pair("double_int", datatype.Float64, datatype.Int32), shape{12, 0, 16, 0, 12})
	wantShape(t, datatype.Pair("short_int", datatype.Int16, datatype.Int32), shape{6, 0, 8, 0, 8})
	wantShape(t, datatype.Pair("long_double_int", datatype.Float80, datatype.Int32), shape{20, 0, 32, 0, 20})
}

func TestHugeNestedVectorsTakeConstantMemory(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	typ := datatype.Of[int8]().Vector(1e9, 1, 0).Hvector(1e9, 1, 1)
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; used > 1<<16 || typ.Size() != 1e18 {
		t.Fatalf("%d bytes describe a type of size %d", used, typ.Size())
	}
	memory := []byte{1, 2, 3, 4, 5, 6, 7}
	var cursor datatype.Cursor
	cursor.Reset(datatype.Buffer{Base: unsafe.Pointer(&memory[0]), Count: 1, Type: typ})
	cursor.Seek(6e9 - 2)
	got := make([]byte, 4)
	cursor.Pack(got)
	if !bytes.Equal(got, []byte{6, 6, 7, 7}) {
		t.Errorf("packed %v beyond 2^32 bytes", got)
	}
}

func TestTouchingBlocksMergeIntoOneRun(t *testing.T) {
	mixed := datatype.Struct([]int{1, 1}, []int{0, 4}, []*datatype.Type{int32Type, datatype.Of[float32]()})
	for _, typ := range []*datatype.Type{
		int32Type.Vector(5, 2, 2), int32Type.Indexed([]int{1, 0, 3}, []int{2, 9, 3}), mixed.Contiguous(3),
		int32Type.Subarray([]int{4, 4}, []int{2, 4}, []int{1, 0}, datatype.OrderC),
	} {
		buffer, err := datatype.View(make([]byte, 64), 0, typ, 1)
		if run, ok := buffer.Bytes(); err != nil || !ok || len(run) != typ.Size() {
			t.Errorf("%v is not contiguous (error %v)", typ, err)
		}
	}
}

func TestViewRefusesWhatTheSliceCannotHold(t *testing.T) {
	for _, test := range []struct {
		origin, count int
		typ           *datatype.Type
		class         errclass.Class
		text          string
	}{
		{0, 11, int32Type, errclass.Buffer, "outside the slice"},
		{1, 1, int32Type.Vector(4, 1, 3), errclass.Buffer, "bytes 0 to 40 from the origin, and the slice -4 to 36"},
		{3, 1, int32Type.Vector(3, 1, -2), errclass.Buffer, "outside the slice"},
		{3, 5, int32Type.Resized(0, -4), errclass.Buffer, "outside the slice"},
		{-1, 0, int32Type, errclass.Buffer, "origin -1"},
		{10, 1, int32Type.IndexedBlock(1, []int{-1}), errclass.Buffer, "origin 10"},
		{0, -1, int32Type, errclass.Count, "negative"},
		{0, 1 << 62, int32Type, errclass.Count, "overflow"},
		{0, 1 << 62, int32Type.Resized(0, 0), errclass.Count, "overflow"},
		{0, 1, datatype.Of[float32](), errclass.Type, "does not fit a slice of int32"},
		{0, 1, int32Type.Hvector(2, 1, 6), errclass.Type, "does not fit"},
		{0, 2, int32Type.Resized(0, 6), errclass.Type, "does not fit"},
	} {
		_, err := datatype.View(make([]int32, 10), test.origin, test.typ, test.count)
		wantError(t, err, test.class, test.text)
	}
}

func TestWarmBuffersAndCursorsAllocateNothing(t *testing.T) {
	particles, others, packed := make([]particle, 100), make([]particle, 100), make([]byte, 500)
	everyOther := datatype.Of[particle]().Vector(10, 1, 2)
	ids := int32Type.HindexedBlock(1, []int{32}).Resized(0, 40)
	var cursor datatype.Cursor
	allocations := testing.AllocsPerRun(10, func() {
		src, err1 := datatype.View(particles, 0, everyOther, 5)
		dst, err2 := datatype.Slice(others)
		_, err3 := datatype.View(particles, 0, ids, 100)
		cursor.Reset(src)
		if cursor.Pack(packed) != 500 || datatype.Copy(dst, src) != 50*29 || errors.Join(err1, err2, err3) != nil {
			t.Error("the buffers are wrong:", err1, err2, err3)
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestNilBaseTakesAbsoluteAddresses(t *testing.T) {
	// Like a C program's, this memory is outside Go's heap.
	memory, err := syscall.Mmap(-1, 0, 12, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = syscall.Munmap(memory) })
	memory[0], memory[8] = 7, 9
	address := int(uintptr(unsafe.Pointer(&memory[0])))
	src, err := datatype.At(nil, int32Type.HindexedBlock(1, []int{address + 8, address}), 1)
	got := make([]int32, 2)
	dst, _ := datatype.Slice(got)
	datatype.Copy(dst, src)
	if err != nil || got[0] != 9 || got[1] != 7 {
		t.Errorf("got %v, error %v", got, err)
	}
}

func TestExternal32HasTheStandardsSizesAndFormats(t *testing.T) {
	for _, test := range []struct {
		kind             datatype.Kind
		native, external string
	}{
		{datatype.Long, "feffffffffffffff", "fffffffe"},
		{datatype.UnsignedLong, "010000f000000000", "f0000001"},
		{datatype.WChar, "ac200000", "20ac"},
		{datatype.Bool, "01", "01"},
		{datatype.Complex64, "0000803f000000c0", "3f800000c0000000"},
		{datatype.Float80, "01000000000000c0ffbf000000000000", "bfff8000000000000002000000000000"},
		{datatype.Long, "0000008000000000", ""},
		{datatype.WChar, "00f60100", ""},
	} {
		native, _ := hex.DecodeString(test.native)
		buffer, _ := datatype.View(native, 0, datatype.Named("", test.kind), 1)
		external := make([]byte, buffer.ExternalSize())
		_, _, err := datatype.PackExternal(external, buffer, 0)
		if test.external == "" {
			wantError(t, err, errclass.Conversion, "does not fit")
			continue
		}
		copy(native, bytes.Repeat([]byte{0x55}, len(native)))
		datatype.UnpackExternal(buffer, 0, external)
		if err != nil || hex.EncodeToString(external) != test.external || hex.EncodeToString(native) != test.native {
			t.Errorf("%v: external %x, back %x, error %v", test.kind, external, native, err)
		}
	}
}

func TestSimpleConstructorsAllocateOnlyTheType(t *testing.T) {
	double := datatype.Of[float64]()
	if n := testing.AllocsPerRun(10, func() { double.Vector(16, 1, 4).Resized(0, 8).Dup() }); n > 3 {
		t.Errorf("three types took %v allocations", n)
	}
}

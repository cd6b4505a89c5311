package reduce_test

import (
	"bytes"
	"encoding/hex"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/datatype/typetest"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/reduce"
)

func kernel(t testing.TB, op reduce.Op, typ *datatype.Type) *reduce.Kernel {
	t.Helper()
	k, err := reduce.Lookup(op, typ)
	if err != nil {
		t.Fatal(err)
	}
	return &k
}

func buffer[T any](s []T) datatype.Buffer {
	b, _ := datatype.Slice(s)
	return b
}

// apply returns a op b, and checks that the vector and the scalar part of a long operand agree.
func apply[T any](t *testing.T, op reduce.Op, a, b T) T {
	t.Helper()
	in, inout := slices.Repeat([]T{a}, 33), slices.Repeat([]T{b}, 33)
	kernel(t, op, datatype.Of[T]()).ReduceBuffers(buffer(in), buffer(inout))
	packed := make([]byte, buffer(inout).Size())
	datatype.Copy(datatype.FromBytes(packed), buffer(inout))
	if !bytes.Equal(packed, bytes.Repeat(packed[:len(packed)/33], 33)) {
		t.Errorf("%v of %v and %v gives %v", op, a, b, inout)
	}
	return inout[0]
}

func want[T comparable](t *testing.T, op reduce.Op, a, b, result T) {
	t.Helper()
	if got := apply(t, op, a, b); got != result {
		t.Errorf("%v of %T %v and %v is %v, want %v", op, a, a, b, got, result)
	}
}

func checkIntegers[T int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64](t *testing.T) {
	truth := map[bool]T{true: 1}
	values := []T{0, 1, 6, 100, ^T(0), ^T(100)}
	for _, a := range values {
		for _, b := range values {
			for op, result := range map[reduce.Op]T{
				reduce.Sum: a + b, reduce.Prod: a * b, reduce.Min: min(a, b), reduce.Max: max(a, b),
				reduce.BitAnd: a & b, reduce.BitOr: a | b, reduce.BitXor: a ^ b,
				reduce.LogicalAnd: truth[a != 0 && b != 0], reduce.LogicalOr: truth[a != 0 || b != 0],
				reduce.LogicalXor: truth[(a != 0) != (b != 0)],
			} {
				want(t, op, a, b, result)
			}
		}
	}
}

func TestPredefinedOperationsMatchGosOperators(t *testing.T) {
	for _, check := range []func(*testing.T){
		checkIntegers[int8], checkIntegers[int16], checkIntegers[int32], checkIntegers[int64],
		checkIntegers[uint8], checkIntegers[uint16], checkIntegers[uint32], checkIntegers[uint64],
	} {
		check(t)
	}
	for op, result := range map[reduce.Op]float64{reduce.Sum: -0.5, reduce.Prod: -3, reduce.Min: -2, reduce.Max: 1.5} {
		want(t, op, 1.5, -2, result)
		want(t, op, 1.5, -2, float32(result))
	}
	for op, result := range map[reduce.Op]complex128{reduce.Sum: 4 + 6i, reduce.Prod: -5 + 10i} {
		want(t, op, 1+2i, 3+4i, result)
		want(t, op, 1+2i, 3+4i, complex64(result))
	}
	want(t, reduce.LogicalAnd, true, false, false)
	want(t, reduce.LogicalOr, true, false, true)
	want(t, reduce.LogicalXor, true, true, false)
}

func TestMinAndMaxDoNotDependOnTheOrderOfNaNsAndZeros(t *testing.T) {
	minusZero := math.Copysign(0, -1)
	for _, op := range []reduce.Op{reduce.Min, reduce.Max} {
		if !math.IsNaN(apply(t, op, math.NaN(), 1)) || !math.IsNaN(apply(t, op, 1, math.NaN())) {
			t.Errorf("%v loses a NaN", op)
		}
		negative := op == reduce.Min
		if math.Signbit(apply(t, op, 0, minusZero)) != negative || math.Signbit(apply(t, op, minusZero, 0)) != negative {
			t.Errorf("%v picks the wrong zero", op)
		}
	}
}

func TestLocOperationsBreakTiesByTheLowerIndex(t *testing.T) {
	type pair struct {
		Value float32
		Index int
	}
	want(t, reduce.MinLoc, pair{1, 5}, pair{2, 3}, pair{1, 5})
	want(t, reduce.MaxLoc, pair{1, 5}, pair{2, 7}, pair{2, 7})
	for _, op := range []reduce.Op{reduce.MinLoc, reduce.MaxLoc} {
		want(t, op, pair{1, 5}, pair{1, -3}, pair{1, -3})
		want(t, op, pair{1, 3}, pair{1, 5}, pair{1, 3})
		nan := pair{float32(math.NaN()), 9}
		if apply(t, op, nan, pair{1, 0}).Index != 9 || apply(t, op, pair{1, 0}, nan).Index != 9 {
			t.Errorf("%v loses a NaN", op)
		}
	}
}

func TestKindsThatGoLacksAreReduced(t *testing.T) {
	x87 := func(topByte, exponent string) string { return "00000000000000" + topByte + exponent + "000000000000" }
	one, two, three := x87("80", "ff3f"), x87("80", "0040"), x87("c0", "0040")
	quad := func(top string) string { return strings.Repeat("00", 13) + top }
	wide := func(lo, hi string) string { return strings.Repeat(lo, 8) + hi + strings.Repeat("00", 7) }
	minusOne := strings.Repeat("ff", 16)
	named := func(kind datatype.Kind) *datatype.Type { return datatype.Named(kind.String(), kind) }
	for _, test := range []struct {
		op           reduce.Op
		typ          *datatype.Type
		a, b, result string
	}{
		{reduce.Sum, named(datatype.Float80), one, two, three},
		{reduce.Prod, named(datatype.Float80), two, three, x87("c0", "0140")},
		{reduce.Min, named(datatype.Float80), x87("00", "0000"), x87("00", "0080"), x87("00", "0080")},
		{reduce.Max, named(datatype.Float80), two, three, three},
		{reduce.Sum, named(datatype.ComplexFloat80), one + two, two + one, three + three},
		{reduce.Prod, named(datatype.ComplexFloat80), one + two, one + one, x87("80", "ffbf") + three},
		{reduce.Sum, named(datatype.Float128), quad("00ff3f"), quad("000040"), quad("800040")},
		{reduce.Sum, named(datatype.Float16), "003c", "0040", "0042"},
		{reduce.Sum, named(datatype.Int128), wide("ff", "00"), wide("ff", "01"), "fe" + wide("ff", "02")[2:]},
		{reduce.Prod, named(datatype.Int128), minusOne, minusOne, "01" + wide("00", "00")[2:]},
		{reduce.Min, named(datatype.Int128), wide("01", "00"), minusOne, minusOne},
		{reduce.LogicalOr, named(datatype.Logical32), "00010000", "00000000", "01000000"},
		{reduce.MaxLoc, datatype.Pair("", datatype.Float80, datatype.Int32), two + "01000000", three + "02000000", three + "02000000"},
		{reduce.MinLoc, datatype.Pair("", datatype.Int16, datatype.Int32), "ffff07000000", "010002000000", "ffff07000000"},
	} {
		a, _ := hex.DecodeString(test.a)
		b, _ := hex.DecodeString(test.b)
		kernel(t, test.op, test.typ).Reduce(a, b)
		if hex.EncodeToString(b) != test.result {
			t.Errorf("%v of %v is %x, want %s", test.op, test.typ, b, test.result)
		}
	}
}

func TestForbiddenPairsAreErrorsOfClassOp(t *testing.T) {
	double := datatype.Of[float64]()
	mixed := datatype.Struct([]int{1, 1}, []int{0, 8}, []*datatype.Type{double, datatype.Of[int32]()})
	onVectors := reduce.NewOp(func(reduce.Operands) {}, true, datatype.Of[[3]float64]())
	for _, test := range []struct {
		op   reduce.Op
		typ  *datatype.Type
		text string
	}{
		{reduce.BitAnd, double, "BitAnd is not defined for float64"},
		{reduce.LogicalOr, double.Vector(2, 1, 2), "LogicalOr is not defined for Vector of float64"},
		{reduce.Max, datatype.Of[complex64](), "complex64"},
		{reduce.Sum, datatype.Of[bool](), "bool"},
		{reduce.Sum, datatype.Byte, "byte"},
		{reduce.Sum, datatype.Named("wchar", datatype.WChar), "wchar"},
		{reduce.Sum, datatype.Pair("2int", datatype.Int32, datatype.Int32), "2int"},
		{reduce.Sum, mixed, "mixes element types"},
		{reduce.MinLoc, double.Contiguous(2), "pairs"},
		{reduce.Replace, double, "one-sided"},
		{reduce.NoOp, double, "one-sided"},
		{reduce.Op{}, double, "null"},
		{onVectors, double.Contiguous(4), "whole elements of [3]float64"},
	} {
		if _, err := reduce.Lookup(test.op, test.typ); !errors.Is(err, errclass.Op) || !strings.Contains(err.Error(), test.text) {
			t.Errorf("%v on %v: error %v, want %q", test.op, test.typ, err, test.text)
		}
	}
	if err := new(reduce.Kernel).SetAccumulate(onVectors, datatype.Of[[3]float64]()); !errors.Is(err, errclass.Op) {
		t.Errorf("accumulating with a user operation: error %v", err)
	}
}

func TestReplaceKeepsTheLeftOperandAndNoOpTheRight(t *testing.T) {
	for op, result := range map[reduce.Op]string{reduce.Replace: "left", reduce.NoOp: "righ"} {
		var k reduce.Kernel
		err := k.SetAccumulate(op, datatype.Of[int16]().Contiguous(2))
		dst := make([]byte, 4)
		k.Combine(dst, []byte("left"), []byte("right"))
		if err != nil || string(dst) != result || k.Unit() != 2 {
			t.Errorf("%v gives %q in units of %d, error %v", op, dst, k.Unit(), err)
		}
	}
}

// subtractBytes is an operation that does not commute, and finds its data as a C function would.
func subtractBytes(o reduce.Operands) {
	for disp, length := range o.Type.Runs(o.Count, 0) {
		for at := disp - o.Shift; at < disp-o.Shift+length; at++ {
			inout := (*byte)(unsafe.Add(o.Inout, at))
			*inout = *(*byte)(unsafe.Add(o.In, at)) - *inout
		}
	}
}

func TestUserOperationSeesItsOwnLayoutInOperandOrder(t *testing.T) {
	op := reduce.NewOp(subtractBytes, false, nil)
	for seed := range uint64(300) {
		g := typetest.New(seed)
		m := g.Receivable(g.Rand.IntN(3))
		count := 1 + g.Rand.IntN(1+20_000/max(m.Extent(), -m.Extent()))
		left, right := m.Memory(count, 1), m.Memory(count, 0x5a)
		a, b, result := left.Packed(), right.Packed(), right.Packed()
		for i := range result {
			result[i] = a[i] - b[i]
		}
		k := kernel(t, op, m.Type)
		apart, overLeft, overRight := make([]byte, len(a)+1)[seed%2:][:len(a)], bytes.Clone(a), bytes.Clone(b)
		k.Combine(apart, a, b)
		k.Combine(overLeft, overLeft, b)
		k.Reduce(a, overRight)
		if !bytes.Equal(apart, result) || !bytes.Equal(overLeft, result) || !bytes.Equal(overRight, result) {
			t.Fatalf("seed %d: wrong packed result for %v", seed, m)
		}
		expected := right.Unpacked(result)
		in := left.Buffer
		if seed%3 == 0 {
			in = datatype.FromBytes(a)
		}
		k.ReduceBuffers(in, right.Buffer)
		if !bytes.Equal(right.Bytes, expected) || k.Commutes() {
			t.Fatalf("seed %d: wrong result in place for %v", seed, m)
		}
	}
}

func TestPredefinedOperationSkipsTheGapsOfABuffer(t *testing.T) {
	const n = 3000
	in, grid := make([]float64, n), slices.Repeat([]float64{1}, 2*n)
	for i := range in {
		in[i] = float64(i)
	}
	column, _ := datatype.View(grid, 0, datatype.Of[float64]().Vector(n, 1, 2), 1)
	kernel(t, reduce.Sum, column.Type).ReduceBuffers(buffer(in), column)
	for i := range in {
		if grid[2*i] != in[i]+1 || grid[2*i+1] != 1 {
			t.Fatalf("row %d is %v", i, grid[2*i:2*i+2])
		}
	}
}

func TestLookupAndKernelsAllocateNothing(t *testing.T) {
	a, b := make([]byte, 320), make([]byte, 320)
	double := datatype.Of[float64]()
	for op, typ := range map[reduce.Op]*datatype.Type{
		reduce.Sum:    double,
		reduce.Prod:   datatype.Named("", datatype.ComplexFloat80),
		reduce.MinLoc: datatype.Pair("", datatype.Float80, datatype.Int32),

		reduce.NewOp(func(reduce.Operands) {}, true, double): double,
	} {
		if n := testing.AllocsPerRun(10, func() {
			k, _ := reduce.Lookup(op, typ)
			k.Reduce(a, b)
		}); n != 0 {
			t.Errorf("%v: %v allocations", op, n)
		}
	}
}

func BenchmarkSumFloat64(b *testing.B) {
	k := kernel(b, reduce.Sum, datatype.Of[float64]())
	for name, size := range map[string]int{"8B": 8, "8K": 8 << 10, "4M": 4 << 20} {
		in, inout := bytes.Repeat([]byte{0x3f}, size), bytes.Repeat([]byte{0x3f}, size)
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(size))
			for b.Loop() {
				k.Reduce(in, inout)
			}
		})
	}
}

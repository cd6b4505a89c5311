package mpi_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
)

func wantReduced[T comparable](t *testing.T, a, b T, op mpi.Op[T], want T) {
	t.Helper()
	inout := []T{b}
	must.Do(t, mpi.ReduceLocal([]T{a}, inout, op))
	if inout[0] != want {
		t.Errorf("%v and %v give %v, want %v", a, b, inout[0], want)
	}
}

func TestPredefinedOperationsWorkOnNamedTypes(t *testing.T) {
	type celsius float64
	type flags uint8
	type answer bool
	wantReduced(t, celsius(1.5), 2, mpi.Sum, 3.5)
	wantReduced(t, 1i, 2i, mpi.Prod, -2)
	wantReduced(t, time.Second, -time.Hour, mpi.Min, -time.Hour)
	wantReduced(t, uint(1<<63), 1, mpi.Max, 1<<63)
	wantReduced(t, flags(6), 3, mpi.BitAnd, 2)
	wantReduced(t, flags(6), 3, mpi.BitOr, 7)
	wantReduced(t, flags(6), 3, mpi.BitXor, 5)
	wantReduced(t, answer(true), false, mpi.LogicalAnd, false)
	wantReduced(t, 6, 3, mpi.LogicalOr, 1)
	wantReduced(t, 6, 3, mpi.LogicalXor, 0)
	cold, warm := mpi.Loc[celsius]{Value: -5, Index: 3}, mpi.Loc[celsius]{Value: 20, Index: 1}
	wantReduced(t, cold, warm, mpi.MinLoc, cold)
	wantReduced(t, cold, warm, mpi.MaxLoc, warm)
	wantReduced(t, mpi.Loc[int8]{Value: 1, Index: 2}, mpi.Loc[int8]{Value: 1, Index: 4}, mpi.MaxLoc, mpi.Loc[int8]{Value: 1, Index: 2})
}

func TestUserOperationGetsWholeElementsInOperandOrder(t *testing.T) {
	type padded struct {
		_     int8
		Small int8
		Large int64
	}
	subtract := mpi.NewOp(func(in, inout []padded) {
		for i := range in {
			inout[i] = padded{Small: in[i].Small - inout[i].Small, Large: in[i].Large - inout[i].Large}
		}
	}, false)
	wantReduced(t, padded{Small: 5, Large: 50}, padded{Small: 1, Large: 10}, subtract, padded{Small: 4, Large: 40})

	const n = 2000
	in, inout := slices.Repeat([]padded{{Small: 5, Large: 50}}, n), slices.Repeat([]padded{{Small: 1, Large: 10}}, 2*n)
	must.Do(t, mpi.ReduceLocal(in, inout, subtract, mpi.RecvAs(mpi.TypeOf[padded]().Vector(n, 1, 2), 1)))
	if !slices.Equal(inout, slices.Repeat([]padded{{Small: 4, Large: 40}, {Small: 1, Large: 10}}, n)) {
		t.Errorf("every other element gives %v...", inout[:4])
	}
	if subtract.Commutes() || !mpi.Op[int](mpi.Sum[int]).Commutes() {
		t.Error("Commutes is wrong")
	}
}

func TestReduceLocalRefusesBadArguments(t *testing.T) {
	a, b, locs := []int{1, 2, 3}, []int{4, 5, 6}, make([]mpi.Loc[int8], 3)
	must.Fail(t, mpi.ReduceLocal(a, b[:2], mpi.Sum), mpi.ErrCount, "ReduceLocal", "24 bytes")
	must.Fail(t, mpi.ReduceLocal(a[:2], a[1:], mpi.Sum), mpi.ErrBuffer, "overlap")
	must.Fail(t, mpi.ReduceLocal(locs[:2], locs[1:], mpi.MinLoc), mpi.ErrBuffer, "overlap")
	must.Fail(t, mpi.ReduceLocal(a, b, nil), mpi.ErrOp, "null")
	must.Fail(t, mpi.ReduceLocal(a, b, mpi.NewOp[int](nil, true)), mpi.ErrOp, "null")
	must.Fail(t, mpi.ReduceLocal(nil, nil, mpi.NewOp(func(_, _ []string) {}, true)), mpi.ErrType, "pointers")
	x, y, floats := make([]byte, 8), make([]byte, 8), mpi.As(mpi.TypeOf[float64](), 1)
	must.Fail(t, mpi.ReduceLocal(x, y, mpi.BitAnd, floats), mpi.ErrOp, "BitAnd is not defined for float64")
	must.Fail(t, mpi.ReduceLocal(x, y, mpi.Sum, mpi.SendAs(mpi.TypeOf[float64](), 1)), mpi.ErrType, "different elements")
	must.Do(t, mpi.ReduceLocal[int](nil, nil, mpi.Sum))
	if !slices.Equal(a, []int{1, 2, 3}) || !slices.Equal(b, []int{4, 5, 6}) {
		t.Errorf("refused calls left %v and %v", a, b)
	}
}

func TestResolvingAnOperationAllocatesNothing(t *testing.T) {
	a, b := make([]float64, 9), make([]float64, 9)
	user := mpi.NewOp(func(in, inout []float64) { copy(inout, in) }, false)
	if n := testing.AllocsPerRun(10, func() {
		must.Do(t, mpi.ReduceLocal(a, b, mpi.Sum))
		must.Do(t, mpi.ReduceLocal(a, b, user))
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestOperationThatATypeLacksDoesNotCompile(t *testing.T) {
	program := filepath.Join(t.TempDir(), "main.go")
	must.Do(t, os.WriteFile(program, []byte(`package main
import "github.com/muster-mpi/muster/mpi"
func main() {
	mpi.ReduceLocal([]int{}, nil, mpi.BitAnd)
	mpi.ReduceLocal([]float64{}, nil, mpi.BitAnd)
	mpi.ReduceLocal([]complex128{}, nil, mpi.Max)
}`), 0o600))
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	output, err := exec.CommandContext(ctx, "go", "build", "-o", os.DevNull, program).CombinedOutput()
	text := string(output)
	if err == nil || strings.Contains(text, "main.go:4:") ||
		!strings.Contains(text, "does not satisfy mpi.Integer") || !strings.Contains(text, "does not satisfy mpi.Real") {
		t.Errorf("go build: %v\n%s", err, text)
	}
}

package api_test

import (
	"context"
	"reflect"
	"testing"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpiio"
	"github.com/muster-mpi/muster/rma"
)

func nilAndZero[T any]() []any { return []any{(*T)(nil), new(T)} }

// A handle is nil after a failed constructor, or for a rank that a split leaves out.
func TestNoMethodPanicsOnANilOrZeroHandle(t *testing.T) {
	for _, handles := range [][]any{
		nilAndZero[mpi.Comm](), nilAndZero[mpi.Group](), nilAndZero[mpi.Datatype](), nilAndZero[mpi.Session](),
		nilAndZero[mpi.Persistent](), nilAndZero[mpi.Partitioned](), nilAndZero[mpi.Key[int]](),
		nilAndZero[rma.Win[int]](), nilAndZero[rma.Key[int]](), nilAndZero[mpiio.File](),
		{mpi.Request{}, mpi.Message{}, &mpi.Status{}, mpi.Op[int](nil), mpiio.Representation{}},
	} {
		for _, handle := range handles {
			for method, bound := range reflect.ValueOf(handle).Methods() {
				if problem := callWithZeros(t.Context(), bound); problem != nil {
					t.Errorf("%s of %T (nil: %v) panics: %v", method.Name, handle, reflect.ValueOf(handle).IsZero(), problem)
				}
			}
		}
	}
}

func callWithZeros(ctx context.Context, f reflect.Value) (problem any) {
	defer func() { problem = recover() }()
	var args []reflect.Value
	for param := range f.Type().Ins() {
		if param == reflect.TypeFor[context.Context]() {
			args = append(args, reflect.ValueOf(ctx))
		} else {
			args = append(args, reflect.Zero(param))
		}
	}
	if f.Type().IsVariadic() {
		args = args[:len(args)-1]
	}
	f.Call(args)
	return nil
}

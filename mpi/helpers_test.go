package mpi_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

// everywhere runs a body over every transport.
func everywhere(t *testing.T, ranks int, body func(t *testing.T, world *mpi.Comm), opts ...mpitest.Option) {
	t.Helper()
	mpitest.Run(t, ranks, body, append([]mpitest.Option{mpitest.Over(mpitest.Transports()...)}, opts...)...)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// succeeded is must for a call with a result: succeeded(mpi.Recv(...))(t).
func succeeded[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		must(t, err)
		return value
	}
}

// wantError checks an error's class, and that its message holds each of the phrases.
func wantError(t *testing.T, err error, class mpi.Class, phrases ...string) {
	t.Helper()
	if !errors.Is(err, class) {
		t.Fatalf("got error %v, want class %q", err, class)
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			t.Errorf("error %q does not say %q", err, phrase)
		}
	}
}

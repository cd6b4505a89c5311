// Package must holds the checks that tests share. Each ends the test if it fails.
package must

import (
	"errors"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/internal/errclass"
)

// Do checks that calls succeeded.
func Do(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// Get is Do for a call with a result: must.Get(world.Dup())(t).
func Get[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		Do(t, err)
		return value
	}
}

// Fail checks an error's class, and that its message holds each of the phrases.
func Fail(t *testing.T, err error, class errclass.Class, phrases ...string) {
	t.Helper()
	if !errors.Is(err, class) {
		t.Fatalf("got error %v, want class %q", err, class)
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			t.Fatalf("error %q does not say %q", err, phrase)
		}
	}
}

// Err drops the result of a call that is to [Fail].
func Err[T any](_ T, err error) error { return err }

// Same checks that two slices are equal. They may be long, so it reports only the first difference.
func Same[T comparable](t *testing.T, what string, got, want []T) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("%s: element %d of %d is %v, want %v", what, i, len(want), got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("%s: got %d elements, want %d", what, len(got), len(want))
	}
}

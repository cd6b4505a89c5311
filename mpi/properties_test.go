package mpi_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

func TestNamesAndHintsAreNotInherited(t *testing.T) {
	const noAnyTag, exactLength = "mpi_assert_no_any_tag", "mpi_assert_exact_length"
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		wantSame(t, "name", must.Get(world.Name())(t), "MPI_COMM_WORLD")
		dup := must.Get(world.DupWithInfo(mpi.Info{noAnyTag: " True", "colour": "blue"}))(t)
		must.Do(t, dup.SetInfo(mpi.Info{exactLength: "true"}))
		must.Fail(t, dup.SetInfo(mpi.Info{exactLength: "false", noAnyTag: "maybe"}), mpi.ErrInfoValue, noAnyTag, "maybe")
		must.Fail(t, dup.SetInfo(mpi.Info{strings.Repeat("k", 256): ""}), mpi.ErrInfoKey, "255")
		must.Fail(t, dup.SetInfo(mpi.Info{"k": strings.Repeat("v", 1024)}), mpi.ErrInfoValue, "1023")
		hints := must.Get(dup.Info())(t)
		wantSame(t, "hints", []string{hints[noAnyTag], hints[exactLength], hints["colour"]}, []string{"true", "true", ""})

		for name, want := range map[string]string{" rows  ": " rows", strings.Repeat("é", 64): strings.Repeat("é", 63)} {
			must.Do(t, dup.SetName(name))
			wantSame(t, "name", must.Get(dup.Name())(t), want)
		}
		child, request := dup.IdupWithInfo(mpi.Info{exactLength: "true"})
		must.Get(request.Wait())(t)
		hints = must.Get(child.Info())(t)
		wantSame(t, "the child's", []string{must.Get(child.Name())(t), hints[noAnyTag], hints[exactLength]}, []string{"", "false", "true"})
	})
}

func attributeOf[T any](t *testing.T, key *mpi.Key[T], c *mpi.Comm) []T {
	t.Helper()
	value, found, err := key.Get(c)
	must.Do(t, err)
	if !found {
		return nil
	}
	return []T{value}
}

func TestCallbacksDecideWhatADuplicateGetsAndSeeEveryDeletion(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		var deleted []int
		halved := mpi.NewKey(
			func(_ *mpi.Comm, n int) (int, bool, error) { return n / 2, n%2 == 0, nil },
			func(_ *mpi.Comm, n int) error { deleted = append(deleted, n); return nil })
		var plain mpi.Key[error]
		must.Do(t, errors.Join(halved.Set(world, 1), halved.Set(world, 6), plain.Set(world, nil)))
		wantSame(t, "a nil value", attributeOf(t, &plain, world), []error{nil})

		child, request := world.Idup()
		must.Do(t, halved.Delete(world))
		must.Get(request.Wait())(t)
		wantSame(t, "the copy as of the call", attributeOf(t, halved, child), []int{3})
		wantSame(t, "without a callback", attributeOf(t, &plain, child), nil)
		wantSame(t, "declined", attributeOf(t, halved, must.Get(child.Dup())(t)), nil)
		must.Do(t, errors.Join(halved.Delete(world), child.Free()))
		wantSame(t, "deleted", deleted, []int{1, 6, 3})
		must.Fail(t, (*mpi.Key[int])(nil).Set(world, 0), mpi.ErrKeyval)
	})
}

func TestCallbacksMayCommunicate(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, world *mpi.Comm) {
		private := mpi.NewKey(
			func(_ *mpi.Comm, own *mpi.Comm) (*mpi.Comm, bool, error) {
				dup, err := own.Dup()
				return dup, true, err
			},
			func(c *mpi.Comm, own *mpi.Comm) error { return errors.Join(c.Barrier(), own.Free()) })
		must.Do(t, private.Set(world, must.Get(world.Dup())(t)))
		dup := must.Get(world.Dup())(t)
		copied := attributeOf(t, private, dup)[0]
		wantApart(t, world, dup, copied, attributeOf(t, private, world)[0])
		must.Do(t, dup.Free())
		must.Fail(t, copied.Barrier(), mpi.ErrComm, "freed")
	})
}

func TestAFailingCallbackLosesNothing(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		refusal, live := errors.New("not now"), 1
		counted := mpi.NewKey(
			func(*mpi.Comm, int) (int, bool, error) { live++; return 0, true, nil },
			func(*mpi.Comm, int) error { live--; return nil })
		outcome := refusal
		stubborn := mpi.NewKey(
			func(*mpi.Comm, int) (int, bool, error) { return 0, true, outcome },
			func(*mpi.Comm, int) error { return outcome })
		c := must.Get(world.Dup())(t)
		must.Do(t, errors.Join(counted.Set(c, 0), stubborn.Set(c, 1)))
		_, idup := c.Idup()
		for _, err := range []error{must.Err(idup.Wait()), must.Err(c.Dup()), stubborn.Set(c, 2), stubborn.Delete(c), c.Free()} {
			if !errors.Is(err, refusal) {
				t.Errorf("got %v, want the callback's error", err)
			}
		}
		wantSame(t, "the value and the live copies", append(attributeOf(t, stubborn, c), live), []int{1, 1})
		outcome = nil
		must.Do(t, c.Free())
		wantSame(t, "live copies", live, 0)
	})
}

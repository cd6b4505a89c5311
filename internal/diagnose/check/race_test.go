//go:build race

package check_test

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/rma"
)

// touch uses an element of a grid whose first column is being received, after the message has come.
func touch(world *mpi.Comm, index int) error {
	if world.Rank() == 0 {
		return errors.Join(mpi.Ssend(world, []int{1, 2, 3, 4}, 1, 0), world.Barrier())
	}
	grid := make([]int, 16)
	r := mpi.Irecv(world, grid, 0, 0, mpi.As(column(), 1))
	err := world.Barrier()
	seen := grid[index]
	err = errors.Join(err, errorOf(r.Wait()))
	if err == nil && grid[12] != 4+seen {
		err = errors.New("the message did not arrive")
	}
	return err
}

func TestTouchingAPendingReceiveIsARace(t *testing.T) {
	const variable = "CHECK_TEST_TOUCH"
	if checker := os.Getenv(variable); checker != "" {
		_ = outcome(t, 2, checker, func(world *mpi.Comm) error { return touch(world, 4) })
		return
	}
	for _, checker := range []string{"off", "on"} {
		if err := outcome(t, 2, checker, func(world *mpi.Comm) error { return touch(world, 5) }); err != nil {
			t.Errorf("touching a gap, with the checker %s: %v", checker, err)
		}
		faulty := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		faulty.Env = append(os.Environ(), variable+"="+checker)
		output, _ := faulty.CombinedOutput()
		for _, want := range []string{"DATA RACE", "check_test.touch", "pendingReceive", "mpi.Irecv"} {
			if !strings.Contains(string(output), want) {
				t.Errorf("with the checker %s, no %q in:\n%s", checker, want, output)
			}
		}
	}
}

func TestReadingAPendingResultIsARaceUnderTheChecker(t *testing.T) {
	const variable = "CHECK_TEST_READ_EARLY"
	early := os.Getenv(variable) != ""
	err := outcome(t, 1, "on", func(world *mpi.Comm) error {
		return locked(func(_ *mpi.Comm, w *rma.Win[int], _ bool) error {
			result := []int{1}
			if err := errors.Join(w.Get(result, 0, 0), unless(early, w.FlushAll)); err != nil || result[0] == 0 {
				return err
			}
			return errors.New("the result has not arrived")
		})(world, early)
	})
	if early {
		return
	}
	faulty := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	faulty.Env = append(os.Environ(), variable+"=1")
	if output, _ := faulty.CombinedOutput(); err != nil || !strings.Contains(string(output), "pendingReceive") {
		t.Errorf("the correct program gets %v, and the faulty one:\n%s", err, output)
	}
}

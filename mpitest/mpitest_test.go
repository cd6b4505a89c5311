package mpitest_test

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

func TestEachRankRunsOnceAndNothingIsLeftRunning(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	var ran sync.Map
	mpitest.Run(t, 5, func(t *testing.T, world *mpi.Comm) {
		if _, again := ran.LoadOrStore(world.Rank(), true); again || world.Size() != 5 {
			t.Errorf("rank %d of %d", world.Rank(), world.Size())
		}
	})
	for rank := range 5 {
		if _, ok := ran.Load(rank); !ok {
			t.Errorf("rank %d did not run", rank)
		}
	}
}

func TestRankThatComputesForLongIsNoDeadlock(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		time.Sleep(time.Duration(world.Rank()) * 400 * time.Millisecond)
		if err := world.Barrier(); err != nil {
			t.Error(err)
		}
	}, mpitest.Over(mpitest.Transports()...), mpitest.DeadlockAfter(200*time.Millisecond))
}

// faults are what rank 1 does while rank 0 waits for it, and what the test's output must then say.
var faults = map[string]struct {
	act  func(t *testing.T, world *mpi.Comm)
	want []string
}{
	"fatal": {func(t *testing.T, _ *mpi.Comm) { t.Fatal("wrong sum") }, []string{"wrong sum"}},
	"panic": {func(*testing.T, *mpi.Comm) { panic("out of luck") }, []string{"panic: out of luck"}},
	"abort": {func(_ *testing.T, world *mpi.Comm) { _ = world.Abort(0) }, []string{"abort"}},
	"deadlock": {
		func(_ *testing.T, world *mpi.Comm) { _, _ = mpi.Recv(world, []int{0}, 0, 8) },
		[]string{"deadlock", "rank 0: Recv from rank 1, tag 7", "rank 1: Recv from rank 0, tag 8"},
	},
	"deadlock after a deadline": {
		func(t *testing.T, world *mpi.Comm) {
			ctx, stop := context.WithTimeout(t.Context(), time.Millisecond)
			defer stop()
			_, _ = mpi.RecvContext(ctx, world, []int{0}, 0, 8)
			_, _ = mpi.RecvContext(t.Context(), world, []int{0}, 0, 9)
		},
		[]string{"deadlock", "rank 1: RecvContext from rank 0, tag 9"},
	},
	"leaves early": {func(*testing.T, *mpi.Comm) {}, []string{"deadlock", "rank 1: Close"}},
}

// TestFaulty fails on purpose, when the next test runs it.
func TestFaulty(t *testing.T) {
	fault, ok := faults[os.Getenv("MPITEST_FAULT")]
	if !ok {
		t.Skip("run by TestFaultFailsTheTestPromptly")
	}
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		if world.Rank() == 1 {
			fault.act(t, world)
		} else {
			_, _ = mpi.Recv(world, []int{0}, 1, 7)
		}
	}, mpitest.Over(mpitest.Transport(os.Getenv("MPITEST_TRANSPORT"))), mpitest.DeadlockAfter(200*time.Millisecond))
}

func TestFaultFailsTheTestPromptly(t *testing.T) {
	for _, transport := range mpitest.Transports() {
		for name, fault := range faults {
			t.Run(string(transport)+"/"+name, func(t *testing.T) {
				t.Parallel()
				ctx, stop := context.WithTimeout(t.Context(), time.Minute)
				defer stop()
				command := exec.CommandContext(ctx, os.Args[0], "-test.run=^TestFaulty$")
				command.Env = append(os.Environ(), "MPITEST_FAULT="+name, "MPITEST_TRANSPORT="+string(transport))
				output, _ := command.CombinedOutput()
				for _, phrase := range fault.want {
					if command.ProcessState.ExitCode() != 1 || !strings.Contains(string(output), phrase) {
						t.Fatalf("%v; want status 1 and %q in:\n%s", command.ProcessState, phrase, output)
					}
				}
			})
		}
	}
}

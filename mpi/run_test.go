package mpi_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/launch"
	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
)

// endings are what the last rank does in Run while the others wait for it.
var endings = map[string]func(world *mpi.Comm) error{
	"error":                     func(*mpi.Comm) error { return errors.New("no input file") },
	"mpi error":                 func(world *mpi.Comm) error { return mpi.Send(world, []int{1}, 9, 0) },
	"panic":                     func(*mpi.Comm) error { panic("out of luck") },
	"abort":                     func(world *mpi.Comm) error { return world.Abort(42) },
	"exit":                      func(*mpi.Comm) error { os.Exit(3); return nil },
	"leaves the second session": (*mpi.Comm).Barrier,
	"success":                   func(world *mpi.Comm) error { return world.Barrier() },
}

// TestProgram is a main function, when the next tests run it.
func TestProgram(t *testing.T) {
	ending := endings[os.Getenv("RUN_ENDING")]
	if ending == nil {
		t.Skip("run by the tests of Run")
	}
	err := mpi.Run(func(world *mpi.Comm) error {
		if err := world.Barrier(); err != nil || world.Rank() < world.Size()-1 {
			return errors.Join(err, world.Barrier())
		}
		return ending(world)
	})
	fmt.Println("Run returned:", err)
	if os.Getenv("RUN_ENDING") == "leaves the second session" {
		if world := must.Get(mpi.Init())(t).World(); world.Rank() != 2 {
			must.Get(world.Probe(mpi.AnySource, 0))(t)
		}
	}
}

func TestRunEndsTheJobAndNamesTheRank(t *testing.T) {
	for _, c := range []struct {
		ending, want string
		code         int
	}{
		{"success", "Run returned: <nil>", 0},
		{"error", "rank 2: no input file", 1},
		{"mpi error", "\nrank 2: Send to rank 9", 1},
		{"panic", "rank 2: panic: out of luck", 1},
		{"abort", "rank 2", 42},
		{"exit", "rank 2", 3},
		{"leaves the second session", "exited without finalizing", 1},
	} {
		var output bytes.Buffer
		app := launch.App{Argv: []string{os.Args[0], "-test.run=^TestProgram$"}, Count: 3, Env: []string{"RUN_ENDING=" + c.ending}}
		err := launch.Run(t.Context(), launch.Job{Apps: []launch.App{app}, Timeout: time.Minute, Stdout: &output, Stderr: &output})
		if said := fmt.Sprint("\n", &output, err); launch.ExitCode(err) != c.code || !strings.Contains(said, c.want) {
			t.Errorf("%s: got code %d and %s\nwant %d and %q", c.ending, launch.ExitCode(err), said, c.code, c.want)
		}
	}
}

func TestRunWithoutALauncherHasOneRankAndReturnsItsError(t *testing.T) {
	for _, c := range []struct{ ending, setting, want string }{
		{"success", "", "Run returned: <nil>"},
		{"error", "", "Run returned: rank 0: no input file"},
		{"panic", "", "Run returned: rank 0: panic: out of luck"},
		{"success", "MUSTER_TRANSPROT=shm", "Run returned: Run: unknown setting MUSTER_TRANSPROT"},
	} {
		command := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestProgram$", "-test.timeout=1m")
		command.Env = append(os.Environ(), "RUN_ENDING="+c.ending, c.setting)
		if output, err := command.CombinedOutput(); err != nil || !strings.Contains(string(output), c.want) {
			t.Errorf("%s: got %v and %s\nwant %q", c.ending, err, output, c.want)
		}
	}
}

func TestSettingWithoutThePrefixIsNotIgnored(t *testing.T) {
	must.Fail(t, must.Err(mpi.Init(mpi.Setting("TRANSPORT", "tcp"))), mpi.ErrArg, `Init: unknown setting "TRANSPORT"`, "MUSTER_")
}

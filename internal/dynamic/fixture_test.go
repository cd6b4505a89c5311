package dynamic_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/launch"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

// The tests of dynamic processes run this binary again in one of several roles. A role panics at what is wrong.

const roleFlag = "-role="

type role func(world *mpi.Comm, args []string)

var roles = map[string]role{}

// define returns the argument that makes the test binary play a role.
func define(name string, r role) string {
	roles[name] = r
	return roleFlag + name
}

// playRole returns if the process is to run the tests.
func playRole() {
	if len(os.Args) < 2 || !strings.HasPrefix(os.Args[1], roleFlag) {
		return
	}
	name := strings.TrimPrefix(os.Args[1], roleFlag)
	if err := mpi.Run(func(world *mpi.Comm) error {
		roles[name](world, os.Args[2:])
		return nil
	}); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println(name, "has left")
	os.Exit(0)
}

var self = need(os.Executable())

func ok(err error) {
	if err != nil {
		panic(err)
	}
}

func need[T any](value T, err error) T {
	ok(err)
	return value
}

func same[T comparable](got, want T) {
	if got != want {
		panic(fmt.Sprintf("got %v, want %v", got, want))
	}
}

// refused returns a check that a call has failed with a class and a phrase.
func refused(class mpi.Class, phrase string) func(any, error) {
	return func(_ any, err error) {
		if !errors.Is(err, class) || !strings.Contains(fmt.Sprint(err), phrase) {
			panic(fmt.Sprintf("got error %v, want class %q and %q", err, class, phrase))
		}
	}
}

// An outcome is how a job ended.
type outcome struct {
	output string
	err    error
}

var roleEnvironment = []string{"GORACE=atexit_sleep_ms=0", "MUSTER_TRANSPORT=auto"}

// launched runs job, with the test binary and args as its one program.
func launched(t *testing.T, job launch.Job, ranks int, env []string, args ...string) outcome {
	var output bytes.Buffer
	job.Apps = []launch.App{{Argv: append([]string{self}, args...), Count: ranks, Env: append(roleEnvironment[:2:2], env...)}}
	job.Stdout, job.Stderr, job.Timeout = &output, &output, time.Minute
	err := launch.Run(t.Context(), job)
	return outcome{output.String(), err}
}

// alone runs the test binary without a launcher.
func alone(t *testing.T, env []string, args ...string) outcome {
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	cmd := exec.CommandContext(ctx, self, args...)
	cmd.Env = append(append(os.Environ(), roleEnvironment...), env...)
	output, err := cmd.CombinedOutput()
	return outcome{string(output), err}
}

func (o outcome) succeeds(t *testing.T, patterns ...string) {
	t.Helper()
	if o.err != nil {
		t.Fatalf("%v\n%s", o.err, o.output)
	}
	o.says(t, patterns...)
}

func (o outcome) says(t *testing.T, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if text := fmt.Sprint(o.output, o.err); !regexp.MustCompile(pattern).MatchString(text) {
			t.Errorf("the job did not say %q:\n%s", pattern, text)
		}
	}
}

// eventually waits for what another process does.
func eventually(what string, done func() bool) {
	for deadline := time.Now().Add(50 * time.Second); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			panic("waited in vain for " + what)
		}
	}
}

func exists(path string) func() bool {
	return func() bool {
		_, err := os.Stat(path)
		return err == nil
	}
}

func touch(path string) { ok(os.WriteFile(path, nil, 0o600)) }

func TestMain(m *testing.M) {
	playRole()
	os.Exit(m.Run())
}

func hasSharedMemory() bool { return slices.Contains(mpitest.Transports(), mpitest.SharedMemory) }

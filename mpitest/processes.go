package mpitest

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/muster-mpi/muster/internal/launch"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/session"
	"github.com/muster-mpi/muster/mpi"
)

// A rank tells the test's process of its end in a line of its standard output: a mark and its rank.
const (
	doneMark = "\x1fmpitest-done "
	diedMark = "\x1fmpitest-died "
)

// A copy of the test binary starts some of the ranks when one process has too few descriptors for all.
func init() {
	if len(os.Args) > 1 && os.Args[1] == launch.HelperFlag {
		err := launch.RunHelper(os.Args[2:], []string{"true"})
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
		}
		os.Exit(launch.ExitCode(err))
	}
}

var calls struct {
	sync.Mutex
	made map[*testing.T]int
}

// nameCall returns a name for the next job of a test, which comes out the same in a copy of the test binary.
func nameCall(t *testing.T) string {
	calls.Lock()
	defer calls.Unlock()
	if calls.made == nil {
		calls.made = map[*testing.T]int{}
	}
	calls.made[t]++
	if calls.made[t] == 1 {
		t.Cleanup(func() {
			calls.Lock()
			defer calls.Unlock()
			delete(calls.made, t)
		})
	}
	return t.Name() + "#" + strconv.Itoa(calls.made[t])
}

func rankCommand(test string) ([]string, error) {
	executable, err := os.Executable()
	levels := strings.Split(test, "/")
	for i, name := range levels {
		levels[i] = "^" + regexp.QuoteMeta(name) + "$"
	}
	// With -test.v a failure is printed when it happens, so it is not lost when the job is stopped.
	argv := []string{executable, "-test.run=" + strings.Join(levels, "/"), "-test.v"}
	if flag.Lookup("test.short") != nil && testing.Short() {
		argv = append(argv, "-test.short")
	}
	return argv, err
}

func (c *config) runProcesses(t *testing.T, transport Transport, test, call string) {
	argv, err := rankCommand(test)
	if err != nil {
		t.Fatalf("mpitest: %v", err)
	}
	if transport == SharedMemory && c.hosts > 1 {
		transport = "auto"
	}
	env := append([]string{
		param.TestHosts.Name + "=" + strconv.Itoa(c.hosts),
		param.TestRank.Name + "=" + call,
		param.Transport.Name + "=" + string(transport),
		"GORACE=atexit_sleep_ms=0 " + os.Getenv("GORACE"),
	}, c.settings...)
	output := &rankOutput{t: t}
	err = launch.Run(t.Context(), launch.Job{
		Apps:    []launch.App{{Argv: argv, Count: c.ranks, Env: env}},
		Access:  launch.Access{Helper: argv[0], LocalOnly: true},
		Timeout: c.timeout, Stdout: output, Stderr: output, FaultTolerant: c.faultTolerant, Testing: true,
	})
	switch {
	case err != nil:
		t.Error(err)
	case output.done != c.ranks:
		t.Errorf("mpitest: only %d of %d processes reached this call of Run", output.done, c.ranks)
	}
}

// rankOutput takes the ranks' lines: it acts on the marked ones and logs the rest.
type rankOutput struct {
	t    *testing.T
	done int
}

func (o *rankOutput) Write(lines []byte) (int, error) {
	for line := range strings.Lines(string(lines)) {
		if strings.Contains(line, doneMark) || strings.Contains(line, diedMark) {
			o.done++
		} else if !isChatter(line) {
			fmt.Fprint(o.t.Output(), line)
		}
	}
	return len(lines), nil
}

// isChatter recognizes the progress lines of -test.v, which tools would take for the parent's own.
func isChatter(line string) bool {
	line = strings.TrimSpace(line)
	return strings.HasPrefix(line, "=== ") || strings.HasPrefix(line, "--- ") || line == "PASS"
}

// beRank is the life of a copy of the test binary from the call that it was started for.
func (c *config) beRank(t *testing.T, body func(*testing.T, *mpi.Comm)) {
	p, err := session.ThisProcess(os.Environ())
	if err != nil {
		fmt.Println("mpitest:", err)
		os.Exit(1)
	}
	rank := p.Table.Self.Rank
	c.runRank(t, body, session.OpenWorld(p.Rank), func() {
		fmt.Printf("rank %d failed\n", rank)
		p.Abort(1)
	}, func() { killThisProcess(rank) })
	fmt.Printf("%s%d\n", doneMark, rank)
	// What follows Run in the test function is for the parent alone; leaving through the test runs its clean-ups.
	t.SkipNow()
}

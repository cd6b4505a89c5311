package mpitest

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/muster-mpi/muster/internal/launch"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/session"
	"github.com/muster-mpi/muster/mpi"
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

// runProcesses runs a job of copies of the test binary, and tells hear what they report beside their ends.
func (c *config) runProcesses(tb testing.TB, transport Transport, call call, hear func(event, int64)) (err error) {
	var folder jobFolder
	defer func() { err = cmp.Or(err, folder.remove()) }()
	path, err := folder.path()
	if err != nil {
		return fmt.Errorf("mpitest: %w", err)
	}
	argv, collectCoverage, err := call.command()
	if err != nil {
		return fmt.Errorf("mpitest: %w", err)
	}
	if transport == SharedMemory && c.hosts > 1 {
		transport = "auto"
	}
	env := append([]string{
		param.TestHosts.Name + "=" + strconv.Itoa(c.hosts),
		param.TestRank.Name + "=" + call.name,
		param.TestFolder.Name + "=" + path,
		param.Transport.Name + "=" + string(transport),
		"GORACE=atexit_sleep_ms=0 " + os.Getenv("GORACE"),
	}, c.settings...)
	if transport == "ofi" && c.hosts == 1 && os.Getenv(param.OFIMode.Name) == "" {
		env = append([]string{param.OFIMode.Name + "=alone"}, env...) // or shared memory would carry everything
	}
	output := &rankOutput{log: tb.Output(), benchmark: call.benchmark, hear: hear}
	err = launch.Run(tb.Context(), launch.Job{
		Apps:    []launch.App{{Argv: argv, Count: c.ranks, Env: env}},
		Access:  launch.Access{Helper: argv[0], LocalOnly: true},
		Timeout: c.timeout, Stdout: output, Stderr: output, FaultTolerant: c.faultTolerant, Testing: true,
	})
	if err == nil && output.ended != c.ranks {
		err = fmt.Errorf("mpitest: only %d of %d processes reached this call", output.ended, c.ranks)
	}
	return cmp.Or(err, collectCoverage())
}

func (c *config) testProcesses(t *testing.T, transport Transport, call call) {
	skips := map[int64]bool{}
	err := c.runProcesses(t, transport, call, func(_ event, rank int64) { skips[rank] = true })
	if err != nil {
		t.Fatal(err)
	}
	for _, rank := range slices.Sorted(maps.Keys(skips)) {
		t.Run(fmt.Sprintf("rank%d", rank), (*testing.T).SkipNow)
	}
	if len(skips) == c.ranks {
		t.SkipNow()
	}
}

// join makes a copy of the test binary a rank of its job.
func (c *config) join() *session.Process {
	p, err := session.ThisProcess(os.Environ())
	if err != nil {
		fmt.Println("mpitest:", err)
		os.Exit(1)
	}
	folders.Store(p.Rank, func() (string, error) { return param.TestFolder.In(c.values), nil })
	return p
}

// beRank is the life of a copy of the test binary from the call that it was started for.
func (c *config) beRank(t *testing.T, body func(*testing.T, *mpi.Comm)) {
	p := c.join()
	rank := p.Table.Self.Rank
	abort := func() {
		fmt.Printf("rank %d failed\n", rank)
		p.Abort(1)
	}
	if c.runRank(t, body, session.OpenWorld(p.Rank), abort, func() { killThisProcess(rank) }) {
		report(skipped, int64(rank))
	}
	report(done, int64(rank))
	// What follows Run in the test function is for the parent alone; leaving through the test runs its clean-ups.
	t.SkipNow()
}

// Package launch starts the ranks of a job and sees it to its end.
//
// It has two halves. An executor starts, signals and cleans up after the processes of one host, and hands over their
// streams and exits. A supervisor serves PMI, merges output and decides the job's result, and knows of a process
// only what the executor hands over. On another host the executor runs in a helper, which also relays PMI and fans
// out control frames. All of that travels on the standard streams of one ssh: neither side opens a port.
//
// Run changes nothing process-wide unless a Job asks, so one process can run several jobs at once.
package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/muster-mpi/muster/internal/launch/hostlist"
	"github.com/muster-mpi/muster/internal/param"
)

// MaxRanks is the size of the largest job.
const MaxRanks = hostlist.MaxRanks

// Unlimited is the Universe that has no size.
const Unlimited = -1

// StatusSignal makes the launcher print what the ranks are doing. It is not passed on.
const StatusSignal = syscall.SIGALRM

// An App is one program of a job.
type App struct {
	Argv     []string // an executable, a Go package folder or a .go file, and its arguments
	Count    int      // how many ranks run it; 0, for one App at most, takes the slots that the others leave
	Env      []string // NAME=VALUE pairs on top of this process's environment; the last of a name wins
	CleanEnv bool     // leave this process's environment out
	Dir      string   // the working folder; empty for this process's
	Path     []string // folders to search for the program before PATH
	Auditor  string   // if set, the file that makes the loader give the ranks Muster in place of any other MPI library

	// BuildFlags are for go build, also of the programs that the ranks spawn. Only the launcher builds.
	BuildFlags []string `mpi:"-"`
	// Hosts, if set, take the place of the job's. A helper has no use for them, so they do not travel.
	Hosts []hostlist.Host `mpi:"-"`
}

// An Origin is one output stream of one rank.
type Origin struct {
	Rank      int
	Stream    string // "stdout" or "stderr"
	Host      string // as the job names it; empty for this machine in a job without hosts
	HostIndex int    // among the hosts that have ranks
	Job       int    // 0 for the first; spawned jobs count on from there
}

// A Job is the programs that make up one world. Ranks are numbered in the order of Apps.
type Job struct {
	Apps      []App
	Placement Placement     // the zero value binds nothing
	Timeout   time.Duration // counted from the start of the ranks; 0 for none
	Settings  []string      // NAME=VALUE pairs that the launcher itself reads, on top of the environment's
	Universe  int           // the universe size that ranks are told; 0 for the number of slots

	Hosts   []hostlist.Host // none for this machine
	Mapping Mapping
	Access  Access

	KeepGoing bool // a rank that fails does not end the others, unless it aborts or they wait for it in PMI
	// FaultTolerant is KeepGoing, but for the job's result: the death of a rank or a host is only noted, if some
	// other rank ends well.
	FaultTolerant bool
	ReportExits   bool // print the exit code of every rank

	Display Display
	DryRun  bool // do all but start the ranks

	// Stdin goes to StdinRank; the other ranks read nothing. A file is handed over as it is. Any other reader is
	// copied, and a Read of it may still be pending when Run returns.
	Stdin     io.Reader
	StdinRank int

	// Stdout and Stderr get whole lines, never from two goroutines at once. Nil discards.
	Stdout, Stderr io.Writer
	// Tag, if set, returns the start of each line.
	Tag func(Origin) string
	// Redirect, if set, may return a file that gets a rank's stream as well as Stdout or Stderr, or as the only one.
	Redirect func(Origin) (file io.Writer, only bool, err error)

	// Testing makes a deadlock end the job after the grace period, also where it is not certain.
	Testing bool

	// Monitors follow the job through its ranks' control sockets.
	Monitors []Monitor

	// Signals are passed on to the ranks. INT, TERM, HUP and QUIT also end the job; TSTP also stops this process.
	// StatusSignal is the exception.
	Signals <-chan os.Signal
	// Cleanup, if set, is a command that calls KillMarked with one more argument. It runs if this process is killed.
	// Without it, a process that has left its rank's process group and does not use MPI would live on.
	Cleanup []string
}

// The exit codes of failures that have none of their own. They follow the shell and timeout(1).
const (
	codeFailed        = 1
	codeTimedOut      = 124
	codeNotExecutable = 126
	codeNotFound      = 127
	codeSignalBase    = 128
)

// An Error is the first failure of a job.
type Error struct {
	Code int // what mpirun exits with; 0 only after an abort with code 0
	Err  error
}

func (e *Error) Error() string { return e.Err.Error() }

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

func failure(code int, format string, args ...any) error {
	return &Error{code, fmt.Errorf(format, args...)}
}

// ExitCode returns the exit code that stands for the result of Run.
func ExitCode(err error) int {
	if err == nil {
		return 0
	}
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return codeFailed
}

// A restartableError is the failure of a job whose ranks had started, and that nobody told to stop.
type restartableError struct{ error }

func (m restartableError) Unwrap() error { return m.error }

// Restartable reports whether err, a result of Run, is one that another run might not have.
func Restartable(err error) bool {
	_, is := errors.AsType[restartableError](err)
	return is && ExitCode(err) != 0 && !errors.Is(err, syscall.EPIPE)
}

// Run runs a job and returns its first failure. Cancelling ctx ends the job. When Run returns, no process or
// file of the job is left, nor of those that it has spawned.
func Run(ctx context.Context, job Job) error {
	settings, err := param.Load(append(os.Environ(), job.Settings...))
	if err != nil {
		return err
	}
	p, err := newPlan(job, settings)
	if err != nil {
		return err
	}
	if err := checkBuildFlags(job.Apps); err != nil {
		return err
	}
	return p.launch(ctx, superviseFirst)
}

// launch prepares the job, and cleans up after supervise.
func (p *plan) launch(ctx context.Context, supervise func(context.Context, *plan) error) error {
	programs := &programs{apps: p.Apps, compilerOutput: p.Stderr}
	defer programs.cleanUp()
	defer p.close()
	// The exit hook starts while the job is prepared, but before any rank: one may at once start what only it finds.
	var hooking sync.WaitGroup
	hooking.Go(func() { p.local.cleanUpOnDeath(p.Cleanup) })
	err := interruptibly(ctx, p.Signals, func(ctx context.Context) error { return p.prepare(ctx, programs) })
	hooking.Wait()
	if err != nil {
		return err
	}
	p.display()
	if p.DryRun {
		return nil
	}
	return supervise(ctx, p)
}

// interruptibly cancels work at a signal that ends a job, and drops the others.
func interruptibly(ctx context.Context, signals <-chan os.Signal, work func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	done := make(chan struct{})
	go func() {
		for {
			select {
			case <-done:
				return
			case received := <-signals:
				if err := interruptedBy(received.(syscall.Signal)); err != nil {
					cancel(err)
				}
			}
		}
	}()
	err := work(ctx)
	done <- struct{}{}
	return cmp.Or(context.Cause(ctx), err)
}

// Mpirun starts the ranks of an MPI job, or copies of any program, on one host or many. It is also installed as
// mpiexec, and takes the flags of both Open MPI's launcher and MPICH's.
//
//	mpirun -n 4 PROGRAM [ARGUMENTS]
//
// See mpirun --help and docs/mpirun.md.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/launch"
)

const (
	codeUsage = 2
	// cleanupFlag is how mpirun is run again to clean up after itself, if it is killed.
	cleanupFlag = "--kill-marked"
)

func main() { os.Exit(run(os.Args[1:])) }

func run(args []string) int {
	if len(args) == 2 && args[0] == cleanupFlag {
		launch.KillMarked(args[1])
		return 0
	}
	if len(args) > 0 && args[0] == launch.HelperFlag {
		return runHelper(args[1:])
	}
	c, err := parse(args)
	if err != nil {
		fmt.Fprintln(os.Stderr, "mpirun:", err)
		return codeUsage
	}
	if c.describe != nil {
		c.describe(os.Stdout)
		return 0
	}
	attach(c)
	if err = c.reportPID(); err == nil {
		err = c.runRecorded(context.Background())
	}
	if err != nil && !errors.Is(err, syscall.EPIPE) { // "mpirun ... | head" needs no comment.
		fmt.Fprintln(os.Stderr, "mpirun:", err)
	}
	return launch.ExitCode(err)
}

// runHelper runs this host's part of a job for an mpirun on another.
func runHelper(args []string) int {
	survivePipeErrors()
	self, err := os.Executable()
	if err == nil {
		err = launch.RunHelper(args, []string{self, cleanupFlag})
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err) // The other mpirun puts its name and the host's first.
	}
	return launch.ExitCode(err)
}

// survivePipeErrors makes a closed output a write error. Ignoring the signal would pass that on to the ranks.
func survivePipeErrors() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }

// attach connects the job to this process's streams, signals and death.
func attach(c *command) {
	c.job.Stdout, c.job.Stderr = os.Stdout, os.Stderr
	if c.mergeStderr {
		c.job.Stderr = os.Stdout
	}
	if !c.noStdin {
		c.job.Stdin = standardInput()
	}
	if self, err := os.Executable(); err == nil {
		c.job.Cleanup, c.job.Access.Helper = []string{self, cleanupFlag}, self
	}
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT,
		syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGTSTP, syscall.SIGCONT, launch.StatusSignal)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	survivePipeErrors()
	c.job.Signals = signals
}

func standardInput() io.Reader {
	if _, err := unix.IoctlGetInt(0, unix.TIOCGPGRP); err != nil {
		return os.Stdin
	}
	signal.Ignore(syscall.SIGTTIN)
	return terminal{}
}

// terminal reads the controlling terminal for a rank, which cannot: it is not in the foreground process group.
// While mpirun is not either, it waits rather than stop a job that may never want input.
type terminal struct{}

func (terminal) Read(p []byte) (int, error) {
	for {
		if n, err := os.Stdin.Read(p); !errors.Is(err, syscall.EIO) {
			return n, err
		}
		time.Sleep(200 * time.Millisecond)
	}
}

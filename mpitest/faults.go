package mpitest

import (
	"os"
	"runtime"
	"sync"
	"testing"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/progress"
	"github.com/muster-mpi/muster/internal/rank"
	"github.com/muster-mpi/muster/mpi"
)

// FaultTolerant lets the job outlive ranks that call [Die], as mpirun --with-ft ulfm does.
func FaultTolerant() Option { return func(c *config) { c.faultTolerant = true } }

// deaths holds the way to kill each rank that may die, by its *rank.Rank.
var deaths sync.Map

// Die kills the calling rank, given any of its communicators, and does not return. A process ends by SIGKILL, and a
// goroutine falls silent. It needs the option [FaultTolerant], and the goroutine that runs the body.
func Die(t *testing.T, c *mpi.Comm) {
	t.Helper()
	var kill any
	if s := (*comm.Comm)(c).Session(); s != nil {
		kill, _ = deaths.LoadAndDelete(s.Owner())
	}
	switch {
	case kill == nil:
		t.Fatal("mpitest: Die needs a communicator of a job that has the option FaultTolerant")
	case t.Failed():
		t.FailNow() // A death would hide the failure.
	}
	kill.(func())()
	if progress.InBubble() {
		runtime.Goexit() // All ranks have this t.
	}
	t.SkipNow()
}

// mayDie lets Die kill a rank, until the function that it returns is called. That reports whether it did.
func (c *config) mayDie(p *rank.Rank, kill func()) (died func() bool) {
	if !c.faultTolerant {
		return func() bool { return false }
	}
	deaths.Store(p, kill)
	return func() bool {
		_, alive := deaths.LoadAndDelete(p)
		return !alive
	}
}

func killThisProcess(rank int) {
	report(died, int64(rank))
	if self, err := os.FindProcess(os.Getpid()); err == nil {
		_ = self.Kill()
	}
	select {}
}

// Package mpitest runs MPI code under plain go test, with no launcher.
//
//	func TestRing(t *testing.T) {
//		mpitest.Run(t, 4, func(t *testing.T, world *mpi.Comm) {
//			// Runs once for each rank. Report with t as usual.
//		})
//	}
//
// By default the ranks are goroutines, so -race and -cover see all of them. [Over] runs the same body as real
// processes. A rank that fails, panics or deadlocks fails the test promptly, and the others' calls return errors
// instead of hanging. Examples and benchmarks, which have no *testing.T, use [RunMain].
package mpitest

import (
	"errors"
	"fmt"
	"runtime/debug"
	"testing"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/session"
	"github.com/muster-mpi/muster/mpi"
)

// Run calls body for each of the ranks at once, each as a subtest with a session of its own, and returns when all
// have shut down. The body must not call t.Parallel.
func Run(t *testing.T, ranks int, body func(t *testing.T, world *mpi.Comm), opts ...Option) {
	t.Helper()
	c, err := configure(ranks, opts)
	if err != nil {
		t.Fatalf("mpitest: %v", err)
	}
	for _, transport := range c.transports {
		call := nameCall(t)
		switch wanted := param.TestRank.In(c.values); {
		case wanted == call:
			c.beRank(t, body)
		case wanted != "":
			// This process is a rank of another call.
		case transport == Local:
			t.Run(string(transport), func(t *testing.T) { c.runGoroutines(t, body) })
		default:
			test := t.Name()
			t.Run(string(transport), func(t *testing.T) { c.runProcesses(t, transport, test, call) })
		}
	}
}

// runRank runs the body as a subtest and then shuts down. If the body fails, it calls abort instead.
func (c *config) runRank(t *testing.T, body func(*testing.T, *mpi.Comm), s *comm.Session, abort, kill func()) {
	died := c.mayDie(s.Owner(), kill)
	ran := false
	passed := t.Run(fmt.Sprintf("rank%d", s.World().Rank()), func(t *testing.T) {
		ran = true
		defer func() {
			if value := recover(); value != nil {
				t.Errorf("panic: %v\n\n%s", value, debug.Stack())
			}
		}()
		body(t, (*mpi.Comm)(s.World()))
	})
	if !ran {
		t.Errorf("mpitest: -run, -skip or -failfast left out rank %d, but the ranks can only run together", s.World().Rank())
	}
	if died() && passed {
		return
	}
	if !passed || !ran {
		abort()
	} else if err := session.Close(s); err != nil && !errors.Is(err, errStopped) {
		t.Error(err)
		abort()
	}
}

var errStopped = fmt.Errorf("the test has failed, so mpitest stopped the job: %w", errclass.ProcAborted)

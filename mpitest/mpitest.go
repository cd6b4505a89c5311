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
// instead of hanging. [Explore] looks for message races. Examples use [RunMain], and benchmarks [Benchmark].
package mpitest

import (
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"testing"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/session"
	"github.com/muster-mpi/muster/mpi"
)

// Run calls body for each of the ranks at once, each as a subtest with a session of its own, and returns when all
// have shut down. The body must not call t.Parallel.
//
// Inside [testing/synctest.Test] the ranks run on its clock. That allows no subtests, so they all get t itself.
func Run(t *testing.T, ranks int, body func(t *testing.T, world *mpi.Comm), opts ...Option) {
	t.Helper()
	c, err := configure(ranks, opts)
	if err != nil {
		t.Fatalf("mpitest: %v", err)
	}
	for _, transport := range c.transports {
		call := nameCall(t)
		switch wanted := param.TestRank.In(c.values); {
		case wanted == call.name:
			c.beRank(t, body)
		case wanted != "":
			// This process is a rank of another call.
		default:
			c.subtest(t, string(transport), func(t *testing.T) {
				c.forEachSeed(t, func(t *testing.T, c *config) {
					if transport == Local {
						c.runGoroutines(t, body)
					} else {
						c.testProcesses(t, transport, call)
					}
				})
			})
		}
	}
}

// subtest is t.Run, also where testing/synctest forbids that.
func (c *config) subtest(t *testing.T, name string, f func(*testing.T)) (passed bool) {
	if !c.inBubble {
		return t.Run(name, f)
	}
	f(t)
	return !t.Failed()
}

// runRank runs the body as a subtest and then shuts down. If the body fails, it calls abort instead. It reports whether
// the body has skipped.
func (c *config) runRank(t *testing.T, body func(*testing.T, *mpi.Comm), s *comm.Session, abort, kill func()) (skipped bool) {
	died := c.mayDie(s.Owner(), kill)
	var own *testing.T
	call := func(t *testing.T) {
		own = t
		s.Owner().Engine.IgnoreContext(t.Context())
		defer func() {
			if value := recover(); value != nil {
				t.Errorf("panic: %v\n\n%s", value, debug.Stack())
			}
		}()
		body(t, (*mpi.Comm)(s.World()))
	}
	if c.inBubble {
		var running sync.WaitGroup // Fatal and Skip end their goroutine.
		running.Go(func() { call(t) })
		running.Wait()
	} else {
		t.Run(fmt.Sprintf("rank%d", s.World().Rank()), call)
	}
	if own == nil {
		t.Errorf("mpitest: -run, -skip or -failfast left out rank %d, but the ranks can only run together", s.World().Rank())
	}
	passed := own != nil && !own.Failed()
	if died() && passed {
		return false
	}
	if !passed {
		abort()
	} else if err := session.Close(s); err != nil && !errors.Is(err, errStopped) {
		t.Error(err)
		abort()
	}
	return passed && own.Skipped()
}

var errStopped = fmt.Errorf("the test has failed, so mpitest stopped the job: %w", errclass.ProcAborted)

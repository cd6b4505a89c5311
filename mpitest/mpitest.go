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
// instead of hanging.
package mpitest

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/session"
	"github.com/muster-mpi/muster/mpi"
)

// A Transport is a way to run the ranks of a test.
type Transport string

// The transports.
const (
	Local        Transport = "local" // goroutines of the test's process
	SharedMemory Transport = "shm"   // processes on this host
	TCP          Transport = "tcp"   // processes on this host, connected over its loopback interface
)

// Transports returns those that work on this system.
func Transports() []Transport { return append([]Transport{Local}, processTransports...) }

type config struct {
	ranks      int
	body       func(*testing.T, *mpi.Comm)
	transports []Transport
	settings   []string
	hosts      int
	timeout    time.Duration

	faultTolerant bool
}

// An Option changes how Run runs the ranks.
type Option func(*config)

// Over runs the body once over each transport, as subtests.
//
// Processes are copies of the test binary, which each run the test function from its start up to this Run, and
// skip the Run calls before it. So that part must reach the same call each time, and the ranks share no variables.
func Over(transports ...Transport) Option { return func(c *config) { c.transports = transports } }

// Setting gives a MUSTER_* setting a value for all ranks.
func Setting(name, value string) Option {
	return func(c *config) { c.settings = append(c.settings, name+"="+value) }
}

// Hosts makes the ranks behave as if they were dealt out in turn to n hosts. Over SharedMemory, those of different
// hosts then use TCP, as in a real job.
func Hosts(n int) Option { return func(c *config) { c.hosts = n } }

// Timeout fails the test if the ranks take longer than d. The default is two minutes.
func Timeout(d time.Duration) Option { return func(c *config) { c.timeout = d } }

// DeadlockAfter sets how long every rank must have been blocked, with no message moving, before that counts as
// a deadlock. Raise it if another goroutine is to act after a long pause. The default is three seconds.
func DeadlockAfter(d time.Duration) Option {
	return Setting(param.DeadlockGrace.Name, max(d, 0).String())
}

// Check turns on the checker, as mpirun --check does.
func Check() Option { return Setting(param.Check.Name, "on") }

// Run calls body for each of the ranks at once, each as a subtest with a session of its own, and returns when all
// have shut down. The body must not call t.Parallel.
func Run(t *testing.T, ranks int, body func(t *testing.T, world *mpi.Comm), opts ...Option) {
	t.Helper()
	c := config{
		ranks: ranks, body: body, transports: []Transport{Local},
		hosts: 1, timeout: 2 * time.Minute,
	}
	if os.Getenv(param.DeadlockGrace.Name) == "" {
		DeadlockAfter(3 * time.Second)(&c)
	}
	for _, opt := range opts {
		opt(&c)
	}
	if c.faultTolerant {
		c.settings = append(c.settings, param.FaultTolerant.Name+"=on")
	}
	settings, err := param.Load(append(os.Environ(), c.settings...))
	switch {
	case err != nil:
		t.Fatalf("mpitest: %v", err)
	case ranks < 1 || c.hosts < 1 || len(c.transports) == 0:
		t.Fatalf("mpitest: need at least one rank, host and transport; have %d, %d and %d", ranks, c.hosts, len(c.transports))
	}
	for _, transport := range c.transports {
		if !slices.Contains(Transports(), transport) {
			t.Fatalf("mpitest: transport %q is not one of this system's: %q", transport, Transports())
		}
		call := nameCall(t)
		switch wanted := param.TestRank.In(settings); {
		case wanted == call:
			c.beRank(t)
		case wanted != "":
			// This process is a rank of another call.
		case transport == Local:
			t.Run(string(transport), func(t *testing.T) { c.runGoroutines(t, settings) })
		default:
			test := t.Name()
			t.Run(string(transport), func(t *testing.T) { c.runProcesses(t, transport, test, call) })
		}
	}
}

// runRank runs the body as a subtest and then shuts down. If the body fails, it calls abort instead.
func (c *config) runRank(t *testing.T, s *session.Session, abort, kill func()) {
	died := c.mayDie(s.Scope().Process, kill)
	ran := false
	passed := t.Run(fmt.Sprintf("rank%d", s.World().Rank()), func(t *testing.T) {
		ran = true
		defer func() {
			if value := recover(); value != nil {
				t.Errorf("panic: %v\n\n%s", value, debug.Stack())
			}
		}()
		c.body(t, (*mpi.Comm)(s.World()))
	})
	if !ran {
		t.Errorf("mpitest: -run, -skip or -failfast left out rank %d, but the ranks can only run together", s.World().Rank())
	}
	if died() && passed {
		return
	}
	if !passed || !ran {
		abort()
	} else if err := s.Close(); err != nil && !errors.Is(err, errStopped) {
		t.Error(err)
		abort()
	}
}

var errStopped = fmt.Errorf("the test has failed, so mpitest stopped the job: %w", errclass.ProcAborted)

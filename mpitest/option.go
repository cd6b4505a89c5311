package mpitest

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/progress"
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
	transports []Transport
	settings   []string     // as the options gave them
	values     param.Values // with those of the environment
	hosts      int
	timeout    time.Duration

	runs     int     // of Explore, or 0
	seed     *uint64 // of the first run
	inBubble bool    // of testing/synctest

	faultTolerant bool
	err           error // of an option
}

// An Option changes how [Run], [RunMain] or [Benchmark] runs the ranks. A nil Option changes nothing.
type Option func(*config)

// Over runs the body once over each transport, as subtests.
//
// Processes are copies of the test binary, which each run the test function from its start up to this Run, and
// skip the Run calls before it. So that part must reach the same call each time, and the ranks share no variables.
func Over(transports ...Transport) Option { return func(c *config) { c.transports = transports } }

// Setting gives a MUSTER_* setting a value for all ranks.
func Setting(name, value string) Option {
	return func(c *config) {
		setting, err := param.Pair(name, value)
		c.settings, c.err = append(c.settings, setting), cmp.Or(c.err, err)
	}
}

// Hosts makes the ranks behave as if they were dealt out in turn to n hosts. Over SharedMemory, those of different
// hosts then use TCP, as in a real job.
func Hosts(n int) Option { return func(c *config) { c.hosts = n } }

// Timeout fails the test if the ranks take longer than d. The default is two minutes, or a day on the clock of
// testing/synctest.
func Timeout(d time.Duration) Option { return func(c *config) { c.timeout = d } }

// DeadlockAfter sets how long every rank must have been blocked, with no message moving, before that counts as
// a deadlock. Raise it if another goroutine is to act after a long pause. The default is three seconds, or ten minutes
// on the clock of testing/synctest. A wait on a context with a deadline never counts, since it ends by itself.
func DeadlockAfter(d time.Duration) Option {
	return Setting(param.DeadlockGrace.Name, max(d, 0).String())
}

// Check turns on the checker, as mpirun --check does.
func Check() Option { return Setting(param.Check.Name, "on") }

func configure(ranks int, opts []Option) (*config, error) {
	c := &config{ranks: ranks, transports: []Transport{Local}, hosts: 1, timeout: 2 * time.Minute}
	grace := 3 * time.Second
	if progress.InBubble() {
		c.inBubble, c.timeout, grace = true, 24*time.Hour, 10*time.Minute
	}
	if os.Getenv(param.DeadlockGrace.Name) == "" {
		DeadlockAfter(grace)(c)
	}
	for _, opt := range opts {
		if opt != nil {
			opt(c)
		}
	}
	if c.faultTolerant {
		Setting(param.FaultTolerant.Name, "on")(c)
	}
	if c.inBubble {
		Setting(param.Spin.Name, "0s")(c) // The clock stands still until every goroutine sleeps.
	}
	if ranks < 1 || c.hosts < 1 || len(c.transports) == 0 {
		return nil, fmt.Errorf("need at least one rank, host and transport; have %d, %d and %d", ranks, c.hosts, len(c.transports))
	}
	for _, transport := range c.transports {
		if !slices.Contains(Transports(), transport) {
			return nil, fmt.Errorf("transport %q is not one of this system's: %q", transport, Transports())
		}
		if c.inBubble && transport != Local {
			return nil, fmt.Errorf("transport %q runs processes, which cannot share the clock of testing/synctest", transport)
		}
	}
	var err error
	c.values, err = param.Load(append(os.Environ(), c.settings...))
	return c, cmp.Or(c.err, err)
}

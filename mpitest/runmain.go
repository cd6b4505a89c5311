package mpitest

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/session"
	"github.com/muster-mpi/muster/mpi"
)

// RunMain is [mpi.Run] under mpirun -n ranks, but with the ranks as goroutines. It is for examples.
// The first error, panic or deadlock stops the job and is returned. [Over] processes and [FaultTolerant] need [Run].
func RunMain(ranks int, main func(world *mpi.Comm) error, opts ...Option) error {
	c, err := configure(ranks, opts)
	switch {
	case err != nil:
		return fmt.Errorf("mpitest: %w", err)
	case c.faultTolerant || !slices.Equal(c.transports, []Transport{Local}):
		return errors.New("mpitest: RunMain runs goroutines that cannot die: use Run for Over and FaultTolerant")
	}
	for seed, c := range c.seeds {
		err := c.runMain("RunMain", main)
		switch {
		case err == nil:
		case seed != nil:
			return fmt.Errorf("%w\n%s", err, howToRepeat(*seed))
		default:
			return err
		}
	}
	return nil
}

func (c *config) runMain(name string, main func(*mpi.Comm) error) (err error) {
	var first sync.Once
	fail := func(cause error) { first.Do(func() { err = cause }) }
	localRun{config: c, name: name, log: os.Stderr, fail: fail, rank: func(s *comm.Session, abort, _ func()) {
		if err := callMain(s, main); err != nil {
			fail(err)
			abort()
		}
	}}.run()
	return err
}

func callMain(s *comm.Session, main func(*mpi.Comm) error) error {
	if err := session.CallMain(s, func() error { return main((*mpi.Comm)(s.World())) }); err != nil {
		return err
	}
	return session.Close(s)
}

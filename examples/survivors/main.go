// Survivors computes pi in rounds, and carries on with the ranks that are left when some die.
//
//	mpirun --with-ft ulfm -n 4 ./examples/survivors -deaths 2
//
// A round counts only once the ranks have agreed that it succeeded at all of them. Otherwise they shrink the
// communicator, deal the round's work out again and repeat it.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"syscall"

	"github.com/muster-mpi/muster/mpi"
)

const rounds, stripsPerRound = 10, 100_000

func main() {
	deaths := flag.Int("deaths", 1, "how many ranks kill themselves, one in each round")
	flag.Parse()
	if err := mpi.Run(func(world *mpi.Comm) error {
		return run(world, os.Stdout, func(round int) {
			if world.Rank() < *deaths && round == world.Rank() {
				_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
			}
		})
	}); err != nil {
		log.Fatal(err)
	}
}

// run calls hazard at the start of each round.
func run(c *mpi.Comm, out io.Writer, hazard func(round int)) error {
	pi := 0.0
	for round := 0; round < rounds; {
		hazard(round)
		area, err := mpi.AllreduceValue(c, share(c, round), mpi.Sum)
		good, err := succeededEverywhere(c, err)
		if err != nil {
			return err
		}
		if good {
			pi += area
			round++
		} else if c, err = c.Shrink(); err != nil {
			return err
		}
	}
	if c.Rank() == 0 {
		fmt.Fprintf(out, "pi is %.9f, say the %d ranks that are left\n", pi, c.Size())
	}
	return nil
}

// share returns the area of this rank's strips under 4/(1+x²).
func share(c *mpi.Comm, round int) (area float64) {
	const width = 1.0 / (rounds * stripsPerRound)
	for strip := c.Rank(); strip < stripsPerRound; strip += c.Size() {
		x := (float64(round*stripsPerRound+strip) + 0.5) * width
		area += 4 / (1 + x*x) * width
	}
	return area
}

// succeededEverywhere gives all survivors the same answer, whatever the outcome was at each.
func succeededEverywhere(c *mpi.Comm, outcome error) (bool, error) {
	flag := uint32(1)
	if outcome != nil {
		if !errors.Is(outcome, mpi.ErrProcFailed) && !errors.Is(outcome, mpi.ErrRevoked) {
			return false, outcome
		}
		// Other ranks may be waiting for a message that this one will now never send.
		if err := c.Revoke(); err != nil {
			return false, err
		}
		flag = 0
	}
	flag, err := c.Agree(flag)
	if errors.Is(err, mpi.ErrProcFailed) {
		return false, nil
	}
	return flag == 1, err
}

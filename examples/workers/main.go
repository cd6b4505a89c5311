// Workers finds the primes below a limit. Package pool deals out ranges as the ranks become free, and gives the range
// of a rank that dies to another.
//
//	go run ./examples/workers -n 4 -below 1000000 -kill 2
//	mpirun --with-ft ulfm -n 4 ./examples/workers -kill 2
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"math/big"
	"os"
	"slices"
	"syscall"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/pool"
)

// A task is the numbers from From up to, but without, To.
type task struct{ From, To int }

var (
	ranks  = flag.Int("n", 4, "the number of ranks")
	below  = flag.Int("below", 1_000_000, "find the primes below this number")
	victim = flag.Int("kill", -1, "a rank that is killed in its first task")
)

func main() {
	flag.Parse()
	if err := mpi.Launch(context.Background(), *ranks, run, mpi.FaultTolerant()); err != nil {
		log.Fatal(err)
	}
}

func run(world *mpi.Comm) error {
	const taskSize = 5000
	var tasks []task
	for from := 0; from < *below; from += taskSize {
		tasks = append(tasks, task{from, min(from+taskSize, *below)})
	}
	found, err := pool.Map(context.Background(), world, tasks, func(ctx context.Context, t task) ([]int, error) {
		if world.Rank() == *victim {
			return nil, syscall.Kill(os.Getpid(), syscall.SIGKILL)
		}
		return primesIn(ctx, t)
	})
	if err != nil || world.Rank() != 0 {
		return err
	}
	primes := slices.Concat(found...)
	_, err = fmt.Printf("%d primes below %d, ending in %v\n", len(primes), *below, primes[max(len(primes)-3, 0):])
	return err
}

func primesIn(ctx context.Context, t task) (primes []int, err error) {
	for n := t.From; n < t.To && ctx.Err() == nil; n++ {
		if big.NewInt(int64(n)).ProbablyPrime(0) { // It is exact below 2⁶⁴.
			primes = append(primes, n)
		}
	}
	return primes, ctx.Err()
}

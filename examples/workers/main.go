// Workers finds the primes below a limit. Rank 0, the manager, deals out ranges as the other ranks become free.
//
//	mpirun -n 4 ./examples/workers -below 1000000
//
// An answer is a list whose length the manager cannot know, so it takes each with a matched probe. A worker always
// has two receives posted, for a task and for the order to stop, and cancels the one that is not needed.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"math/big"
	"os"
	"slices"

	"github.com/muster-mpi/muster/mpi"
)

const manager = 0

const (
	taskTag = iota
	answerTag
	stopTag
)

// A task is the numbers from From up to, but without, To.
type task struct{ From, To int }

func main() {
	below := flag.Int("below", 1_000_000, "find the primes below this number")
	flag.Parse()
	if err := mpi.Run(func(world *mpi.Comm) error { return run(world, *below, os.Stdout) }); err != nil {
		log.Fatal(err)
	}
}

func run(world *mpi.Comm, below int, out io.Writer) error {
	switch {
	case world.Size() < 2:
		return errors.New("a manager needs at least one worker: run with mpirun -n 2 or more")
	case world.Rank() != manager:
		return work(world)
	}
	primes, err := manage(world, below)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "%d primes below %d, ending in %v\n", len(primes), below, primes[max(len(primes)-3, 0):])
	return err
}

func manage(world *mpi.Comm, below int) ([]int, error) {
	const taskSize = 5000
	next, busy := 0, 0
	assign := func(worker int) error {
		if next >= below {
			return mpi.Send[byte](world, nil, worker, stopTag)
		}
		t := task{next, min(next+taskSize, below)}
		next, busy = t.To, busy+1
		return mpi.SendValue(world, t, worker, taskTag)
	}
	for worker := 1; worker < world.Size(); worker++ {
		if err := assign(worker); err != nil {
			return nil, err
		}
	}
	var primes []int
	for ; busy > 0; busy-- {
		answer, worker, err := takeAnswer(world)
		if err == nil {
			err = assign(worker)
		}
		if err != nil {
			return nil, err
		}
		primes = append(primes, answer...)
	}
	slices.Sort(primes)
	return primes, nil
}

// takeAnswer spells out what mpi.RecvAppend does. Unlike Probe, Mprobe sets the message aside, so no other
// goroutine can receive it while this one makes room.
func takeAnswer(world *mpi.Comm) (answer []int, worker int, err error) {
	message, status, err := world.Mprobe(mpi.AnySource, answerTag)
	if err != nil {
		return nil, 0, err
	}
	n, _ := mpi.Count[int](status)
	answer = make([]int, n)
	_, err = mpi.Mrecv(message, answer)
	return answer, status.Source, err
}

func work(world *mpi.Comm) error {
	stop := mpi.Irecv[byte](world, nil, manager, stopTag)
	for tasks := make([]task, 1); ; {
		next := mpi.Irecv(world, tasks, manager, taskTag)
		first, _, err := mpi.WaitAny(stop, next)
		if err != nil {
			return err
		}
		if first == 0 {
			return withdraw(next)
		}
		if err := mpi.Send(world, primesIn(tasks[0]), manager, answerTag); err != nil {
			return err
		}
	}
}

// withdraw cancels a receive. The request must still be completed, and its status says whether that came too late.
func withdraw(receive mpi.Request) error {
	if err := receive.Cancel(); err != nil {
		return err
	}
	status, err := receive.Wait()
	if err == nil && !status.Cancelled {
		return errors.New("a task came together with the order to stop")
	}
	return err
}

func primesIn(t task) (primes []int) {
	for n := t.From; n < t.To; n++ {
		if big.NewInt(int64(n)).ProbablyPrime(0) { // It is exact below 2⁶⁴.
			primes = append(primes, n)
		}
	}
	return primes
}

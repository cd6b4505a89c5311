// Command mpibench times the reference workloads through the Go API.
//
//	mpirun -n 2 mpibench [-alloc] [-cpuprofile PREFIX] [-round DURATION] -sweep [PREFIX...]
//	mpirun -n 2 mpibench [-alloc] [-cpuprofile PREFIX] NAME...
//	mpirun mpibench -selftest
//
// It prints "NAME microseconds" for each: the median of five rounds after a warm-up. The first form runs the
// workloads of bench/sweep.c, and the second those of bench/bench.c and bench/files.c. Those programs do the same
// work on any other MPI. With no argument mpibench only starts and stops.
//
// The self-test times nothing. It checks every byte of messages, puts, gets and atomics between all pairs of hosts.
package main

import (
	"flag"
	"fmt"
	"os"
	"runtime/pprof"
	"slices"
	"time"

	"github.com/muster-mpi/muster/mpi"
)

const rounds = 5

func main() {
	workloads = append(workloads, fileWorkloads()...)
	wide := flag.Bool("sweep", false, "run the sweep, or those of its workloads that start with an argument")
	round := flag.Duration("round", defaultRound, "how long a round of the sweep lasts; lengthen it for a profile")
	alloc := flag.Bool("alloc", false, "take the buffers from mpi.Alloc")
	profile := flag.String("cpuprofile", "", "write each rank's CPU profile to `PREFIX`.RANK.prof")
	check := flag.Bool("selftest", false, "check every byte that the transport delivers, between all pairs of hosts")
	flag.Usage = usage
	flag.Parse()
	err := mpi.Run(func(world *mpi.Comm) error {
		if *profile != "" {
			file, err := os.Create(fmt.Sprintf("%s.%d.prof", *profile, world.Rank()))
			if err != nil {
				return err
			}
			defer file.Close()
			if err := pprof.StartCPUProfile(file); err != nil {
				return err
			}
			defer pprof.StopCPUProfile()
		}
		if *check {
			return runSelfTest(world, os.Stdout, allParts)
		}
		if *wide {
			return runSweep(world, flag.Args(), *alloc, *round)
		}
		return runNamed(world, flag.Args(), *alloc)
	})
	if err != nil {
		fmt.Fprintln(os.Stderr, "mpibench:", err)
		os.Exit(1)
	}
}

func usage() {
	var wide []string
	for _, p := range patterns {
		wide = append(wide, p.name)
	}
	fmt.Fprintln(os.Stderr, "usage: mpirun -n 2 mpibench [flags] -sweep [PREFIX...]\nworkloads:", wide)
	fmt.Fprintln(os.Stderr, "usage: mpirun -n 2 mpibench [flags] NAME...\nworkloads:", names())
	fmt.Fprintln(os.Stderr, "usage: mpirun mpibench -selftest")
	flag.PrintDefaults()
}

func report(world *mpi.Comm, name string, microseconds float64) {
	if world.Rank() == 0 {
		fmt.Printf("%s %.4f\n", name, microseconds)
	}
}

func runNamed(world *mpi.Comm, wanted []string, shared bool) error {
	chosen, err := choose(wanted, world.Size())
	if err != nil || len(chosen) == 0 {
		return err
	}
	b, err := newBench(world, shared)
	if err != nil {
		return err
	}
	for _, w := range chosen {
		microseconds, err := b.measure(w)
		if err != nil {
			return err
		}
		report(world, w.name, microseconds)
	}
	return b.closeWindow()
}

func names() []string {
	var all []string
	for _, w := range workloads {
		all = append(all, w.name)
	}
	return all
}

func choose(wanted []string, ranks int) ([]workload, error) {
	var chosen []workload
	for _, name := range wanted {
		i := slices.Index(names(), name)
		switch {
		case i < 0:
			return nil, fmt.Errorf("there is no workload %q; there are %v", name, names())
		case ranks < 2 || ranks > workloads[i].mostRanks:
			return nil, fmt.Errorf("%s runs on 2 to %d ranks, not on %d", name, workloads[i].mostRanks, ranks)
		}
		chosen = append(chosen, workloads[i])
	}
	return chosen, nil
}

func (b *bench) measure(w workload) (microseconds float64, err error) {
	var took [1 + rounds]time.Duration
	for round := range took {
		if err := b.world.Barrier(); err != nil {
			return 0, err
		}
		start := time.Now()
		for range w.steps {
			if err := w.step(b, w.argument); err != nil {
				return 0, err
			}
		}
		took[round] = time.Since(start)
	}
	timed := took[1:]
	slices.Sort(timed)
	return timed[rounds/2].Seconds() * 1e6 / float64(w.steps*w.operations), nil
}

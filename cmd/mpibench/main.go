// Command mpibench times the reference workloads through the Go API.
//
//	mpirun -n 2 mpibench [-alloc] [-cpuprofile PREFIX] NAME...
//
// It prints "NAME microseconds" for each: the median of five rounds after a warm-up. With no name it only starts
// and stops. The workloads are those of bench/bench.c, which runs them on any other MPI.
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
	alloc := flag.Bool("alloc", false, "take the buffers from mpi.Alloc")
	profile := flag.String("cpuprofile", "", "write each rank's CPU profile to `PREFIX`.RANK.prof")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: mpirun -n 2 mpibench [flags] NAME...\nworkloads:", names())
		flag.PrintDefaults()
	}
	flag.Parse()
	err := mpi.Run(func(world *mpi.Comm) error {
		chosen, err := choose(flag.Args(), world.Size())
		if err != nil || len(chosen) == 0 {
			return err
		}
		b, err := newBench(world, *alloc)
		if err != nil {
			return err
		}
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
		for _, w := range chosen {
			microseconds, err := b.measure(w)
			if err != nil {
				return err
			}
			if world.Rank() == 0 {
				fmt.Printf("%s %.4f\n", w.name, microseconds)
			}
		}
		return b.closeWindow()
	})
	if err != nil {
		fmt.Fprintln(os.Stderr, "mpibench:", err)
		os.Exit(1)
	}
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

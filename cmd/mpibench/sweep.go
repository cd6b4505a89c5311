package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/rma"
)

const (
	kib, mib       = 1 << 10, 1 << 20
	faces          = 6
	threads        = 2
	mostSweepRanks = 64
	defaultRound   = 1500 * time.Microsecond
)

// A pattern is a row of the table in bench/sweep.c: one step, at each of several sizes. Size 1 stands for none.
type pattern struct {
	name  string
	step  func(s *sweep, bytes int) error
	sizes []int
}

var patterns = []pattern{
	{"pingpong", (*sweep).pingpong, []int{8, 128, kib, 8 * kib, 32 * kib, 256 * kib}},
	{"wildcard", (*sweep).wildcard, []int{8}},
	{"ssend", (*sweep).synchronous, []int{8}},
	{"probe", (*sweep).probed, []int{8, 32 * kib}},
	{"test", (*sweep).polled, []int{8, 32 * kib}},
	{"sendrecv", (*sweep).sendrecv, []int{8, kib, 32 * kib, mib}},
	{"halo", (*sweep).halo, []int{8, kib, 32 * kib}},
	{"persistent", (*sweep).persistent, []int{8, 32 * kib}},
	{"stream", (*sweep).stream, []int{8, kib, 32 * kib}},
	{"barrier", (*sweep).barrier, []int{1}},
	{"bcast", (*sweep).bcast, []int{8, kib, 32 * kib, mib}},
	{"reduce", (*sweep).reduce, []int{8, 32 * kib, mib}},
	{"allreduce", (*sweep).allreduce, []int{8, kib, 32 * kib, mib}},
	{"inplace", (*sweep).inPlace, []int{8, mib}},
	{"iallreduce", (*sweep).iallreduce, []int{8, 32 * kib}},
	{"scan", (*sweep).scan, []int{8}},
	{"gather", (*sweep).gather, []int{8, 32 * kib}},
	{"scatter", (*sweep).scatter, []int{8, 32 * kib}},
	{"allgather", (*sweep).allgather, []int{8, 32 * kib, mib}},
	{"alltoall", (*sweep).alltoall, []int{8, kib, mib}},
	{"vary", (*sweep).alltoallv, []int{16, 32 * kib}},
	{"redscat", (*sweep).reduceScatter, []int{8, 32 * kib}},
	{"fence", (*sweep).fence, []int{8, 32 * kib}},
	{"lock", (*sweep).locked, []int{8, 32 * kib}},
	{"split", (*sweep).split, []int{1}},
	{"datatype", (*sweep).datatype, []int{1}},
	{"idle", (*sweep).idle, []int{1}},
	{"threads", (*sweep).threads, []int{1}}, // only when named
}

// A row is a pattern at one size.
type row struct {
	name  string
	step  func(s *sweep, bytes int) error
	bytes int
}

func rowName(pattern string, bytes int) string {
	switch {
	case bytes == 1:
		return pattern
	case bytes >= mib:
		return fmt.Sprintf("%s-%dM", pattern, bytes/mib)
	case bytes >= kib:
		return fmt.Sprintf("%s-%dK", pattern, bytes/kib)
	}
	return fmt.Sprintf("%s-%dB", pattern, bytes)
}

// chooseRows returns the rows whose names start with one of the prefixes, or with no prefix all but threads.
func chooseRows(prefixes []string, ranks int) ([]row, error) {
	if ranks > mostSweepRanks || ranks%2 != 0 && !slices.Equal(prefixes, []string{"threads"}) {
		return nil, fmt.Errorf("the sweep runs on an even number of ranks up to %d, not on %d", mostSweepRanks, ranks)
	}
	var rows []row
	for _, p := range patterns {
		for _, bytes := range p.sizes {
			name := rowName(p.name, bytes)
			named := slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
			if named || len(prefixes) == 0 && name != "threads" {
				rows = append(rows, row{name, p.step, bytes})
			}
		}
	}
	for _, prefix := range prefixes {
		if !slices.ContainsFunc(rows, func(r row) bool { return strings.HasPrefix(r.name, prefix) }) {
			return nil, fmt.Errorf("no workload of the sweep starts with %q; mpibench -h lists them", prefix)
		}
	}
	return rows, nil
}

// sweep holds what the global variables of bench/sweep.c do.
type sweep struct {
	world                            *mpi.Comm
	rank, size, left, right, partner int
	a, b                             []byte
	requests                         [2 * window]mpi.Request
	lanes                            [threads]*mpi.Comm
	root, turn                       int
	counts, places                   [mostSweepRanks]int

	// win holds bytes for Put, and winOfDoubles doubles for Accumulate, where C has one untyped window.
	win          *rma.Win[byte]
	winOfDoubles *rma.Win[float64]

	halos     [2][2 * faces]*mpi.Persistent
	haloBytes int
	haloTurn  int
}

func newSweep(world *mpi.Comm, shared bool) (*sweep, error) {
	rank, size := world.Rank(), world.Size()
	s := &sweep{world: world, rank: rank, size: size, left: (rank + size - 1) % size, right: (rank + 1) % size, partner: rank ^ 1}
	var err error
	for _, buf := range []*[]byte{&s.a, &s.b} {
		if *buf, err = newBuffer(world, (size+2)*mib, shared); err != nil {
			return nil, err
		}
	}
	for t := range s.lanes {
		if s.lanes[t], err = world.Session().Self().Dup(); err != nil {
			return nil, err
		}
	}
	if s.win, err = rma.Allocate[byte](world, 32*kib); err != nil {
		return nil, err
	}
	if s.winOfDoubles, err = rma.Allocate[float64](world, 32*kib/8); err != nil {
		return nil, err
	}
	copy(s.win.Local(), s.a)
	copy(s.winOfDoubles.Local(), doubles(s.a))
	return s, nil
}

func (s *sweep) close() error { return errors.Join(s.freeHalos(), s.win.Free(), s.winOfDoubles.Free()) }

// timeSteps returns the slowest rank's seconds for one step.
func (s *sweep) timeSteps(r row, steps int) (float64, error) {
	if err := s.world.Barrier(); err != nil {
		return 0, err
	}
	start := time.Now()
	for range steps {
		if err := r.step(s, r.bytes); err != nil {
			return 0, fmt.Errorf("%s: %w", r.name, err)
		}
	}
	return mpi.AllreduceValue(s.world, time.Since(start).Seconds()/float64(steps), mpi.Max)
}

// measure returns the median of five rounds that last about as long as asked.
func (s *sweep) measure(r row, round time.Duration) (microseconds float64, err error) {
	// The first two rounds are short and set the length of the others. The third is a warm-up.
	var took [3 + rounds]float64
	steps := 4
	for i := range took {
		if i == 2 {
			steps += int(round.Seconds() / (took[1] + 1e-8))
		}
		if took[i], err = s.timeSteps(r, steps); err != nil {
			return 0, err
		}
	}
	timed := took[3:]
	slices.Sort(timed)
	return timed[rounds/2] * 1e6, nil
}

func runSweep(world *mpi.Comm, prefixes []string, shared bool, round time.Duration) error {
	rows, err := chooseRows(prefixes, world.Size())
	if err != nil {
		return err
	}
	s, err := newSweep(world, shared)
	if err != nil {
		return err
	}
	for _, r := range rows {
		microseconds, err := s.measure(r, round)
		if err != nil {
			return err
		}
		report(world, r.name, microseconds)
	}
	return s.close()
}

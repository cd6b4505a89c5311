package mpitest

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/session"
	"github.com/muster-mpi/muster/mpi"
)

// Benchmark runs main on each of the ranks, as a sub-benchmark for each transport of [Over]. Every rank uses loop as it
// would b.Loop:
//
//	mpitest.Benchmark(b, 4, func(world *mpi.Comm, loop func() bool) error {
//		for loop() {
//			if err := world.Barrier(); err != nil {
//				return err
//			}
//		}
//		return nil
//	}, mpitest.Over(mpitest.SharedMemory))
//
// The time runs from when all ranks have entered the loop until all have left it. Allocations are those of rank 0's process.
// A new job is started for each number of iterations that package testing tries.
func Benchmark(b *testing.B, ranks int, main func(world *mpi.Comm, loop func() bool) error, opts ...Option) {
	b.Helper()
	c, err := configure(ranks, opts)
	switch {
	case err != nil:
		b.Fatalf("mpitest: %v", err)
	case c.faultTolerant || c.runs > 0 || c.seed != nil:
		b.Fatal("mpitest: FaultTolerant, Explore and Seed are not for benchmarks")
	}
	for _, transport := range c.transports {
		call := nameCall(b)
		switch param.TestRank.In(c.values) {
		case call.name:
			c.beBenchmarkRank(b, timed(main, param.TestIterations.In(c.values), report))
		case "":
			b.Run(string(transport), func(b *testing.B) {
				if err := c.benchmark(b, transport, call, main); err != nil {
					b.Fatal(err)
				}
			})
		}
	}
}

func (c *config) benchmark(b *testing.B, transport Transport, call call, main func(*mpi.Comm, func() bool) error) error {
	// The timer only tells package testing how many iterations to ask for. The figures are rank 0's.
	hear := func(e event, total int64) {
		if e == started {
			b.ResetTimer()
			return
		}
		b.StopTimer()
		b.ReportMetric(float64(total)/float64(b.N), string(e))
	}
	if transport == Local {
		return c.runMain(b.Name(), timed(main, b.N, hear))
	}
	run := *c
	run.settings = append(slices.Clip(c.settings), param.TestIterations.Name+"="+strconv.Itoa(b.N))
	return run.runProcesses(b, transport, call, hear)
}

func (c *config) beBenchmarkRank(b *testing.B, main func(*mpi.Comm) error) {
	p := c.join()
	if err := callMain(session.OpenWorld(p.Rank), main); err != nil {
		fmt.Println(err)
		p.Abort(1)
	}
	report(done, int64(p.Table.Self.Rank))
	b.SkipNow()
}

// timed gives main a loop of n iterations, of which rank 0 tells.
func timed(main func(*mpi.Comm, func() bool) error, n int, tell func(event, int64)) func(*mpi.Comm) error {
	return func(world *mpi.Comm) error {
		own, err := world.Dup() // The barriers must not come between main's collectives.
		if err != nil {
			return err
		}
		l := &loop{comm: own, n: n, tell: tell}
		if err := errors.Join(main(world, l.next), l.err); err != nil {
			return err
		}
		if l.calls <= n {
			return errors.New("mpitest: the benchmark has returned before loop reported false")
		}
		return nil
	}
}

type loop struct {
	comm     *mpi.Comm
	n, calls int
	tell     func(event, int64)
	err      error

	start         time.Time
	before, after runtime.MemStats
}

func (l *loop) next() bool {
	l.calls++
	switch l.calls {
	case 1:
		l.err = l.begin()
	case l.n + 1:
		l.err = l.end()
	}
	return l.calls <= l.n && l.err == nil
}

func (l *loop) begin() error {
	if err := l.comm.Barrier(); err != nil {
		return err
	}
	if l.comm.Rank() == 0 {
		l.tell(started, 0)
		runtime.ReadMemStats(&l.before)
	}
	err := l.comm.Barrier()
	l.start = time.Now()
	return err
}

func (l *loop) end() error {
	if err := l.comm.Barrier(); err != nil || l.comm.Rank() != 0 {
		return err
	}
	elapsed := time.Since(l.start)
	runtime.ReadMemStats(&l.after)
	l.tell(nanoseconds, int64(elapsed))
	l.tell(allocations, int64(l.after.Mallocs-l.before.Mallocs))
	l.tell(bytes, int64(l.after.TotalAlloc-l.before.TotalAlloc))
	return nil
}

package mpitest_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

var everyTransport = mpitest.Over(mpitest.Transports()...)

// runSelf runs the tests of this binary that do nothing otherwise.
func runSelf(t *testing.T, args ...string) (string, error) {
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	output, err := exec.CommandContext(ctx, os.Args[0], append([]string{"-inner"}, args...)...).CombinedOutput()
	return string(output), err
}

var (
	inner = flag.Bool("inner", false, "run the tests that other tests look at")
	words []string
)

func init() {
	flag.Func("word", "may be repeated", func(word string) error { words = append(words, word); return nil })
}

func needInner(tb testing.TB) {
	if !*inner {
		tb.Skip("run by another test")
	}
}

func wantLines(t *testing.T, output string, count int, pattern string) {
	t.Helper()
	if got := len(regexp.MustCompile("(?m)"+pattern).FindAllString(output, -1)); got != count {
		t.Errorf("%d lines match %s, want %d:\n%s", got, pattern, count, output)
	}
}

func TestInnerFlags(t *testing.T) {
	needInner(t)
	mpitest.Run(t, 2, func(t *testing.T, _ *mpi.Comm) { t.Logf("%q %q %v", words, flag.Args(), testing.Short()) }, mpitest.Over(mpitest.TCP))
}

func TestProcessesGetTheFlagsButDoNotRepeatOrProfile(t *testing.T) {
	profile := filepath.Join(t.TempDir(), "memory")
	output, err := runSelf(t, "-test.run", "InnerFlags", "-word", "a b", "-test.v", "-test.count=2", "-test.short", "-word=c",
		"-test.memprofile", profile, "-test.shuffle=on", "-test.cpu=2", "-test.timeout=1m", "--", "-rest")
	if wantLines(t, output, 4, `\["a b" "c"\] \["-rest"\] true$`); err != nil {
		t.Error(err)
	}
}

func TestInnerSkips(t *testing.T) {
	needInner(t)
	for name, first := range map[string]int{"all": 0, "one": 1} {
		t.Run(name, func(t *testing.T) {
			mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
				if world.Rank() >= first {
					t.Skip("no such device")
				}
			}, mpitest.Over(mpitest.Local, mpitest.TCP))
		})
	}
}

func TestSkipShowsAsASkip(t *testing.T) {
	output, _ := runSelf(t, "-test.run=InnerSkips", "-test.v")
	wantLines(t, output, 2, `SKIP: TestInnerSkips/all/\w+ `)
	wantLines(t, output, 2, `PASS: TestInnerSkips/one/\w+ `)
	wantLines(t, output, 2, `SKIP: TestInnerSkips/one/\w+/rank`)
	wantLines(t, output, 6, `no such device`)
}

func TestCoverageCountsWhatOnlyProcessesRun(t *testing.T) {
	if testing.Short() {
		t.Skip("builds a test binary")
	}
	output, err := exec.CommandContext(t.Context(), "go", "test", "-count=1", "-cover", "-v", "./testdata/covered").CombinedOutput()
	if wantLines(t, string(output), 1, `^\s*coverage: `); err != nil || !strings.Contains(string(output), "coverage: 100.0%") {
		t.Errorf("%v:\n%s", err, output)
	}
}

func TestTempDirIsSharedAndOutlastsRankZero(t *testing.T) {
	var path string
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		own, other := mpitest.TempDir(t, world), mpitest.TempDir(t, world)
		if err := errors.Join(os.WriteFile(filepath.Join(own, strconv.Itoa(world.Rank())), nil, 0o666), world.Barrier()); err != nil {
			t.Fatal(err)
		}
		if world.Rank() == 2 {
			path = own
			time.Sleep(20 * time.Millisecond)
			if files, err := os.ReadDir(own); len(files) != 3 || own == other {
				t.Errorf("%s has %d files, %v; the other folder is %s", own, len(files), err, other)
			}
		}
	}, everyTransport)
	if _, err := os.Stat(path); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("after the job: %v", err)
	}
}

func TestInnerRace(t *testing.T) {
	needInner(t)
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		if world.Rank() != 0 {
			time.Sleep(time.Duration(world.Rank()-1) * 20 * time.Millisecond)
			_ = mpi.SendValue(world, world.Rank(), 0, 0)
			return
		}
		for want := 1; want <= 2; want++ {
			if got, _, _ := mpi.RecvValue[int](world, mpi.AnySource, 0); got != want {
				t.Fatalf("rank %d came first", got)
			}
		}
	}, everyTransport, mpitest.Explore(50))
}

func TestExploreFailsAtTheSameSeedOverEveryTransport(t *testing.T) {
	output, _ := runSelf(t, "-test.run=InnerRace")
	advice := regexp.MustCompile(`MUSTER_EXPLORE_SEED=(\d+)`).FindAllStringSubmatch(output, -1)
	wantLines(t, output, len(mpitest.Transports()), `rank 2 came first`)
	if len(advice) != len(mpitest.Transports()) || len(slices.CompactFunc(advice, slices.Equal)) != 1 {
		t.Fatalf("want one seed in:\n%s", output)
	}
	t.Setenv("MUSTER_EXPLORE_SEED", advice[0][1])
	output, _ = runSelf(t, "-test.run=InnerRace/local", "-test.v")
	wantLines(t, output, 1, `(PASS|FAIL): \S+/seed=\d+ `)
	wantLines(t, output, 1, `rank 2 came first`)
}

var garbage []byte

func BenchmarkInner(b *testing.B) {
	needInner(b)
	for _, name := range []string{"sleeps", "leaves"} {
		b.Run(name, func(b *testing.B) {
			mpitest.Benchmark(b, 2, func(world *mpi.Comm, loop func() bool) error {
				iterations := 0
				for loop() && name == "sleeps" {
					if iterations++; world.Rank() == 0 {
						garbage = make([]byte, 1<<20)
					}
					time.Sleep(time.Duration(world.Rank()) * 2 * time.Millisecond)
				}
				if iterations == 5 {
					fmt.Println("five iterations")
				}
				return nil
			}, mpitest.Over(mpitest.Local, mpitest.TCP))
		})
	}
}

func TestBenchmarkRunsEveryRankAndWaitsForTheSlowest(t *testing.T) {
	output, _ := runSelf(t, "-test.run=^$", "-test.bench=Inner", "-test.benchtime=5x", "-test.benchmem")
	wantLines(t, output, 4, `five iterations$`)
	wantLines(t, output, 2, `\s5\s+([2-9]\d{6}|\d{8,}) ns/op\s+1\d{6} B/op`)
	wantLines(t, output, 2, `FAIL: BenchmarkInner/leaves/`)
	wantLines(t, output, 1, `goos:`)
	if !strings.Contains(output, "returned before loop reported false") {
		t.Errorf("no cause in:\n%s", output)
	}
}

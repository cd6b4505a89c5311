package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/muster-mpi/muster/mpi"
)

// A copy of the test binary that finds this variable is a rank of heat. It holds a seed, how many attempts are to be
// killed, and the folder.
const orders = "HEAT_TEST_ORDERS"

func TestMain(m *testing.M) {
	var seed, kills uint64
	c := config{size: 48, tolerance: 1e-7, mostSteps: 1000, interval: 1, picture: os.DevNull}
	if _, err := fmt.Sscanf(os.Getenv(orders), "%d %d %q", &seed, &kills, &c.folder); err != nil {
		m.Run()
		return
	}
	attempt, _ := strconv.ParseUint(os.Getenv("MUSTER_RESTART"), 10, 64)
	err := mpi.Run(func(world *mpi.Comm) error {
		random := rand.New(rand.NewPCG(seed, attempt))
		if victim := random.IntN(world.Size()); attempt < kills && world.Rank() == victim {
			finished := make(chan struct{})
			go dieLater(c.folder, random, finished)
			// However slow that goroutine is, this attempt must not succeed.
			defer time.Sleep(time.Minute)
			defer close(finished)
		}
		return run(world, c, os.Stdout)
	})
	if err != nil {
		log.Fatal(err)
	}
}

// dieLater kills the process at a random moment after up to three more checkpoints. With one for each step, that is
// nearly always within Save or Restore.
func dieLater(folder string, random *rand.Rand, finished <-chan struct{}) {
	latest := func() string {
		names, _ := filepath.Glob(filepath.Join(folder, "*.ckpt"))
		return slices.Max(append(names, ""))
	}
	for left, seen := random.IntN(4), latest(); left > 0; {
		select {
		case <-finished:
			left = 0
		case <-time.After(time.Millisecond):
			if now := latest(); now != seen {
				left, seen = left-1, now
			}
		}
	}
	time.Sleep(time.Duration(random.IntN(4000)) * time.Microsecond)
	_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
}

// HEAT_TRIALS repeats the test with further seeds.
func TestKilledAndRestartedJobGivesTheBitsOfAnUndisturbedOne(t *testing.T) {
	mpirun := filepath.Join(t.TempDir(), "mpirun")
	if output, err := exec.CommandContext(t.Context(), "go", "build", "-o", mpirun, "../../cmd/mpirun").CombinedOutput(); err != nil {
		t.Fatalf("%v:\n%s", err, output)
	}
	const restarts = 4
	job := func(ranks, seed, kills int, folder string) []byte {
		ctx, stop := context.WithTimeout(t.Context(), 2*time.Minute)
		defer stop()
		command := exec.CommandContext(ctx, mpirun, "-n", strconv.Itoa(ranks), "--restarts", strconv.Itoa(restarts), os.Args[0])
		command.Env = append(os.Environ(), fmt.Sprintf("%s=%d %d %q", orders, seed, kills, folder))
		output, err := command.CombinedOutput()
		_, failed := errors.AsType[*exec.ExitError](err)
		if killed := bytes.Count(output, []byte("ended by signal 9")); killed != kills || failed != (kills > restarts) {
			t.Fatalf("%d attempts of %d were killed, and the job gave %v:\n%s", killed, kills, err, output)
		}
		return output
	}
	result := func(output []byte) string {
		found := regexp.MustCompile(`(converged after \d+ steps\nchecksum \w+)\n.*\n$`).FindSubmatch(output)
		if found == nil {
			t.Fatalf("no result in:\n%s", output)
		}
		return string(found[1])
	}
	want := result(job(2, 0, 0, ""))

	trials, _ := strconv.Atoi(os.Getenv("HEAT_TRIALS"))
	for trial := range max(trials, 1) {
		folder := t.TempDir()
		output := slices.Concat(job(4, 3*trial, restarts+1, folder), job(6, 3*trial+1, restarts+1, folder), job(3, 3*trial+2, restarts, folder))
		if got := result(output); got != want {
			t.Fatalf("trial %d gave %q, want %q:\n%s", trial, got, want, output)
		}
		// Starting afresh would give the same bits too.
		var steps []int
		for line := range strings.Lines(string(output)) {
			var step int
			if _, err := fmt.Sscanf(line, "restored step %d", &step); err == nil {
				steps = append(steps, step)
			}
		}
		if len(steps) == 0 || !slices.IsSorted(steps) || bytes.Contains(output, []byte(".ckpt")) {
			t.Fatalf("trial %d lost or refused a checkpoint:\n%s", trial, output)
		}
		t.Logf("trial %d restored the steps %v", trial, steps)
	}
}

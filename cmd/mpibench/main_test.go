package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

// The comparison with other MPIs is only fair while the two programs do the same work.
func TestWorkloadsAreThoseOfTheCProgram(t *testing.T) {
	source, err := os.ReadFile("../../bench/bench.c")
	if err != nil {
		t.Fatal(err)
	}
	table := strings.NewReplacer("WINDOW", fmt.Sprint(window), "1 << 10", "1024", "64 << 10", "65536",
		"1 << 20", "1048576", "4 << 20", "4194304", "16 << 20", "16777216").Replace(string(source))
	for _, w := range workloads {
		_, row, _ := strings.Cut(table, fmt.Sprintf("{%q, ", w.name))
		row, _, _ = strings.Cut(row, "}")
		if want := fmt.Sprintf(", %d, %d, %d", w.argument, w.steps, w.operations); !strings.HasSuffix(row, want) {
			t.Errorf("%s: bench.c has %q, and the Go table %q", w.name, row, want)
		}
	}
}

func TestEveryWorkloadRuns(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		b, err := newBench(world, false)
		if err != nil {
			t.Fatal(err)
		}
		for _, w := range workloads {
			w.steps = 1
			if microseconds, err := b.measure(w); err != nil || microseconds <= 0 {
				t.Fatalf("%s: %v µs, error %v", w.name, microseconds, err)
			}
		}
		if err := b.closeWindow(); err != nil {
			t.Fatal(err)
		}
	})
}

func TestUnknownWorkloadOrWrongRankCountIsRefused(t *testing.T) {
	for name, want := range map[string]string{"pingpong-8b": "no workload", "stream-8B": "not on 3"} {
		if _, err := choose([]string{name}, 3); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got error %v", name, err)
		}
	}
}

package main

import (
	"testing"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

func TestEveryFileWorkloadRuns(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		b := &bench{world: world, rank: world.Rank()}
		for _, w := range fileWorkloads() {
			w.argument = max(w.argument>>10, 64)
			if microseconds, err := b.measure(w); err != nil || microseconds <= 0 {
				t.Fatalf("%s: %v µs, error %v", w.name, microseconds, err)
			}
		}
	})
}

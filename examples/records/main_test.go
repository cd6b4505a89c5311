package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

func TestRanksTogetherReadWhatOneWould(t *testing.T) {
	const count = 1_000_003
	sum, warmest := 0, int32(0)
	for i := range count {
		sum, warmest = sum+int(madeUp(i).Tenths), max(warmest, madeUp(i).Tenths)
	}
	want := fmt.Sprintf("%d readings, mean %.4f, warmest %.1f\n", count, float64(sum)/count/10, float64(warmest)/10)
	mpitest.Run(t, 4, func(t *testing.T, world *mpi.Comm) {
		var name [1024]byte
		copy(name[:], filepath.Join(t.TempDir(), "readings.dat"))
		if err := mpi.Bcast(world, name[:], 0); err != nil {
			t.Fatal(err)
		}
		path := strings.TrimRight(string(name[:]), "\x00")
		if err := generate(world, path, count); err != nil {
			t.Fatal(err)
		}
		var out strings.Builder
		if err := summarize(world, path, &out); err != nil {
			t.Fatal(err)
		}
		if world.Rank() == 0 && out.String() != want {
			t.Errorf("got %q, want %q", &out, want)
		}
	}, mpitest.Over(mpitest.Transports()...))
}

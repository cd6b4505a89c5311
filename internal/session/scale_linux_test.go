package session_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/launch"
	"github.com/muster-mpi/muster/internal/testenv"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

func TestJobOf256RanksStartsReducesAndEnds(t *testing.T) {
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("256 processes with the race detector need too much memory")
	}
	onHosts(t, 256, 4, func(t *testing.T, world *mpi.Comm) {
		if sum, err := mpi.AllreduceValue(world, world.Rank(), mpi.Sum); err != nil || sum != 255*256/2 {
			t.Errorf("got %d, %v", sum, err)
		}
		if _, connected := testenv.NetworkSockets(); len(connected) > 64 {
			t.Errorf("the rank has %d connections", len(connected))
		}
	}, mpitest.DeadlockAfter(time.Minute))
}

// BenchmarkStartUp runs a job that starts, reduces and ends.
func BenchmarkStartUp(b *testing.B) {
	program := filepath.Join(b.TempDir(), "reduce")
	if output, err := exec.Command("go", "build", "-o", program, "./testdata/reduce").CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, output)
	}
	for _, transport := range []string{"shm", "tcp"} {
		for _, ranks := range []int{16, 64, 256} {
			b.Run(fmt.Sprintf("%s/%d", transport, ranks), func(b *testing.B) {
				var output strings.Builder
				app := launch.App{Argv: []string{program}, Count: ranks, Env: []string{"MUSTER_TRANSPORT=" + transport}}
				for b.Loop() {
					output.Reset()
					job := launch.Job{Apps: []launch.App{app}, Timeout: time.Minute, Stdout: &output, Stderr: &output}
					if err := launch.Run(b.Context(), job); err != nil {
						b.Fatalf("%v: %s", err, &output)
					}
				}
				memory, err := strconv.ParseFloat(strings.TrimSpace(output.String()), 64)
				if err != nil {
					b.Fatal(err)
				}
				b.ReportMetric(b.Elapsed().Seconds()*1000/float64(b.N*ranks), "ms/rank")
				b.ReportMetric(memory, "KiB/rank")
			})
		}
	}
}

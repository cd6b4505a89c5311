package clustertest

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"testing"
)

// wantPMIx checks a launcher that puts two ranks on a and two on b. It returns what the ring says of the launcher.
func (c *cluster) wantPMIx(launch string, isEnded func(want, status int, output string) bool) (said string) {
	c.Helper()
	wantEnd := func(command string, want int) {
		job := c.head.command(command)
		if output, _ := job.CombinedOutput(); !isEnded(want, job.ProcessState.ExitCode(), string(output)) {
			c.Errorf("%s: %v\n%s", command, job.ProcessState, output)
		}
		c.await("the end of the ranks", func() bool {
			return !strings.Contains(fmt.Sprint(c.a.leftovers(), c.b.leftovers()), "ring-")
		})
	}
	for _, program := range programs {
		program = launch + installed(program)
		wantRing(c.T, c.head.sh(program), "a", "a", "b", "b")
		wantEnd(program+" abort", 42)
		wantEnd(program+" kill", 137)
	}
	ring := launch + installed("ring-go")
	wantEnd(ring+" restart-and-abort", 42)
	if got := c.head.sh(ring + " put"); got != strings.Repeat("intact: true\n", 4) {
		c.Errorf("a long value: got %s", got)
	}
	wantRing(c.T, c.head.sh(ring+" restart"), "a", "a", "b", "b")
	for _, first := range []string{"world", "plain"} {
		wantRing(c.T, c.head.sh(launch+installed("late")+" "+first), "a", "a", "b", "b")
	}
	return c.head.sh(ring + " launcher")
}

func wantLines(t *testing.T, output string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(output, part) {
			t.Errorf("%q is missing from\n%s", part, output)
		}
	}
}

func TestRanksStartUnchangedUnderSlurmsPMIx(t *testing.T) {
	c := newSlurmCluster(t)
	const srun = "srun --mpi=pmix --nodes=2 --ntasks-per-node=2 "
	// The status is that of whichever task srun hears of last, while Slurm kills the step.
	isEnded := func(_, status int, output string) bool { return status > 0 && strings.Contains(output, "CANCELLED") }
	wantLines(t, c.wantPMIx(srun, isEnded), "rank 3: app 0, universe", "the launcher keeps no names: set MUSTER_NAME_DIR")
	c.head.wantFailure(srun+hang, hangReport)
	c.head.wantFailure(srun+"env PMIX_SECURITY_MODE=munge ring-c", "PMIX_MCA_psec=native")
	wantRing(t, c.head.sh("srun --mpi=pmix --nodelist=b --ntasks=1 ring-go"), "b")
}

func TestRanksStartUnchangedUnderOpenMPI(t *testing.T) {
	const options = " --allow-run-as-root --bind-to none -H a:2,b:2 "
	five := cmp.Or(os.Getenv("OPENMPI5_PREFIX"), "/var/cache/muster-ci/h5py-openmpi")
	for version, command := range map[string]string{"4": "mpirun.openmpi", "5": five + "/bin/mpirun"} {
		t.Run(version, func(t *testing.T) {
			c := newSSHCluster(t, command)
			mpirun := command + options
			if version == "5" {
				mpirun += "--prefix " + five + " "
			}
			isEnded := func(want, status int, _ string) bool { return status == want }
			wantLines(t, c.wantPMIx(mpirun, isEnded), "rank 3: app 0, universe ", "publish: <nil>", "it is already published",
				"lookup: port <nil>", "unpublish: <nil>", "it is not published")
			ring := installed("ring-go")
			wantLines(t, c.head.sh(mpirun+"-n 1 "+ring+" launcher : -n 1 -H b:2 "+ring+" launcher"), "rank 0: app 0", "rank 1: app 1")
		})
	}
}

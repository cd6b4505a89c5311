package clustertest

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

// wantPMIx checks a launcher that puts two ranks on a and two on b. It returns what the ring says of the launcher.
func (c *cluster) wantPMIx(launch string, abortCodes ...int) (said string) {
	c.Helper()
	for _, program := range programs {
		program = launch + installed(program)
		wantRing(c.T, c.head.sh(program), "a", "a", "b", "b")
		for how, want := range map[string][]int{"abort": abortCodes, "kill": {137}} {
			job := c.head.command(program + " " + how)
			if output, _ := job.CombinedOutput(); !slices.Contains(want, job.ProcessState.ExitCode()) {
				c.Errorf("%s %s: %v, want an exit status in %v\n%s", program, how, job.ProcessState, want, output)
			}
			c.await("the end of the ranks", func() bool {
				return !strings.Contains(fmt.Sprint(c.a.leftovers(), c.b.leftovers()), "ring-")
			})
		}
	}
	ring := launch + installed("ring-go")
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
	// Slurm kills the step on an abort, and that races with the rank's own exit.
	wantLines(t, c.wantPMIx(srun, 42, 137), "rank 3: app 0, universe", "the launcher keeps no names: set MUSTER_NAME_DIR")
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
			wantLines(t, c.wantPMIx(mpirun, 42), "rank 3: app 0, universe ", "publish: <nil>", "it is already published",
				"lookup: port <nil>", "unpublish: <nil>", "it is not published")
			ring := installed("ring-go")
			wantLines(t, c.head.sh(mpirun+"-n 1 "+ring+" launcher : -n 1 -H b:2 "+ring+" launcher"), "rank 0: app 0", "rank 1: app 1")
		})
	}
}

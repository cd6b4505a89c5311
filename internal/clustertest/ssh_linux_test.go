package clustertest

import (
	"bufio"
	"fmt"
	"strings"
	"testing"
)

func newSSHCluster(t *testing.T, commands ...string) *cluster {
	c := newCluster(t, commands...)
	c.a.startSSHD()
	c.b.startSSHD()
	return c
}

func TestMpirunRunsGoAndCOnSSHHosts(t *testing.T) {
	c := newSSHCluster(t)
	c.write("hostfile", "head\r\na slots=2\r\nb:2")
	for _, program := range programs {
		wantRing(t, c.head.sh("mpirun -f hostfile "+program), "head", "a", "a", "b", "b")
	}
	wantRing(t, c.head.sh("mpirun --map-by node -H a,b -n 2 ring-go : -n 2 ring-c"), "a", "b", "a", "b")
	got := c.head.sh(`V='$a "b"' mpirun -H a -x "W=it's" sh -c 'printf "<%s>" "$V" "$W" "$@"' - 'x  $y' '' '\'`)
	if want := `<$a "b"><it's><x  $y><><\>`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	c.awaitNothingLeftOn(c.head, c.a, c.b)
}

func TestHostsWithNothingInstalledRunAGoProgramAndKeepNothing(t *testing.T) {
	c := newSSHCluster(t)
	c.a.wantFailure("ls $HEAD/mpirun", "No such file")
	wantRing(t, c.head.sh("cd $HEAD; ./mpirun -H a:2,b ./ring-go"), "a", "a", "b")
	c.awaitNothingLeftOn(c.head, c.a, c.b)
}

func TestSelfTestPassesBetweenHosts(t *testing.T) {
	wantLines(t, newSSHCluster(t).head.sh("mpirun -H a:2,b mpibench -selftest"), "self-test passed: ranks: 3, hosts: 2")
}

func TestUnusedRDMADevicesAreMentionedOnce(t *testing.T) {
	c := newSSHCluster(t)
	for _, m := range []*machine{c.head, c.a, c.b} {
		m.sh("mount -t tmpfs devices /sys/class")
	}
	const plugIn = "mkdir -p /sys/class/infiniband/mlx5_0/ports/1; echo 4: ACTIVE >/sys/class/infiniband/mlx5_0/ports/1/state"
	c.a.sh(plugIn)
	c.b.sh(plugIn)
	for flags, want := range map[string]int{"-H a:2,b:2": 1, "-H a:2,head": 0, "-H a:2": 0, "-H a,b -x MUSTER_TRANSPORT=auto": 0} {
		said := c.head.sh("mpirun " + flags + " ring-go 2>&1")
		if got := strings.Count(said, `RDMA device ("mlx5_0"): add -x MUSTER_TRANSPORT=ofi`); got != want {
			t.Errorf("%s: got\n%s", flags, said)
		}
	}
}

func TestUnreachableHostsAreNamed(t *testing.T) {
	c := newCluster(t)
	c.a.startSSHD()
	c.head.wantFailure("mpirun -H a,b ring-go", "cannot reach host b: ssh: connect to host b port 2222: Connection refused")
	c.head.wantFailure("mpirun -H a,misspelt ring-go", "cannot reach host misspelt: ssh: Could not resolve")
	c.head.wantFailure("MUSTER_SSH_TIMEOUT=1s mpirun -H gone ring-go", "cannot reach host gone: ")
	c.head.wantFailure("mpirun -H nobody@a ring-go", "Permission denied")
	c.awaitNothingLeftOn(c.head, c.a)
}

func TestManyHostsAreReachedThroughOneGateway(t *testing.T) {
	c := newSSHCluster(t)
	const count = 30 // three times what sshd lets log in at once
	var hosts []string
	for i := range count {
		hosts = append(hosts, fmt.Sprint("n", i))
	}
	c.head.sh(`printf 'Host n*\nHostName b\nProxyJump a\n' >>/root/.ssh/config`)
	if got := c.head.sh("mpirun -H " + strings.Join(hosts, ",") + " uname -n"); got != strings.Repeat("b\n", count) {
		t.Errorf("got %s", got)
	}
}

func TestKubeflowsLauncherWaitsForItsWorkers(t *testing.T) {
	c := newCluster(t)
	c.a.startSSHD()
	c.write("hostfile", "a.job.ns.svc slots=2\nb.job.ns.svc slots=2\n")
	c.write("known", "127.0.0.1 localhost\n10.77.0.1 head\n10.77.0.2 a.job.ns.svc\n")
	c.head.sh("mount --bind known /etc/hosts")
	launcher := c.head.command(`K_MPI_JOB_ROLE=launcher OMPI_MCA_orte_default_hostfile=hostfile \
		OMPI_MCA_plm_rsh_args='-o ConnectionAttempts=10' mpirun -n 4 ring-go`)
	var output strings.Builder
	launcher.Stdout, launcher.Stderr = &output, &output
	if err := launcher.Start(); err != nil {
		t.Fatal(err)
	}
	c.await("the helper on a", func() bool { return len(c.a.leftovers()) > 0 })
	c.b.startSSHD()
	c.write("known", hostsTable)
	if err := launcher.Wait(); err != nil {
		t.Error(err)
	}
	wantRing(t, output.String(), "a", "a", "b", "b")
}

// breakJob injects a fault into a job of copied programs once it is talking, and returns what mpirun wrote to standard error.
func (c *cluster) breakJob(fault func()) string {
	mpirun := c.head.command("cd $HEAD; MUSTER_HOST_TIMEOUT=4s ./mpirun -H a:2,b:2 ./ring-go spin")
	var stderr strings.Builder
	mpirun.Stderr = &stderr
	output, _ := mpirun.StdoutPipe()
	if err := mpirun.Start(); err != nil {
		c.Fatal(err)
	}
	for lines, ready := bufio.NewScanner(output), 0; ready < 4; ready++ {
		if !lines.Scan() {
			c.Fatalf("the job did not start: %v\n%s", mpirun.Wait(), &stderr)
		}
	}
	if ports := c.head.listeners(); ports != "" {
		c.Errorf("mpirun has opened ports:\n%s", ports)
	}
	fault()
	_ = mpirun.Wait()
	if mpirun.ProcessState.ExitCode() <= 0 {
		c.Errorf("mpirun ended with %v", mpirun.ProcessState)
	}
	return stderr.String()
}

func TestCutLinkEndsTheJobOnBothSidesAndNamesTheHost(t *testing.T) {
	c := newSSHCluster(t)
	said := c.breakJob(func() { c.head.sh("ip link set to-b nomaster") })
	if !strings.Contains(said, "lost host b: no sign of life within 4s") {
		t.Errorf("mpirun said: %s", said)
	}
	c.awaitNothingLeftOn(c.head, c.a, c.b)
}

func TestKilledHostEndsTheJobAndIsNamed(t *testing.T) {
	c := newSSHCluster(t)
	if said := c.breakJob(c.b.kill); !strings.Contains(said, "lost host b: ") {
		t.Errorf("mpirun said: %s", said)
	}
	c.awaitNothingLeftOn(c.head, c.a)
}

func TestRanksStartUnchangedUnderHydra(t *testing.T) {
	c := newSSHCluster(t, "mpiexec.hydra")
	const hydra = "mpiexec.hydra -hosts a:2,b:2 "
	for _, program := range programs {
		wantRing(t, c.head.sh(hydra+installed(program)), "a", "a", "b", "b")
	}
	c.head.wantFailure(hydra+"-pmi-port "+installed("ring-go"), "leave out -pmi-port")
}

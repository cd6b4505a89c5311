package clustertest

import (
	"flag"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
)

var large = flag.Bool("large", false, "also run a job of 1,024 ranks on 64 hosts")

func TestLaterSessionsReachNewPeersAfterTheLauncherHasHungUp(t *testing.T) {
	need(t, "mpiexec.hydra")
	c := newSlurmCluster(t)
	for _, launcher := range []string{"srun --mpi=pmi2 --nodes=2 --ntasks-per-node=3", "mpiexec.hydra -hosts a:3,b:3", "mpirun -H a:3,b:3"} {
		for _, first := range []string{"world", "plain"} {
			wantRing(t, c.head.sh(launcher+" "+installed("late")+" "+first), "a", "a", "a", "b", "b", "b")
		}
	}
}

func TestSpawnedRanksShareHostsWithTheirParents(t *testing.T) {
	c := newSSHCluster(t)
	got := slices.Sorted(strings.Lines(c.head.sh("mpirun -H a:4,b:4 --map-by node -n 3 " + installed("late") + " spawn b a b")))
	if want := strings.Repeat("a [0 2 4]\n", 3) + strings.Repeat("b [1 3 5]\n", 3); strings.Join(got, "") != want {
		t.Errorf("got %q", got)
	}
}

// route connects a machine to the head, which forwards between them all. The kernel's neighbour table is one for all
// namespaces, and has no room for each host to learn of every other. So each knows only the head, by a static entry.
func (c *cluster) route(m *machine, n int) (address string) {
	const near, far = "02:00:00:00:00:01", "02:00:00:00:00:02"
	cable := exec.Command("nsenter", "--net", "--target", c.head.id(), "ip", "link", "add",
		"name", "to-"+m.name, "address", near, "type", "veth", "peer", "name", "eth0", "address", far, "netns", m.id())
	if output, err := cable.CombinedOutput(); err != nil {
		c.Fatalf("%v: %s", err, output)
	}
	const configure = `ip link set %[1]s addrgenmode none; ip link set %[1]s up; ip address add %[2]s/24 dev %[1]s
		ip neighbour add %[3]s lladdr %[4]s dev %[1]s nud permanent`
	gateway, address := fmt.Sprintf("10.78.%d.1", n), fmt.Sprintf("10.78.%d.2", n)
	c.head.sh(fmt.Sprintf(configure, "to-"+m.name, gateway, address, far))
	m.sh(fmt.Sprintf(configure, "eth0", address, gateway, near) + "; ip route add default via " + gateway)
	return address
}

func TestJobOf1024RanksOn64HostsStartsReducesAndEnds(t *testing.T) {
	if !*large {
		t.Skip("takes minutes and several GiB: run it with -large")
	}
	const hosts, perHost = 64, 16
	c := newCluster(t)
	c.head.sh("echo 1 >/proc/sys/net/ipv4/ip_forward") // of the head's namespace alone
	var workers []*machine
	var hostfile, hostOf []string
	for n := range hosts {
		m := c.boot(fmt.Sprint("n", n))
		workers, hostfile = append(workers, m), append(hostfile, fmt.Sprint(c.route(m, n), ":", perHost))
		hostOf = append(hostOf, slices.Repeat([]string{m.name}, perHost)...)
		m.startSSHD()
	}
	c.write("hostfile", strings.Join(hostfile, "\n"))
	start := time.Now()
	output, err := c.head.commandWithin(10*time.Minute, "mpirun -f hostfile ring-go").CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%.4000s", err, output)
	}
	t.Logf("the job took %v", time.Since(start))
	wantRing(t, string(output), hostOf...)
	c.awaitNothingLeftOn(append(workers, c.head)...)
}

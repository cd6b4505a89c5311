package session_test

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/launch"
	"github.com/muster-mpi/muster/mpi"
)

const (
	rankMark   = "NAMESPACE_TEST_RANK"
	readyToCut = "ready to be cut"
)

var networksMade atomic.Int32

// twoHosts are network namespaces named left and right, each with an eth0 that leads to a switch in a third.
type twoHosts struct {
	t      *testing.T
	prefix string
}

func newTwoHosts(t *testing.T) *twoHosts {
	h := &twoHosts{t, fmt.Sprintf("muster-tcp-%d-%d-", os.Getpid(), networksMade.Add(1))}
	for _, name := range []string{"switch", "left", "right"} {
		if output, err := exec.Command("ip", "netns", "add", h.prefix+name).CombinedOutput(); err != nil {
			excuse := t.Skipf
			if os.Getenv("CI") == "true" {
				excuse = t.Fatalf
			}
			excuse("network namespaces need root and iproute2: %v: %s", err, output)
		}
		t.Cleanup(func() { h.ip(name, "netns delete "+h.prefix+name) })
	}
	h.ip("switch", "link add hub up type bridge")
	for _, name := range []string{"left", "right"} {
		h.ip("switch", "link add name "+name+" up master hub type veth peer name eth0 netns "+h.prefix+name)
		h.ip(name, "link set lo up", "link set eth0 up")
	}
	return h
}

func (h *twoHosts) ip(namespace string, commands ...string) {
	for _, command := range commands {
		args := append([]string{"-n", h.prefix + namespace}, strings.Fields(command)...)
		if output, err := exec.Command("ip", args...).CombinedOutput(); err != nil {
			h.t.Errorf("ip %s: %v: %s", command, err, output)
		}
	}
}

func (h *twoHosts) addIPv4() {
	h.ip("left", "address add 10.9.0.1/24 dev eth0")
	h.ip("right", "address add 10.9.0.2/24 dev eth0")
}

// cut drops the packets between the hosts, and neither sees its link go down.
func (h *twoHosts) cut() { h.ip("switch", "link set dev right nomaster") }

type writerFunc func([]byte)

func (w writerFunc) Write(p []byte) (int, error) {
	w(p)
	return len(p), nil
}

// run runs the calling test as two ranks on each host. The launcher is on neither, so it cannot see a cut.
func (h *twoHosts) run(settings ...string) (output string, err error) {
	collect := writerFunc(func(lines []byte) {
		if output += string(lines); strings.Contains(string(lines), readyToCut) {
			h.cut()
		}
	})
	job := launch.Job{Timeout: time.Minute, Stdout: collect, Stderr: collect}
	for _, name := range []string{"left", "right"} {
		job.Apps = append(job.Apps, launch.App{
			Argv: []string{
				"ip", "netns", "exec", h.prefix + name, "unshare", "--uts",
				"sh", "-c", `echo "$0" >/proc/sys/kernel/hostname && exec "$@"`, name,
				os.Args[0], "-test.run=^" + h.t.Name() + "$",
			},
			Count: 2, Env: append([]string{rankMark + "=1", "MUSTER_TRANSPORT=auto", "GORACE=atexit_sleep_ms=0"}, settings...),
		})
	}
	err = launch.Run(h.t.Context(), job)
	return output, err
}

// hostsFor returns the hosts of a test, or in a rank of that test runs main and exits.
func hostsFor(t *testing.T, main func(*mpi.Comm) error) *twoHosts {
	if os.Getenv(rankMark) != "" {
		check(t, mpi.Run(main))
		os.Exit(0)
	}
	t.Parallel()
	return newTwoHosts(t)
}

func (h *twoHosts) wantSuccess(settings ...string) {
	if output, err := h.run(settings...); err != nil {
		h.t.Errorf("%v\n%s", err, output)
	}
}

func (h *twoHosts) wantFailure(pattern string, settings ...string) {
	output, err := h.run(append(settings, "MUSTER_TCP_TIMEOUT=3s")...)
	if launch.ExitCode(err) != 1 || !regexp.MustCompile(pattern).MatchString(output) {
		h.t.Errorf("the job ended with %v, and did not say %q:\n%s", err, pattern, output)
	}
}

// swapWithOtherHost exchanges a large message between each rank and one of the other host.
func swapWithOtherHost(world *mpi.Comm) error {
	peer := (world.Rank() + 2) % 4
	sent, got := make([]int, 1<<17), make([]int, 1<<17)
	sent[len(sent)-1] = world.Rank() + 1
	if err := mpi.WaitAll(mpi.Irecv(world, got, peer, 0), mpi.Isend(world, sent, peer, 0)); err != nil {
		return err
	}
	if got[len(got)-1] != peer+1 {
		return fmt.Errorf("the message from rank %d is wrong", peer)
	}
	return nil
}

// addDecoys gives both hosts the same address on docker0, and each a subnet that the other cannot reach.
func (h *twoHosts) addDecoys() {
	for i, name := range []string{"left", "right"} {
		h.ip(name, "link add docker0 up type bridge", "address add 172.17.0.1/16 dev docker0",
			"link add dead0 up type bridge", fmt.Sprintf("address add 10.8.0.%d/24 dev dead0", i+1))
	}
}

func TestHostsFindTheOneAddressThatWorks(t *testing.T) {
	h := hostsFor(t, swapWithOtherHost)
	h.addDecoys()
	h.ip("left", "address add fd09::1/64 dev eth0 nodad")
	h.ip("right", "address add fd09::2/64 dev eth0 nodad")
	h.wantSuccess("MUSTER_TCP_PORTS=5000-5001")
}

func TestHostsWithNoAddressInCommonSayWhatTheyTried(t *testing.T) {
	h := hostsFor(t, swapWithOtherHost)
	h.addDecoys()
	h.addIPv4()
	h.wantFailure(`on host (left|right), cannot be reached .* tried 10\.8\.0\.\d:500\d: .*; 172\.17\.0\.1:500\d: rank \d answered`,
		"MUSTER_TCP_INTERFACES=^eth0", "MUSTER_TCP_PORTS=5000-5001")
}

func TestForcedSharedMemoryIsRefusedAcrossHosts(t *testing.T) {
	hostsFor(t, swapWithOtherHost).wantFailure("MUSTER_TRANSPORT=shm, but shared memory does not reach rank", "MUSTER_TRANSPORT=shm")
}

const otherHostIsLost = `rank [01]: .*rank [23] of the job, on host right, |rank [23]: .*rank [01] of the job, on host left, `

func waitForAnybody(world *mpi.Comm) error {
	_, err := world.Probe(mpi.AnySource, 1)
	return err
}

func meetAndAskForCut(world *mpi.Comm) error {
	if err := swapWithOtherHost(world); err != nil {
		return err
	}
	if err := world.Barrier(); err != nil {
		return err
	}
	if world.Rank() == 0 {
		fmt.Println(readyToCut)
	}
	return nil
}

func TestCutEndsAJobThatIsIdle(t *testing.T) {
	h := hostsFor(t, func(world *mpi.Comm) error {
		if err := meetAndAskForCut(world); err != nil {
			return err
		}
		return waitForAnybody(world)
	})
	h.addIPv4()
	h.wantFailure("(" + otherHostIsLost + ")is cut off")
}

func TestCutEndsAJobInMidTransfer(t *testing.T) {
	h := hostsFor(t, func(world *mpi.Comm) error {
		err := meetAndAskForCut(world)
		for err == nil {
			err = swapWithOtherHost(world)
		}
		return err
	})
	h.addIPv4()
	h.wantFailure("(" + otherHostIsLost + ")is cut off")
}

func TestCutEndsAJobWhoseHostsHaveNeverTalked(t *testing.T) {
	h := hostsFor(t, waitForAnybody)
	h.addDecoys()
	h.addIPv4()
	h.cut()
	h.wantFailure("(" + otherHostIsLost + ")cannot be reached")
}

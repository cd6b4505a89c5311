package session_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/launch"
	"github.com/muster-mpi/muster/internal/testenv/twohosts"
	"github.com/muster-mpi/muster/mpi"
)

const (
	rankMark   = "NAMESPACE_TEST_RANK"
	readyToCut = "ready to be cut"
)

type twoHosts struct {
	*twohosts.Hosts
	t *testing.T
}

type writerFunc func([]byte)

func (w writerFunc) Write(p []byte) (int, error) {
	w(p)
	return len(p), nil
}

// run runs the calling test as two ranks on each host. The launcher is on neither, so it cannot see a cut.
func (h *twoHosts) run(settings ...string) (output string, err error) {
	collect := writerFunc(func(lines []byte) {
		output += string(lines)
		if strings.Contains(string(lines), readyToCut) {
			h.Cut()
		}
	})
	job := launch.Job{Timeout: time.Minute, Stdout: collect, Stderr: collect}
	for _, name := range []string{"left", "right"} {
		job.Apps = append(job.Apps, launch.App{
			Argv: []string{
				"ip", "netns", "exec", h.Prefix + name, "unshare", "--uts",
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
	return &twoHosts{twohosts.New(t), t}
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

func TestHostsFindTheOneAddressThatWorks(t *testing.T) {
	h := hostsFor(t, swapWithOtherHost)
	h.AddDecoys()
	h.IP("left", "address add fd09::1/64 dev eth0 nodad")
	h.IP("right", "address add fd09::2/64 dev eth0 nodad")
	h.wantSuccess("MUSTER_TCP_PORTS=5000-5001")
}

func TestHostsWithNoAddressInCommonSayWhatTheyTried(t *testing.T) {
	h := hostsFor(t, swapWithOtherHost)
	h.AddDecoys()
	h.AddIPv4()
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
	h.AddIPv4()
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
	h.AddIPv4()
	h.wantFailure("(" + otherHostIsLost + ")is cut off")
}

func TestCutEndsAJobWhoseHostsHaveNeverTalked(t *testing.T) {
	h := hostsFor(t, waitForAnybody)
	h.AddDecoys()
	h.AddIPv4()
	h.Cut()
	h.wantFailure("(" + otherHostIsLost + ")cannot be reached")
}

//go:build ofi

package ofi_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/muster-mpi/muster/fabric/ofi"
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/p2p/p2ptest"
	"github.com/muster-mpi/muster/internal/session"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

// domains holds the domain of each provider that stays within this host.
var domains = map[string]string{"tcp;ofi_rxm": "lo", "shm": "shm"}

func over(t *testing.T, provider string, ranks int, body func(*testing.T, *mpi.Comm), opts ...mpitest.Option) {
	mpitest.Run(t, ranks, body, append(opts, mpitest.Over("ofi"),
		mpitest.Setting("MUSTER_OFI_PROVIDER", provider), mpitest.Setting("MUSTER_OFI_DOMAIN", domains[provider]))...)
}

func overEachProvider(t *testing.T, ranks int, body func(*testing.T, *mpi.Comm), opts ...mpitest.Option) {
	for provider := range domains {
		t.Run(provider, func(t *testing.T) { over(t, provider, ranks, body, opts...) })
	}
}

var tagged = mpitest.Setting("MUSTER_OFI_MODE", "tagged")

// inEachMode gives f the option for each use of libfabric.
func inEachMode(t *testing.T, f func(*testing.T, mpitest.Option)) {
	t.Run("alone", func(t *testing.T) { f(t, nil) })
	t.Run("mixed", func(t *testing.T) { f(t, mpitest.Hosts(2)) })
	t.Run("tagged", func(t *testing.T) { f(t, tagged) })
}

func conform(t *testing.T, world *mpi.Comm) {
	p := (*comm.Comm)(world).Owner()
	p2ptest.Run(t, p.Engine, p.Table, p.Messenger)
}

func TestLibfabricConforms(t *testing.T) {
	inEachMode(t, func(t *testing.T, mode mpitest.Option) { overEachProvider(t, p2ptest.Ranks, conform, mode) })
}

func TestLibfabricConformsWithRegisteredMemory(t *testing.T) {
	registrations := ofi.RegisterAllMemory(t)
	for _, mode := range []mpitest.Option{nil, tagged} {
		over(t, "tcp;ofi_rxm", p2ptest.Ranks, func(t *testing.T, world *mpi.Comm) {
			conform(t, world)
			if registrations() < 3 {
				t.Error("only the packets were registered")
			}
		}, mode)
	}
}

func TestProviderLeavesTheProcessAsItFoundIt(t *testing.T) {
	check := func(t *testing.T, _ *mpi.Comm) {
		if files, _ := filepath.Glob(fmt.Sprintf("/dev/shm/%d:*", os.Getpid())); len(files) > 0 {
			t.Errorf("a rank that is killed would leave %v", files)
		}
		defer func() {
			if _, ok := recover().(runtime.Error); !ok {
				t.Error("a nil pointer did not panic")
			}
		}()
		t.Log(*nowhere) // The provider's handler of SIGSEGV would end the process.
	}
	inEachMode(t, func(t *testing.T, mode mpitest.Option) { over(t, "shm", 2, check, mode) })
}

var nowhere *int

func TestOnlyAJobThatNeedsTheFabricLoadsTheLibrary(t *testing.T) {
	loaded := func(want bool) func(*testing.T, *mpi.Comm) {
		return func(t *testing.T, _ *mpi.Comm) {
			if maps, err := os.ReadFile("/proc/self/maps"); err != nil || bytes.Contains(maps, []byte("libfabric")) != want {
				t.Errorf("want loaded %v; error %v", want, err)
			}
			if monitor := os.Getenv("FI_MR_CACHE_MONITOR"); want && monitor == "" {
				t.Error("no monitor was chosen")
			}
		}
	}
	mpitest.Run(t, 2, loaded(false), mpitest.Over(mpitest.SharedMemory))
	over(t, "shm", 2, loaded(false), mpitest.Setting("MUSTER_OFI_MODE", "mixed"))
	over(t, "shm", 2, loaded(true))
}

// The rank talks to itself: one that sleeps until a peer gets a core would count what watches for deadlocks.
func TestSmallTaggedMessagesAllocateNothing(t *testing.T) {
	overEachProvider(t, 1, func(t *testing.T, world *mpi.Comm) {
		out, in := make([]int, 1), make([]int, 1)
		if allocations := testing.AllocsPerRun(2000, func() {
			if _, err := mpi.Sendrecv(world, out, 0, 0, in, 0, 0); err != nil {
				t.Fatal(err)
			}
		}); allocations > 0 {
			t.Errorf("%v allocations for each exchange", allocations)
		}
	}, tagged)
}

func TestBadChoiceOfProviderOrDomainIsNamed(t *testing.T) {
	for _, setting := range []string{"MUSTER_OFI_PROVIDER", "MUSTER_OFI_DOMAIN"} {
		_, err := session.ThisProcess([]string{"MUSTER_TRANSPORT=ofi", "MUSTER_OFI_MODE=tagged", "MUSTER_OFI_PROVIDER=shm", setting + "=pigeon"})
		if err == nil || !strings.Contains(err.Error(), setting+`="pigeon"`) {
			t.Errorf("the error is %v", err)
		}
	}
}

func TestMpirunLinksTheFabricIntoGoSource(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	mpirun := exec.CommandContext(ctx, "go", "run", "../../cmd/mpirun", "-n", "2",
		"-x", "MUSTER_TRANSPORT=ofi", "-x", "MUSTER_OFI_MODE=alone", "-x", "MUSTER_OFI_PROVIDER=shm", "../../examples/cg")
	if output, err := mpirun.CombinedOutput(); err != nil || !bytes.HasPrefix(output, []byte("converged")) {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestSpawningWithTagMatchingIsRefusedAtEveryRank(t *testing.T) {
	over(t, "shm", 2, func(t *testing.T, world *mpi.Comm) {
		_, err := world.Spawn("true", nil, 1, nil, 0)
		if !errors.Is(err, mpi.ErrUnsupportedOperation) || !strings.Contains(err.Error(), "MUSTER_OFI_MODE") {
			t.Errorf("the error is %v", err)
		}
	}, tagged)
}

func TestAddressThatDoesNotFitIsAskedForAgain(t *testing.T) {
	ofi.OfferOneByteForAddresses()
	overEachProvider(t, 2, func(t *testing.T, world *mpi.Comm) {
		if err := world.Barrier(); err != nil {
			t.Error(err)
		}
	})
}

func TestRegistrationCacheNeverReliesOnLibc(t *testing.T) {
	const monitor, entries = "FI_MR_CACHE_MONITOR", "FI_MR_CACHE_MAX_COUNT"
	for _, c := range []struct {
		monitor, entries string
		kept             bool
	}{
		{"", "", false}, {"memhooks", "100", false}, {"Disabled", "", false},
		{"disabled", "", true}, {"userfaultfd", "100", true}, {"kdreg2", "", true}, {"memhooks", "0", true},
	} {
		t.Setenv(monitor, c.monitor)
		t.Setenv(entries, c.entries)
		err := ofi.ChooseMonitor()
		got, count := os.Getenv(monitor), os.Getenv(entries)
		safe := got == "userfaultfd" || got == "disabled" && count == "0"
		if err != nil || c.kept && (got != c.monitor || count != c.entries) || !c.kept && !safe {
			t.Errorf("%+v became %q and %q, error %v", c, got, count, err)
		}
	}
}

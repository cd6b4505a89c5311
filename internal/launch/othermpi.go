package launch

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/muster-mpi/muster/internal/param"
)

// withAuditor adds what --drop-in needs to a rank's environment.
func (a App) withAuditor(env []string) []string {
	if a.Auditor == "" {
		return env
	}
	if order := param.NonblockingOrder.Name + "="; !slices.ContainsFunc(env, func(pair string) bool { return strings.HasPrefix(pair, order) }) {
		env = append(env, order+"separate")
	}
	// With an auditor, glibc sizes the threads' static storage before it has seen the program's libraries, and by
	// default leaves too little for one such as jemalloc.
	return append(env, prepended(env, "LD_AUDIT", a.Auditor), prepended(env, "GLIBC_TUNABLES", "glibc.rtld.optional_static_tls=8192"))
}

// prepended returns the variable with one more item at the start of its list, unless it has that item.
func prepended(env []string, name, item string) string {
	list := ""
	for _, pair := range env {
		if value, ok := strings.CutPrefix(pair, name+"="); ok {
			list = value
		}
	}
	if !strings.Contains(":"+list+":", ":"+item+":") {
		list = strings.TrimSuffix(item+":"+list, ":")
	}
	return name + "=" + list
}

// checkAuditor is needed because the loader goes on without an auditor that it cannot open.
func (a App) checkAuditor() error {
	if a.Auditor == "" {
		return nil
	}
	if _, err := os.Stat(a.Auditor); err != nil {
		return fmt.Errorf("--drop-in needs Muster's C library at the same place on every host: %w", err)
	}
	return nil
}

// Open MPI speaks no PMI-1, so each of its ranks would be rank 0 of a job of its own. Asked for a component that does
// not exist, it fails in MPI_Init instead and prints the name, however the process has come to load it.
const (
	missingComponent = "Open_MPI_needs_--drop-in_under_the_mpirun_of_Muster"
	stopOpenMPI      = "OMPI_MCA_hook=" + missingComponent
)

// otherMPI is what a job has learnt about ranks that are not on Muster.
type otherMPI struct {
	noted   sync.Once
	refusal atomic.Pointer[error] // the job's result, if a rank is on Open MPI
}

func (s *supervisor) watchForOpenMPI(r *rankState) func([]byte) {
	return func(lines []byte) {
		if r.steps.Load() == 0 && bytes.Contains(lines, []byte("Component: "+missingComponent)) {
			err := r.failure(codeFailed, "uses Open MPI, whose ranks cannot find each other under this mpirun: %s", s.cureFor(r))
			s.otherMPI.refusal.CompareAndSwap(nil, &err)
		}
	}
}

// OtherLibrary makes a spawnHandler a pmi.LibraryObserver.
func (k spawnHandler) OtherLibrary() {
	k.s.otherMPI.noted.Do(func() {
		k.s.output.note(fmt.Sprintf("mpirun: %v\n", k.failure(0, "runs on another MPI library, such as MPICH: %s", k.s.cureFor(k.rankState))))
	})
}

func (s *supervisor) cureFor(r *rankState) string {
	if s.Apps[s.appOf[r.rank]].Auditor == "" {
		return "add --drop-in to run it on Muster"
	}
	return "--drop-in cannot replace a library that is linked statically or has an unknown name, nor if LD_AUDIT is removed"
}

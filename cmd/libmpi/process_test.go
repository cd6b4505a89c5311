package libmpi

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"testing"

	"github.com/muster-mpi/muster/internal/release"
)

// testdata/cases/process.c has the tests of this kind that judge themselves.

func TestChildForkedAfterMPIHasStartedGetsAnErrorThatNamesTheFork(t *testing.T) {
	needLibrary(t)
	expect(t, run(t, job("2", installed("cases"), "calls_after_a_fork")...),
		"rank 1: MPI_Barrier: .*fork that came after MPI_Init", "fatal: 16", "child of 2: .*fork")
}

func TestChildSpawnedWithoutALauncherBlocksNoSignals(t *testing.T) {
	needLibrary(t)
	expect(t, run(t, installed("cases"), "spawn_reports_the_childs_mask"), "^0 blocked\n$")
}

func TestProcessEndsWithTheLastOfItsOwnThreads(t *testing.T) {
	needLibrary(t)
	expect(t, run(t, installed("cases"), "main_thread_exits_first"), "^the last thread ends$")
}

func underAddressLimit(mib int, command ...string) []string {
	return append([]string{"sh", "-c", fmt.Sprintf(`ulimit -v %d && exec "$@"`, mib<<10), "sh"}, command...)
}

func TestJobLeavesHalfOfALimitedAddressSpace(t *testing.T) {
	needLibrary(t)
	for _, mib := range []int{1024, 2048} {
		run(t, job("2", underAddressLimit(mib, installed("cases"), "half_the_address_limit_is_left")...)...)
	}
}

func TestPeersMemoryDoesNotUseUpALimitedAddressSpace(t *testing.T) {
	needLibrary(t)
	for _, copies := range []string{"on", "off"} {
		command := job("3", underAddressLimit(1024, installed("cases"), "peers_memory_is_not_mapped_past_half_the_address_limit")...)
		run(t, append([]string{"MUSTER_CROSS_PROCESS_COPY=" + copies}, command...)...)
	}
}

func TestAddressLimitThatIsTooLowIsNamed(t *testing.T) {
	needLibrary(t)
	output, _ := try(t, underAddressLimit(200, installed("cases"), "sum_and_greet")...)
	expect(t, output, `^MPI_Init: .*ulimit -v.* 200 MiB.*\n$`)
}

func TestLauncherRunsUnderAnAddressLimitOrNamesIt(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("only on amd64 does mpirun look at the limit before Go's runtime does")
	}
	needLibrary(t)
	for _, mib := range []int{800, 1024, 1150, 1200} {
		expect(t, run(t, underAddressLimit(mib, job("1", "sh", "-c", "ulimit -v")...)...), fmt.Sprintf("^%d\n$", mib<<10))
	}
	output, _ := try(t, underAddressLimit(500, job("1", "true")...)...)
	expect(t, output, `^mpirun: .*ulimit -v.*800 MiB.*\n$`)
}

func TestCrashPrintsTheRankAndTheProgramsFrames(t *testing.T) {
	needLibrary(t)
	for scenario, frames := range map[string]string{
		"fault_in_c":     `#0 fault_in_c \(.*cases\+0x\w+\)\n.*#1 main `,
		"bad_buffer":     `#1 P?MPI_Sendrecv .*\n.*#2 bad_buffer .*\n.*#3 main `,
		"stack_overflow": `#0 descend .*\n.*#1 descend `,
	} {
		output, _ := try(t, "-u", "GOTRACEBACK", installed("cases"), scenario)
		expect(t, output, `rank 0: segmentation fault \(SIGSEGV\) at address 0x`, frames)
	}
}

func TestGotracebackAsksForGosReportOfAFaultInTheEngine(t *testing.T) {
	needLibrary(t)
	output, _ := try(t, "GOTRACEBACK=all", installed("cases"), "bad_buffer")
	expect(t, output, `goroutine \d+`, `main\.Sendrecv`)
}

func TestFrontGivesTheVersionInTheWordsOfTheGoAPI(t *testing.T) {
	needLibrary(t)
	expect(t, run(t, installed("cases"), "library_version"), "^"+regexp.QuoteMeta("Muster "+release.Version+", MPI 5.0, "+runtime.Version())+"\n$")
}

func TestFrontFindsItsEngineThroughALinkAndNamesOneThatIsMissing(t *testing.T) {
	needLibrary(t)
	const front = "libmpi_abi.so.1"
	linked, alone := t.TempDir(), t.TempDir()
	if err := os.Symlink(installed("lib/"+front), filepath.Join(linked, front)); err != nil {
		t.Fatal(err)
	}
	run(t, "LD_LIBRARY_PATH="+linked, installed("cases"), "status_survives_the_fortran_forms")
	writeFile(t, alone, front, readFile(t, installed("lib/"+front)))
	output, _ := try(t, "LD_LIBRARY_PATH="+alone, installed("cases"), "status_survives_the_fortran_forms")
	expect(t, output, "MPI_Init: cannot open libmuster_engine.so, which must lie beside")
}

package libmpi

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/mpi"
)

func TestCPrograms(t *testing.T) {
	needLibrary(t)
	list := run(t, installed("cases"))
	expect(t, list, `messages.c \w+ 2`)
	for line := range strings.Lines(list) {
		fields := strings.Fields(line)
		file, name, ranks := filepath.Base(fields[0]), fields[1], fields[2]
		t.Run(file+"/"+name, func(t *testing.T) {
			t.Parallel()
			run(t, job(ranks, installed("cases"), name)...)
			if (file == "messages.c" || file == "windows.c") && ranks != "1" {
				run(t, with("MUSTER_TRANSPORT=tcp", job(ranks, installed("cases"), name))...)
			}
		})
	}
}

func TestFailuresLookLikeThoseOfAnyCProgram(t *testing.T) {
	needLibrary(t)
	for _, c := range []struct {
		scenario, ranks string
		status          int
		output          []string
	}{
		{"truncation", "2", 15, []string{`rank 1: MPI_Wait: MPI_Irecv from rank 0, tag 7: .*16 bytes`, "unfinished line"}},
		{"world_handler_set_after_a_dup", "1", 4, []string{"tag -5"}},
		{"early_call", "1", 16, []string{"MPI_Barrier: called before MPI_Init"}},
		{"late_call", "1", 16, []string{"rank 0: MPI_Comm_rank: called after MPI_Finalize"}},
		{"finalize_with_a_lock", "2", 50, []string{"rank 0: MPI_Finalize: .*rank 1 is locked"}},
		{"uncommitted_type", "1", 3, []string{"rank 0: MPI_Send: .*MPI_Type_commit"}},
		{"setting_made_in_main", "1", 13, []string{`MPI_Init: setting MUSTER_EAGER_LIMIT="lots"`}},
		{"fault_in_c", "1", 128 + 11, []string{"SIGSEGV", "last words"}},
		{"bad_buffer", "1", 128 + 11, []string{"SIGSEGV"}},
		{"broken_pipe", "1", 128 + 13, nil},
		{"abort_in_handler", "2", 42, []string{"aborted"}},
		{"abort_in_handler_during_a_collection", "1", 42, []string{"aborted"}},
		{"abort_from_a_fault_in_a_fast_call", "2", 42, []string{"aborted"}},
		{"abort_from_a_fault_in_printf", "1", 42, []string{"aborted", "last words"}},
	} {
		t.Run(c.scenario, func(t *testing.T) {
			output, status := try(t, append([]string{"-u", "GOTRACEBACK"}, job(c.ranks, installed("cases"), c.scenario)...)...)
			if status != c.status || strings.Contains(output, "goroutine") {
				t.Errorf("exit status %d, want %d and no trace of Go:\n%s", status, c.status, output)
			}
			expect(t, output, c.output...)
		})
	}
}

func TestSettingTurnsTheChecksOfBuffersOff(t *testing.T) {
	needLibrary(t)
	run(t, "MUSTER_CHECK_ARGUMENTS=off", installed("cases"), "uncommitted_type")
}

func TestSettingLetsTheWorldStandInForAHandlerThatWasNeverSet(t *testing.T) {
	needLibrary(t)
	output, _ := try(t, "MUSTER_WORLD_HANDLES_ERRORS=on", installed("cases"), "world_handler_set_after_a_dup")
	expect(t, output, "there is no rank 9")
}

func TestEveryThreadLevelIsGranted(t *testing.T) {
	needLibrary(t)
	for _, level := range []string{"0", "1024", "2048", "4096"} {
		expect(t, run(t, "LEVEL="+level, installed("cases"), "thread_level"), "^"+level+" "+level+"\n$")
	}
}

func TestHostThatLoadsTheLibraryKeepsItsFaultHandler(t *testing.T) {
	needLibrary(t)
	host := filepath.Join(t.TempDir(), "host")
	run(t, "cc", "testdata/host.c", "-ldl", "-o", host)
	expect(t, run(t, job("2", host, installed("lib/libmpi_abi.so.1"))...), "^recovered\nrecovered\n$")
}

func TestProfilerSeesTheProgramsCallsAndNoOthers(t *testing.T) {
	needLibrary(t)
	const want = "profile: 1 reductions, 0 others"
	profiler, linked := filepath.Join(t.TempDir(), "profiler.so"), filepath.Join(t.TempDir(), "linked")
	run(t, installed("bin/mpicc"), "-shared", "-fPIC", "testdata/profiler.c", "-o", profiler)
	expect(t, run(t, job("2", "env", "LD_PRELOAD="+profiler, installed("cases"), "sum_and_greet")...), want)
	run(t, installed("bin/mpicc"), "testdata/profiler.c", "testdata/cases/main.c", "testdata/cases/objects.c", "-o", linked)
	expect(t, run(t, job("2", linked, "sum_and_greet")...), want)
}

const goRankArgument = "go-rank"

// goRank is the scenario sum_and_greet in Go.
func goRank() {
	err := mpi.Run(func(world *mpi.Comm) error {
		c, err := world.Dup()
		if err != nil {
			return err
		}
		rank, got := c.Rank(), make([]int32, 1)
		sum, err := mpi.AllreduceValue(c, int32(rank+1), mpi.Sum)
		if err != nil {
			return err
		}
		_, err = mpi.Sendrecv(c, []int32{int32(rank)}, 1-rank, 3, got, 1-rank, 3)
		fmt.Printf("rank %d in Go: sum %d, got %d\n", rank, sum, got[0])
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
}

func TestGoAndCRanksShareAJob(t *testing.T) {
	needLibrary(t)
	output := run(t, job("1", installed("cases"), "sum_and_greet", ":", "-n", "1", os.Args[0], goRankArgument)...)
	expect(t, output, "rank 0 on Muste: sum 3, got 1", "rank 1 in Go: sum 3, got 0")
}

package libmpi

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

const briefGrace = "MUSTER_DEADLOCK_GRACE=50ms"

// buildHangs compiles hangs.c with a compiler's command. The library that it calls has no debug information.
func buildHangs(t *testing.T, compiler ...string) string {
	t.Helper()
	dir := t.TempDir()
	library, program := filepath.Join(dir, "libbarrier.so"), filepath.Join(dir, "hangs")
	run(t, slices.Concat(compiler, []string{"-g0", "-shared", "-fPIC", "-o", library, "testdata/hangs/library.c"})...)
	run(t, slices.Concat(compiler, []string{"-o", program, "testdata/hangs/hangs.c", library})...)
	return program
}

// withLines replaces each {comment} in a pattern by the place of the line of a file that ends with it.
func withLines(t *testing.T, file, pattern string) string {
	t.Helper()
	lines := strings.Split(readFile(t, "testdata/hangs/"+file), "\n")
	return regexp.MustCompile(`\{[a-z ]+\}`).ReplaceAllStringFunc(pattern, func(comment string) string {
		i := slices.IndexFunc(lines, regexp.MustCompile(`(//|!) `+strings.Trim(comment, "{}")+`$`).MatchString)
		return fmt.Sprintf("%s:%d", file, i+1)
	})
}

// onLine runs a job, calls then for each line of its standard error that has a text, and returns that output and the status.
func onLine(t *testing.T, text string, then func(*os.Process), command ...string) (string, int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, "env", command...)
	stderr, _ := cmd.StderrPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	var output strings.Builder
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		fmt.Fprintln(&output, lines.Text())
		if strings.Contains(lines.Text(), text) {
			then(cmd.Process)
		}
	}
	_ = cmd.Wait() // The status says it.
	return output.String(), cmd.ProcessState.ExitCode()
}

func TestHangIsReportedAndItsLookAlikeIsNot(t *testing.T) {
	needLibrary(t)
	program := buildHangs(t, installed("bin/mpicc"), "-Wall", "-Werror", "-g", "-O2")
	const pair = `deadlock: ranks 1-2 can never go on, whatever the other ranks do\n  rank 0: waiting in pause, called from .*\n`
	const terminated = 128 + int(syscall.SIGTERM)
	var all sync.WaitGroup // They mostly sleep.
	defer all.Wait()
	// Without its control socket a rank takes mpirun for another launcher.
	for by, launcher := range map[string][]string{"mpirun": nil, "Muster": {"env", "-u", "MUSTER_CONTROL_FD"}} {
		for _, c := range []struct {
			scenario, ranks string
			status          int
			report          string
		}{
			{"all_receive", "11", 1, `deadlock: every rank is blocked.*\n  rank 0: MPI_Recv from rank 1, tag 7, on MPI_COMM_WORLD, at {receive}\n(.*\n){9}  rank 10: `},
			{"pair_beside_a_runner", "3", 1, pair + `  rank 1: MPI_Recv from rank 2, tag 7, on MPI_COMM_WORLD, at {receive}\n`},
			{"wildcards_beside_a_runner", "3", 1, pair + `  ranks 1-2: MPI_Recv from any rank`},
			{"wildcard_for_the_runner", "3", 0, ""},
			{"revoked_by_the_runner", "3", 0, `possible deadlock: ranks 1-2 wait only for each other\n(.*\n){3}.*as by revoking its communicator.\n\z`},
			{"polls", "2", terminated, `possible hang: every rank is blocked or only polls, and no message is moving\n` +
				`  rank 0: polls with MPI_Test, at {test}\n +pending: MPI_Irecv from rank 1, tag 8, on MPI_COMM_WORLD\n +near miss: .*\n` +
				`  rank 1: polls with MPI_Iprobe, at {probe}\n`},
			{"computes_between_polls", "2", 0, ""},
			{"only_one_sided", "2", 0, ""},
			{"polls_a_generalized_request", "1", 0, ""},
			{"accepts", "2", terminated, `possible hang: the job waits for a connection.*\n  rank 0: MPI_Comm_accept, at {accept}\n  rank 1: MPI_Comm_accept on`},
			{"accepts_for_a_while", "2", 0, ""},
		} {
			all.Go(func() {
				t.Run(by+"/"+c.scenario, func(t *testing.T) {
					warned := filepath.Join(t.TempDir(), "warned")
					then := func(mpirun *os.Process) { _ = mpirun.Signal(syscall.SIGTERM) }
					if c.status == 0 {
						then = func(*os.Process) { writeFile(t, "", warned, "") }
					}
					command := job(c.ranks, slices.Concat(launcher, []string{program, c.scenario})...)
					output, status := onLine(t, "The job goes on", then, with("WARNED="+warned, with(briefGrace, command))...)
					if c.report != "" {
						expect(t, output, `\A`+by+": "+withLines(t, "hangs.c", c.report))
					}
					if status != c.status || c.report == "" && output != "" {
						t.Errorf("exit status %d, want %d:\n%s", status, c.status, output)
					}
				})
			})
		}
	}
	all.Go(func() {
		t.Run("no connection is opened", func(t *testing.T) {
			command := job("10", "env", "-u", "MUSTER_CONTROL_FD", "COUNTED="+filepath.Join(t.TempDir(), "counted"), program, "chain_opens_no_connection")
			expect(t, run(t, with("MUSTER_TRANSPORT=tcp", with(briefGrace, command))...), `\A\z`)
		})
	})
	all.Go(func() {
		t.Run("asking where a rank is does not disturb it", func(t *testing.T) {
			seen, times := filepath.Join(t.TempDir(), "seen"), 0
			count := func(*os.Process) {
				if times++; times == 5 {
					writeFile(t, "", seen, "")
				}
			}
			if output, status := onLine(t, "rank 0: running in ", count, with("WARNED="+seen, job("1", program, "asked_between_system_calls"))...); status != 0 {
				t.Errorf("exit status %d:\n%s", status, output)
			}
		})
	})
	all.Go(func() {
		t.Run("the checker gives the line", func(t *testing.T) {
			output, _ := try(t, job("1", "--check", program, "overlapping_receives")...)
			expect(t, output, withLines(t, "hangs.c", `check: .* overlaps .*\n  found at {overlap}\n`))
		})
	})
}

func TestDeadlockIsFoundUnderHydraAndWithNoLauncher(t *testing.T) {
	needLibrary(t, "mpiexec.hydra")
	t.Parallel()
	program := buildHangs(t, installed("bin/mpicc"))
	for _, launcher := range [][]string{{"mpiexec.hydra", "-n", "3"}, nil} {
		output, status := try(t, with(briefGrace, append(launcher, program, "all_receive"))...)
		expect(t, output, `Muster: deadlock: .*\n  rank 0: MPI_Recv from rank \d, tag 7, on MPI_COMM_WORLD, in receive\n`)
		if status == 0 {
			t.Errorf("the job succeeded under %v", launcher)
		}
	}
}

func TestTimeoutSaysWhereRanksRun(t *testing.T) {
	needLibrary(t)
	for _, flags := range []string{"-O0 -no-pie -gdwarf-4", "-O2 -g -gz"} {
		t.Run(flags, func(t *testing.T) {
			t.Parallel()
			program := buildHangs(t, append([]string{installed("bin/mpicc")}, strings.Fields(flags)...)...)
			output, _ := try(t, job("4", "--timeout", "2", program, "work")...)
			expect(t, output, withLines(t, "hangs.c", `
  rank 0: waiting in sleep, called from doze \({doze}\), called from work \({call doze}\), called from main \({call work}\)
  rank 1: running in .*compute \(hangs.c:\d+\), called from work \({call compute}\).*
  ranks 2-3: running in spin \(hangs.c:[-\d]+\), called from work \({call spin}\), called from main \({call work}\)
`))
			output, _ = try(t, with(briefGrace, job("2", program, "in_library"))...)
			expect(t, output, withLines(t, "hangs.c", `rank 0: MPI_Barrier on MPI_COMM_WORLD, in barrier_in_library, called from {library}: rank 1 has not`))
		})
	}
}

// reportOf builds a program that deadlocks by itself, and returns the report.
func reportOf(t *testing.T, file string, compiler []string, launch func(string, ...string) []string) string {
	t.Helper()
	program := filepath.Join(t.TempDir(), "hangs")
	run(t, append(compiler, "-o", program, "testdata/hangs/"+file)...)
	output, _ := try(t, with(briefGrace, launch("1", program))...)
	return output
}

func TestReportHasTheLineOrFunctionInCxx(t *testing.T) {
	needLibrary(t, "c++")
	t.Parallel()
	expect(t, reportOf(t, "hangs.cpp", []string{installed("bin/mpicxx"), "-O2", "-g"}, job), withLines(t, "hangs.cpp", `WORLD, at {receive}\n`))
	expect(t, reportOf(t, "hangs.cpp", []string{installed("bin/mpicxx"), "-O2"}, job), `WORLD, in halo::Grid::exchange\n`)
}

func TestReportHasTheLineInFortran(t *testing.T) {
	needFortran(t)
	t.Parallel()
	expect(t, reportOf(t, "hangs.f90", []string{installed("bin/mpifort"), "-g"}, job), withLines(t, "hangs.f90", `WORLD, at {receive}\n`))
}

func TestReportHasTheLineInAnotherABI(t *testing.T) {
	needDropIn(t, "c++")
	expect(t, reportOf(t, "hangs.cpp", debianMPICH.wrapper(t, "mpicxx", "-g"), dropIn), withLines(t, "hangs.cpp", `WORLD, at {receive}\n`))
}

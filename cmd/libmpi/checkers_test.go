package libmpi

import (
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
)

const memorySource = "testdata/memory.c"

// checkReportedLines compares the lines that a checker's reports lead to first with those that are marked for the scenarios.
func checkReportedLines(t *testing.T, output, reportStart string, scenarios ...string) {
	t.Helper()
	want, got := map[string]bool{}, map[string]bool{}
	for i, line := range strings.Split(readFile(t, memorySource), "\n") {
		if _, mark, _ := strings.Cut(line, "; // "); slices.Contains(scenarios, mark) {
			want[fmt.Sprint(i+1)] = true
		}
	}
	for _, m := range regexp.MustCompile(`(?s)(?:`+reportStart+`).*?memory\.c:(\d+)`).FindAllStringSubmatch(output, -1) {
		got[m[1]] = true
	}
	if len(want) == 0 || !maps.Equal(got, want) {
		t.Errorf("reports for the lines %v, want %v:\n%s", got, want, output)
	}
}

func TestAddressSanitizerReportsShortBuffersAndNothingElse(t *testing.T) {
	needLibrary(t)
	t.Parallel()
	binary := filepath.Join(t.TempDir(), "memory")
	if _, status := try(t, "cc", "-fsanitize=address", writeFile(t, t.TempDir(), "empty.c", "int main(void) {}"), "-o", binary); status != 0 {
		lacking(t, "AddressSanitizer")
	}
	run(t, installed("bin/mpicc"), "-g", "-fsanitize=address", "-pthread", memorySource, "-o", binary)
	plain := binary + "-plain" // A second report could end the job in the middle of the first.
	run(t, installed("bin/mpicc"), "-pthread", memorySource, "-o", plain)
	expect(t, run(t, job("2", binary, "correct")...), "^$")
	for scenario, access := range map[string]string{"short_receive": "WRITE", "short_strided_send": "READ", "short_collective": "READ"} {
		output, _ := try(t, job("1", binary, scenario, ":", "-n", "1", plain, scenario)...)
		expect(t, output, "heap-buffer-overflow", access+" of size")
		checkReportedLines(t, output, access+" of size", scenario)
	}
}

func TestValgrindReportsMisusedBuffersAndNothingElse(t *testing.T) {
	needLibrary(t, "valgrind")
	t.Parallel()
	binary := filepath.Join(t.TempDir(), "memory")
	run(t, installed("bin/mpicc"), "-gdwarf-4", "-pthread", memorySource, "-o", binary)
	expect(t, run(t, job("2", "valgrind", "-q", "--leak-check=full", binary, "correct")...), "^$")
	scenarios := []string{"short_receive", "short_strided_send", "short_collective", "early_use"}
	all := strings.Join(scenarios, " ")
	output := run(t, job("1", "valgrind", "-q", binary, all, ":", "-n", "1", binary, all)...)
	checkReportedLines(t, output, `== (?:Unaddressable|Invalid|Conditional|Use of|Syscall)`, scenarios...)
}

func TestDebuggerFindsTheProgramsFramesBeneathTheEngine(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("only amd64 has the rule for unwinding")
	}
	needLibrary(t, "gdb")
	t.Parallel()
	// The alarm stops the program while it sleeps in MPI_Recv, and the fault while it runs on a goroutine's stack.
	for scenario, call := range map[string]string{"abort_in_handler": "MPI_Recv", "bad_buffer": "MPI_Sendrecv"} {
		output := run(t, "gdb", "-batch", "-nx", "-iex", "set debuginfod enabled off", "-ex", "handle SIGALRM stop print",
			"-ex", "run", "-ex", "backtrace", "--args", installed("cases"), scenario)
		expect(t, output, `#\d+ .* in P?`+call+` .*\n#\d+ .* in `+scenario+` .*\n#\d+ .* in main `)
	}
}

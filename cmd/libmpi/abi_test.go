package libmpi

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// otherHeader returns a folder whose mpi.h is MPICH's header of the standard ABI, and its text without comments.
func otherHeader(t *testing.T) (dir, text string) {
	dir, text = t.TempDir(), readFile(t, mpich5(t, "include/mpi_abi.h"))
	writeFile(t, dir, "mpi.h", text)
	return dir, regexp.MustCompile(`(?s)/\*.*?\*/`).ReplaceAllString(text, "")
}

func matches(t *testing.T, text, pattern string, least int) [][]string {
	t.Helper()
	found := regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1)
	if len(found) < least {
		t.Fatalf("%d matches of %s, want at least %d", len(found), pattern, least)
	}
	return found
}

func TestConstantsAndLayoutsAreThoseOfMPICH5(t *testing.T) {
	needLibrary(t)
	dir, header := otherHeader(t)
	expressions := []string{
		"sizeof(MPI_Status)", "_Alignof(MPI_Status)", "sizeof(MPI_Aint)", "sizeof(MPI_Count)", "sizeof(MPI_Offset)",
		"offsetof(MPI_Status, MPI_SOURCE)", "offsetof(MPI_Status, MPI_TAG)", "offsetof(MPI_Status, MPI_ERROR)",
	}
	for _, m := range matches(t, header, `(?m)^(?:#define +(MPI_[A-Z0-9_]+) +(?:\(\((.*?)\))?\S|\s+(MPI_\w+) +=)`, 350) {
		expressions = append(expressions, m[1]+m[3])
		if m[2] != "" {
			expressions = append(expressions, fmt.Sprintf("__builtin_types_compatible_p(__typeof__(%s), %s)", m[1], m[2]))
		}
	}
	program := "#include <mpi.h>\n#include <stddef.h>\n#include <stdio.h>\nint main(void) {\n"
	for _, e := range expressions {
		program += fmt.Sprintf("printf(\"%s = %%ld\\n\", (long)(%[1]s));\n", e)
	}
	source, binary := writeFile(t, dir, "print.c", program+"}\n"), filepath.Join(dir, "print")
	var values [2][]string
	for i, include := range []string{installed("include"), dir} {
		run(t, "cc", "-I", include, source, "-o", binary)
		values[i] = strings.Split(run(t, binary), "\n")
	}
	for i, ours := range values[0] {
		if theirs := values[1][i]; ours != theirs {
			t.Errorf("we have %s, and MPICH has %s", ours, theirs)
		}
	}
}

// C refuses a second declaration that differs from the first, and the linker a function that is not exported.
func TestEveryFunctionOfMPICH5IsExportedWithItsPrototype(t *testing.T) {
	needLibrary(t)
	_, header := otherHeader(t)
	var declarations, names strings.Builder
	for _, m := range matches(t, header, `(?m)^typedef \w+ \(MPI_\w+\).*;`, 20) {
		fmt.Fprintln(&declarations, m[0])
	}
	for _, m := range matches(t, header, `(?m)^\w+ (P?MPI_\w+)\(.*;`, 2*660) {
		fmt.Fprintln(&declarations, m[0])
		fmt.Fprintf(&names, "%s,\n", m[1])
	}
	dir := t.TempDir()
	program := fmt.Sprintf("#include <mpi.h>\nvoid *all[] = {%s};\n%sint main(void) {}\n", &names, &declarations)
	run(t, installed("bin/mpicc"), writeFile(t, dir, "all.c", program), "-o", filepath.Join(dir, "all"))
}

func TestLibraryExportsNothingOfGo(t *testing.T) {
	needLibrary(t)
	ours := regexp.MustCompile(`^P?MPIX?_\w+$`)
	for name := range exportsOf(t, installed("lib/libmpi_abi.so")) {
		if !ours.MatchString(name) {
			t.Errorf("the library exports %s", name)
		}
	}
}

func TestBinaryBuiltAgainstMPICH5RunsOnMuster(t *testing.T) {
	needLibrary(t)
	dir, _ := otherHeader(t)
	binary, lib := filepath.Join(dir, "program"), mpich5(t, "lib")
	run(t, "cc", "-I", dir, "testdata/cases/main.c", "testdata/cases/objects.c", "-L", lib, "-Wl,-rpath-link,"+lib, "-lmpi_abi", "-o", binary)
	output := run(t, with("LD_LIBRARY_PATH="+installed("lib"), job("2", binary, "sum_and_greet"))...)
	expect(t, output, "rank 0 on Muste: sum 3, got 1", "rank 1 on Muste: sum 3, got 0")
}

func TestBinaryBuiltWithOurMpiccRunsOnMPICH5(t *testing.T) {
	needLibrary(t)
	// The two variables keep MPICH to this host's loopback and shared memory.
	output := run(t, "LD_LIBRARY_PATH="+mpich5(t, "lib"), "UCX_TLS=self,sm", "FI_PROVIDER=shm",
		mpich5(t, "bin/mpiexec.gforker"), "-n", "2", installed("cases"), "sum_and_greet")
	expect(t, output, "rank 0 on MPICH: sum 3, got 1", "rank 1 on MPICH: sum 3, got 0")
}

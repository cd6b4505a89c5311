package libmpi

import (
	"cmp"
	"debug/elf"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// constantsOf returns a table's NAME=VALUE pairs, up to its first section that relates names to each other.
func constantsOf(t *testing.T, table string) map[string]string {
	text := regexp.MustCompile(`\n\[(synonyms|aliases)]`).Split(readFile(t, "abi/"+table+".txt"), 2)[0]
	constants := map[string]string{}
	for _, m := range matches(t, text, `\b(O?MPIX?_\w+)=(\S+)`, 300) {
		constants[m[1]] = m[2]
	}
	return constants
}

// These depend on the release or its configuration, and neither is passed to a call.
var varying = []string{"MPI_VERSION", "MPI_INTEGER16"}

func TestTablesHaveTheConstantsOfEachPeersHeader(t *testing.T) {
	needDropIn(t)
	forEachPeer(t, func(t *testing.T, p peer) {
		dir := t.TempDir()
		const include = "#include <mpi.h>\n#include <stddef.h>\n#ifdef OPEN_MPI\n#include <mpi-ext.h>\n#endif\n"
		standard, table := constantsOf(t, "constants"), constantsOf(t, p.abi)
		questions := include
		for name := range standard {
			table[name] = cmp.Or(table[name], standard[name])
		}
		for name := range table {
			questions += fmt.Sprintf("@ %q %[1]s @\n", name)
		}
		header, answers, _ := strings.Cut(run(t, p.wrapper(t, "mpicc", "-E", "-P", "-w", writeFile(t, dir, "ask.c", questions))...), "@")
		assertions := include + `_Static_assert(sizeof(MPI_Status) == ` + table["MPI_F_STATUS_SIZE"] + " * sizeof(int), \"status\");\n"
		for _, field := range []string{"SOURCE", "TAG", "ERROR"} {
			assertions += fmt.Sprintf("_Static_assert(offsetof(MPI_Status, MPI_%s) == %s * sizeof(int), %[1]q);\n", field, table["MPI_F_"+field])
		}
		for _, m := range matches(t, answers, `"(\w+)"\s+([^@]*?)\s*@`, 350) {
			name, expansion := m[1], m[2]
			value, _, _ := strings.Cut(table[name], ":")
			switch isEnum := regexp.MustCompile(`[{,]\s*` + name + `\s*[=,}]`).MatchString; {
			case slices.Contains(varying, name), expansion == name && !isEnum(header), strings.Contains(expansion, "_Static_assert"):
			case regexp.MustCompile(`^(ompi|OMPI_C|MPIR)_`).MatchString(value):
				expect(t, name+" "+expansion, `\b`+value+`\b`)
			default:
				assertions += fmt.Sprintf("_Static_assert((int)(long)(%s) == (int)(long)(%s), %[1]q);\n", name, value)
			}
		}
		matches(t, assertions, "_Static_assert", 200)
		run(t, p.wrapper(t, "mpicc", "-w", "-fsyntax-only", writeFile(t, dir, "assert.c", assertions))...)
	})
}

func TestTableHasTheFortranHandlesOfOpenMPI(t *testing.T) {
	needDropIn(t)
	table := constantsOf(t, "openmpi")
	for _, p := range peers {
		if p.abi != "openmpi" {
			continue
		}
		dir := strings.Fields(run(t, p.wrapper(t, "mpicc", "--showme:incdirs")...))[0]
		text := readFile(t, dir+"/mpif-handles.h") + readFile(t, dir+"/mpif-io-handles.h")
		for _, m := range matches(t, text, `parameter \((MPI_\w+) *= *(\d+)\)`, 90) {
			if value, has := table[m[1]]; has && !strings.HasSuffix(value, ":"+m[2]) {
				t.Errorf("%s is %s in %s, and %s in the table", m[1], m[2], p.name, value)
			}
		}
	}
}

func exportsOf(t *testing.T, path string) map[string]elf.Symbol {
	library, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer library.Close()
	symbols, err := library.DynamicSymbols()
	if err != nil {
		t.Fatal(err)
	}
	exports := map[string]elf.Symbol{}
	for _, symbol := range symbols {
		if symbol.Section != elf.SHN_UNDEF {
			exports[symbol.Name] = symbol
		}
	}
	return exports
}

// compareExports holds our library to the peer's whose name matches, which a binary loads. A program may import what
// public matches.
func compareExports(t *testing.T, binary, name string, public func(string) bool) {
	path := matches(t, run(t, "ldd", binary), name+`\.so\.\d+ => (.*) \(`, 1)[0][1]
	ours, compared := exportsOf(t, installed("lib/muster/"+filepath.Base(path))), 0
	for name, theirs := range exportsOf(t, path) {
		switch own, has := ours[name]; {
		case !has && public(name):
			t.Errorf("%s of %s is missing", name, filepath.Base(path))
		// Open MPI 4's C library has too few bytes for these two, and its modules have enough.
		case has && elf.ST_TYPE(theirs.Info) == elf.STT_OBJECT && own.Size != theirs.Size && (!strings.HasPrefix(name, "mpi_fortran_status") || theirs.Size != 8):
			t.Errorf("%s has %d bytes, and the peer's has %d", name, own.Size, theirs.Size)
		case has:
			compared++
		}
	}
	if compared < 800 {
		t.Errorf("only %d symbols of %s were compared", compared, path)
	}
}

func TestLibrariesExportWhatEachPeersDo(t *testing.T) {
	needDropIn(t)
	public := regexp.MustCompile(`^(P?MPIX?_([A-Z]|T_)[a-z]\w+|OMPI_C_\w+|MPIR_Dup_fn|MPI_(F(08)?_STATUS\w+|UNWEIGHTED|WEIGHTS_EMPTY|T_PVAR_ALL_HANDLES))$`)
	forEachPeer(t, func(t *testing.T, p peer) { compareExports(t, p.translated(t), `libmpi(?:ch)?`, public.MatchString) })
}

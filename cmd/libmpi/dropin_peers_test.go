//go:build peers

package libmpi

import (
	"path/filepath"
	"regexp"
	"testing"
)

func init() {
	dropInTarget = "install-drop-in"
	dropInCases += " messages collectives datatypes objects errors windows files tools"
}

func TestFortranProgramsOfEachPeerRunOnMuster(t *testing.T) {
	needDropIn(t, "gfortran")
	public := regexp.MustCompile(`^(p?mpir?_\w+[a-z0-9]_|__mpi_\w+_MOD_\w+(eq|ne|_fn|_fn_null|sizeof_\w+|__vtab_\w+_(Mpi_\w+|C_\w*ptr)))$`).MatchString
	// These are the peers' helpers, and names that they have misspelt.
	internal := regexp.MustCompile(`stream|_c2f|_f2c|_f082c|^pmpi_\w+_fn(_null)?_$|_delete_error_|ineighbor_\w+_init`).MatchString
	forEachPeer(t, func(t *testing.T, p peer) {
		source := "testdata/dropin/interfaces.F90"
		if p.name == "MPICH5" { // Only a newer gfortran can read its modules.
			source = writeFile(t, t.TempDir(), "a.f90", "call MPI_Init(i)\nprint '(a)', 'Muster'\ncall MPI_Finalize(i)\nend\n")
		}
		binary := filepath.Join(t.TempDir(), "interfaces")
		run(t, p.wrapper(t, "mpifort", "-w", "-fallow-argument-mismatch", source, "-o", binary)...)
		expect(t, run(t, dropIn("2", binary)...), "^Muster\nMuster\n$")
		for _, name := range map[string][]string{"mpich": {"libmpi(?:ch)?fort"}, "openmpi": {"libmpi_mpifh", "libmpi_usempif08"}}[p.abi] {
			compareExports(t, binary, name, func(name string) bool { return public(name) && !internal(name) })
		}
	})
}

package libmpi

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// installFortran takes the compiler from FC, by which CI also tests other default sizes. Optimizing the library would
// double its time. The tests are optimized, since that is when a compiler takes liberties with buffers.
var installFortran = sync.OnceValue(func() error {
	sources, _ := filepath.Glob("testdata/fortran/*[f0]") // .f, .f90 and .F90
	for _, command := range [][]string{
		{"make", "-C", "../..", "install-fortran", "CFLAGS=-O0 -Werror", "PREFIX=" + prefix, "BUILD=" + installed("build")},
		{installed("bin/mpicc"), "-Wall", "-Werror", "-c", "-o", installed("mixed.o"), "testdata/fortran/mixed.c"},
		append([]string{installed("bin/mpifort"), "-O1", "-J", prefix, "-o", installed("fortran"), installed("mixed.o")}, sources...),
	} {
		if output, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", command[0], err, output)
		}
	}
	return nil
})

func needFortran(t *testing.T, tools ...string) {
	t.Helper()
	needLibrary(t, append(tools, "gfortran")...)
	if err := installFortran(); err != nil {
		t.Fatal(err)
	}
}

func TestFortranPrograms(t *testing.T) {
	needFortran(t)
	for _, name := range []string{"header", "mpi", "mpi_f08", "mpi_sections", "mpi_f08_sections", "mixed", "profiled"} {
		t.Run(name, func(t *testing.T) { expect(t, run(t, job("3", installed("fortran"), name)...), `\A\z`) })
	}
}

func TestFortranErrorsNameTheCall(t *testing.T) {
	needFortran(t)
	for name, want := range map[string]string{
		"bad_rank":         `MPI_Send.*rank 9`,
		"bad_key":          `MPI_Comm_get_attr: `,
		"bad_communicator": `MPI_Alltoallw: .*MPI_COMM_NULL`,
		"short_section":    `MPI_Bcast: the array section has \d+ bytes`,
		"deadlock":         `deadlock.*\n  rank 0: MPI_Recv from rank 1, tag 7`,
	} {
		output, status := try(t, job("2", installed("fortran"), name)...)
		expect(t, output, want)
		if status == 0 {
			t.Errorf("%s succeeded", name)
		}
	}
}

func TestCheckerFindsAConflictInFortran(t *testing.T) {
	needFortran(t)
	expect(t, run(t, with("MUSTER_CHECK=on", job("2", installed("fortran"), "separate_puts"))...), `\A\z`)
	output, _ := try(t, with("MUSTER_CHECK=on", job("2", installed("fortran"), "conflicting_puts"))...)
	expect(t, output, `the window of rank 0 between the same two fences:(\n  rank \d: MPI_Put of [48] bytes at offset 0, .*){2}`)
}

const fortranHello = "testdata/fortran/cmake/hello.f90"

func TestFortranIsFoundByCMake(t *testing.T) {
	needFortran(t, "cmake")
	build := t.TempDir()
	output := run(t, "cmake", "-S", filepath.Dir(fortranHello), "-B", build, "-DMPI_HOME="+prefix)
	expect(t, output, `Found MPI_Fortran: .*my mpi/lib/libmpifort_abi.so`)
	run(t, "cmake", "--build", build)
	checkHello(t, filepath.Join(build, "hello"))
}

func TestFortranIsFoundByPkgConfig(t *testing.T) {
	needFortran(t, "pkg-config")
	binary := filepath.Join(t.TempDir(), "hello")
	flags := run(t, "PKG_CONFIG_PATH="+installed("lib/pkgconfig"), "pkg-config", "--cflags", "--libs", "muster-fort")
	run(t, "sh", "-c", "gfortran "+fortranHello+` -o "$0" `+flags, binary)
	checkHello(t, binary)
}

func TestFortranHeaderSuitsBothFormsAndOldStandards(t *testing.T) {
	needFortran(t)
	source := writeFile(t, t.TempDir(), "a.f", "      implicit none\n      include 'mpif.h'\n      end\n")
	for _, form := range []string{"-ffixed-form", "-ffixed-line-length-132", "-ffree-form"} {
		run(t, installed("bin/mpif77"), form, "-std=f95", "-Wall", "-Werror", "-fsyntax-only", source)
	}
}

func TestFortranWrapperWarnsOfAComponentThatGfortranMiscompiles(t *testing.T) {
	needFortran(t)
	dir := t.TempDir()
	source := writeFile(t, dir, "a.f90", `use mpi_f08
		type pair; integer :: a, b; end type
		type(pair), allocatable :: p(:); type(pair), pointer :: q(:)
		type(MPI_Request) :: r; type block; type(pair), allocatable :: m(:); end type; type(block) :: h(2)
		call MPI_Ibcast(p(:)%b, 1, MPI_INTEGER, 0, MPI_COMM_SELF, r)
		call MPI_Bcast(p%b, 1, MPI_INTEGER, 0, MPI_COMM_SELF)
		call MPI_Ibcast(p%b, 1, MPI_INTEGER, 0, MPI_COMM_SELF, r)
		call MPI_Ibcast(q%b, 1, MPI_INTEGER, 0, MPI_COMM_SELF, r)
		call MPI_Ibcast(h(i)%m%b, 1, MPI_INTEGER, 0, MPI_COMM_SELF, r)
		end`)
	compile := []string{installed("bin/mpifort"), "-w", "-c", "-o", filepath.Join(dir, "a.o"), source}
	expect(t, run(t, compile...), `\Ampifort: .*a.f90:7: warning: .*MPI_Ibcast.*\(:\)%b.*\n.*a.f90:8: .*\n.*a.f90:9: .*\n\z`)
	if output, status := try(t, append(compile, "-fno-such-option")...); status != 1 {
		t.Errorf("a compiler's failure gives the status %d:\n%s", status, output)
	}
}

func TestFortranWrapperWarnsOfASectionOfAPointerToComponents(t *testing.T) {
	needFortran(t)
	dir := t.TempDir()
	source := writeFile(t, dir, "a.f90", `use mpi_f08
		type pair; integer :: a, b; end type
		type(pair), allocatable, target :: p(:); integer, target :: plain(9); integer, pointer :: q(:)
		type(MPI_Request) :: r
		q => p%b
		call MPI_Ibcast(q, 1, MPI_INTEGER, 0, MPI_COMM_SELF, r)
		call MPI_Bcast(q(2:4), 1, MPI_INTEGER, 0, MPI_COMM_SELF)
		call MPI_Ibcast(p(2:4)%b, 1, MPI_INTEGER, 0, MPI_COMM_SELF, r)
		call MPI_Ibcast(q(2:4), 1, MPI_INTEGER, 0, MPI_COMM_SELF, r)
		q => plain(::2)
		call MPI_Ibcast(q(2:4), 1, MPI_INTEGER, 0, MPI_COMM_SELF, r)
		end`)
	output := run(t, installed("bin/mpifort"), "-w", "-c", "-o", filepath.Join(dir, "a.o"), source)
	expect(t, output, `\Ampifort: .*a.f90:9: warning: .*MPI_Ibcast.*section of a pointer.*\n\z`)
}

func TestFortranLibrariesThatAreOpenedSeparatelyShareTheSentinels(t *testing.T) {
	needFortran(t)
	dir := t.TempDir()
	host, first, second := filepath.Join(dir, "host"), filepath.Join(dir, "first.so"), filepath.Join(dir, "second.so")
	run(t, installed("bin/mpifort"), "-shared", "-fPIC", "-o", first, writeFile(t, dir, "a.f90", `subroutine add() bind(C)
		include 'mpif.h'
		i = 5
		call MPI_Allreduce(MPI_IN_PLACE, i, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_SELF, ierror)
		print '(i0)', i
		end`))
	run(t, "cp", first, second)
	run(t, installed("bin/mpicc"), "-o", host, writeFile(t, dir, "host.c", `#include <dlfcn.h>
		#include <mpi.h>
		int main(int argc, char **argv) {
			MPI_Init(&argc, &argv);
			while (*++argv) ((void (*)(void))dlsym(dlopen(*argv, RTLD_NOW | RTLD_LOCAL), "add"))();
			return MPI_Finalize();
		}`), "-ldl")
	expect(t, run(t, job("1", host, first, second)...), `\A5\n5\n\z`)
}

func TestFortranIsLeftOutWithoutACompiler(t *testing.T) {
	needTools(t, "make")
	for compiler, want := range map[string]string{"": "There is no Fortran compiler", "false": "false cannot build the Fortran modules"} {
		dir := t.TempDir()
		expect(t, run(t, "make", "-C", "../..", "-o", "install-c", "install-fortran-if-possible", "FC="+compiler, "PREFIX="+dir, "BUILD="+t.TempDir()), want)
		if files, _ := os.ReadDir(dir); len(files) > 0 {
			t.Errorf("FC=%s installed %v", compiler, files)
		}
	}
}

package libmpi

import (
	"path/filepath"
	"strings"
	"testing"
)

const hello = "testdata/cmake/hello.c"

func checkHello(t *testing.T, binary string) {
	t.Helper()
	expect(t, run(t, job("2", binary)...), "^2 ranks\n2 ranks\n$")
}

func TestCMakeFindsTheLibrary(t *testing.T) {
	needLibrary(t, "cmake")
	build := t.TempDir()
	expect(t, run(t, "cmake", "-S", "testdata/cmake", "-B", build, "-DMPI_HOME="+prefix), `Found MPI_C: .*my mpi/lib/libmpi_abi.so`)
	run(t, "cmake", "--build", build)
	checkHello(t, filepath.Join(build, "hello"))
}

func TestPkgConfigGivesFlagsThatBuildAProgram(t *testing.T) {
	needLibrary(t, "pkg-config")
	binary := filepath.Join(t.TempDir(), "hello")
	flags := run(t, "PKG_CONFIG_PATH="+installed("lib/pkgconfig"), "pkg-config", "--cflags", "--libs", "muster")
	run(t, "sh", "-c", "cc "+hello+` -o "$0" `+flags, binary)
	checkHello(t, binary)
}

func TestProgramMayLinkTheLibraryOnlyThroughAnother(t *testing.T) {
	needLibrary(t)
	solver, binary := filepath.Join(t.TempDir(), "libsolver.so"), filepath.Join(t.TempDir(), "indirect")
	run(t, installed("bin/mpicc"), "-shared", "-fPIC", "-Dmain=solve", hello, "-o", solver)
	run(t, "cc", "testdata/indirect.c", solver, "-o", binary)
	expect(t, run(t, binary), "^1 ranks\nordinary stack\n$")
}

func TestHeaderIsCleanInOldCAndInCxx(t *testing.T) {
	needLibrary(t, "c++")
	binary := filepath.Join(t.TempDir(), "hello")
	for compiler, standard := range map[string]string{"bin/mpicc": "-std=c89", "bin/mpicxx": "-std=c++11"} {
		run(t, installed(compiler), standard, "-Wall", "-Wextra", "-pedantic", "-Werror", hello, "-o", binary)
		checkHello(t, binary)
	}
}

func TestErrorHandlerMayThrow(t *testing.T) {
	needLibrary(t, "c++")
	binary := filepath.Join(t.TempDir(), "throw")
	run(t, installed("bin/mpicxx"), "testdata/throw.cc", "-o", binary)
	expect(t, run(t, binary), "^caught 6\n$")
}

func TestShowPrintsTheCommandForAShell(t *testing.T) {
	needLibrary(t)
	binary := filepath.Join(t.TempDir(), `it's "$odd"`)
	run(t, "sh", "-c", run(t, installed("bin/mpicc"), "-show", hello, "-o", binary))
	checkHello(t, binary)
	if shown := run(t, "MUSTER_CXX=ccache clang++", installed("bin/mpicxx"), "-show", "-c", "a.cc"); !strings.HasPrefix(shown, "ccache clang++ -I") || strings.Contains(shown, "-lmpi") {
		t.Errorf("compiling with another compiler shows %s", shown)
	}
}

func TestMissingCompilerIsNamed(t *testing.T) {
	needLibrary(t)
	output, status := try(t, "MUSTER_CC=no-such-cc", installed("bin/mpicc"), hello)
	expect(t, output, "no-such-cc.*MUSTER_CC")
	if status == 0 {
		t.Error("mpicc succeeded")
	}
}

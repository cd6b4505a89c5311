package libmpi

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

// The tag peers adds what takes long: the Fortran libraries, and most of the cases.
var dropInTarget, dropInCases = "install-drop-in-c", "main callbacks"

var installDropIn = sync.OnceValue(func() error {
	output, err := exec.Command("make", "-j2", "-C", "../..", dropInTarget, "CFLAGS=-O0 -Werror", "PREFIX="+prefix, "BUILD="+installed("build")).CombinedOutput()
	if err != nil {
		return fmt.Errorf("make: %w\n%s", err, output)
	}
	return nil
})

func needDropIn(t *testing.T, tools ...string) {
	t.Helper()
	t.Parallel()
	needLibrary(t, tools...)
	if err := installDropIn(); err != nil {
		t.Fatal(err)
	}
}

// A peer is an installation of another MPI: Debian's, or one in the folder that a variable names.
type peer struct{ name, abi, variable string }

var (
	debianMPICH, debianOpenMPI = peer{"MPICH4", "mpich", ""}, peer{"OpenMPI4", "openmpi", ""}
	peers                      = []peer{debianMPICH, debianOpenMPI, {"MPICH5", "mpich", "MPICH5_PREFIX"}, {"OpenMPI5", "openmpi", "OPENMPI5_PREFIX"}}
)

// wrapper returns the command of a wrapper such as mpicc, with this machine's compilers in place of those that built it.
func (p peer) wrapper(t *testing.T, name string, args ...string) []string {
	t.Helper()
	path := name + "." + p.abi
	if p.variable != "" {
		if os.Getenv(p.variable) == "" {
			lacking(t, p.name+" in the folder that "+p.variable+" names")
		}
		path = filepath.Join(os.Getenv(p.variable), "bin", name)
		// This is the kind of run path that beats LD_LIBRARY_PATH, as conda-forge's programs have.
		args = append(args, "-Wl,--disable-new-dtags,-rpath,"+filepath.Join(os.Getenv(p.variable), "lib"))
	}
	needTools(t, path)
	return append(strings.Fields("MPICH_CC=cc OMPI_CC=cc MPICH_CXX=c++ OMPI_CXX=c++ MPICH_FC=gfortran OMPI_FC=gfortran"), append([]string{path}, args...)...)
}

var translatedPrograms sync.Map // of a peer's sync.Once

// translated returns the cases of testdata/dropin, as the peer's mpicc builds them.
func (p peer) translated(t *testing.T) string {
	t.Helper()
	binary := installed("translated-" + p.name)
	command := p.wrapper(t, "mpicc", "-w", "testdata/cases/main.c", "testdata/dropin/translated.c", "-o", binary)
	once, _ := translatedPrograms.LoadOrStore(p, new(sync.Once))
	once.(*sync.Once).Do(func() { run(t, command...) })
	return binary
}

func forEachPeer(t *testing.T, test func(*testing.T, peer)) {
	for _, p := range peers {
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			test(t, p)
		})
	}
}

func dropIn(ranks string, program ...string) []string {
	return job(ranks, append([]string{"--drop-in"}, program...)...)
}

func TestProgramsOfEachPeerRunOnMuster(t *testing.T) {
	needDropIn(t)
	forEachPeer(t, func(t *testing.T, p peer) {
		binary := p.translated(t)
		expect(t, run(t, dropIn("2", binary, "sum_and_greet")...), "^(rank . on Muste: sum 3, got (0 from 0|1 from 1)\n){2}$")
		list := run(t, binary)
		expect(t, list, "names_itself")
		for line := range strings.Lines(list) {
			fields := strings.Fields(line)
			run(t, dropIn(fields[2], binary, fields[1])...)
		}
	})
}

// The generated header has all of MPI 5.0 in the peer's ABI, so the cases of the standard ABI can use it.
func TestCProgramsInOtherABIs(t *testing.T) {
	needDropIn(t)
	for abi, library := range map[string]string{"mpich": "libmpi.so.12", "openmpi": "libmpi.so.40"} {
		t.Run(abi, func(t *testing.T) {
			t.Parallel()
			binary := filepath.Join(t.TempDir(), "cases")
			command := []string{"cc", "-w", "-pthread", "-I", installed("build/dropin/" + abi), "-o", binary}
			for _, file := range strings.Fields(dropInCases) {
				command = append(command, "testdata/cases/"+file+".c")
			}
			run(t, append(command, installed("lib/muster/"+library), "-lm")...)
			list := run(t, dropIn("1", binary)...)
			expect(t, list, `callbacks.c \w+ \d`)
			for line := range strings.Lines(list) {
				fields := strings.Fields(line)
				t.Run(fields[1], func(t *testing.T) {
					t.Parallel()
					run(t, dropIn(fields[2], binary, fields[1])...)
				})
			}
		})
	}
}

func TestRanksOfEveryABIShareAJob(t *testing.T) {
	needDropIn(t)
	first := []string{debianMPICH.translated(t), "sum_and_greet", ":", "-n", "1"}
	for want, second := range map[string][]string{
		"on Muste: sum 3, got 0 from": {debianOpenMPI.translated(t), "sum_and_greet"},
		"on Muste: sum 3, got 0\n":    {installed("cases"), "sum_and_greet"},
		"in Go: sum 3, got 0":         {os.Args[0], goRankArgument},
	} {
		expect(t, run(t, dropIn("1", slices.Concat(first, second)...)...), "rank 0 on Muste: sum 3, got 1 from 1", "rank 1 "+want)
	}
}

func TestDropInReachesSpawnedJobsOnOtherHosts(t *testing.T) {
	needDropIn(t)
	shell := writeFile(t, t.TempDir(), "ssh", "#!/bin/sh\nfor last; do :; done\nexec env -i REMOTE=1 PATH=/usr/bin:/bin sh -c \"$last\"\n")
	if err := os.Chmod(shell, 0o700); err != nil {
		t.Fatal(err)
	}
	output := run(t, "MUSTER_TCP_INTERFACES=lo", installed("bin/mpiexec"), "--drop-in", "-launcher-exec", shell, "-H", "elsewhere:2", "-n", "1",
		debianOpenMPI.translated(t), "spawn_a_copy")
	expect(t, output, "^child on Muster, remote\n$")
}

func TestLibraryThatIsOpenedByItsPathIsReplaced(t *testing.T) {
	needDropIn(t)
	dir := t.TempDir()
	opener := filepath.Join(dir, "opener")
	run(t, "cc", "testdata/dropin/opener.c", "-ldl", "-o", opener)
	run(t, "ln", "-s", writeFile(t, dir, "libmpi.so.40.30.4", ""), filepath.Join(dir, "libmpi.so"))
	for name, want := range map[string]string{
		filepath.Join(dir, "libmpi.so"):   "ABI of Open MPI",
		"libmpi.so":                       "ABI of Open MPI",
		"/none/libmpi-0123abcd.so.12.4.0": "ABI of MPICH",
		"libmpi_gnu_123.so.12":            "ABI of MPICH",
		"libmpi_cxx.so.40":                "ABI of Open MPI",
		mpich5(t, "lib/libmpi_abi.so.1"):  `go[\d.]+`,
	} {
		expect(t, run(t, with("LD_LIBRARY_PATH="+dir, dropIn("1", opener, name))...), "^Muster .*"+want+"\n$")
	}
	expect(t, run(t, dropIn("1", opener, "libmpi.so.12", "libmpi.so.40")...), "has loaded two MPIs, one with Open MPI's ABI")
	for _, order := range [][]string{{installed("lib/libmpi_abi.so.1"), mpich5(t, "lib/libmpi.so.12")}, {mpich5(t, "lib/libmpi.so.12"), installed("lib/libmpi_abi.so.1")}} {
		if output := run(t, append([]string{opener}, order...)...); strings.Count(output, "two MPIs, Muster and "+mpich5(t, "lib/libmpi.so.12")) != 1 {
			t.Errorf("want one notice of two MPIs in:\n%s", output)
		}
	}
}

func TestCxxProgramsOfOpenMPIRunWithOrWithoutItsClasses(t *testing.T) {
	needDropIn(t, "c++")
	binary := filepath.Join(t.TempDir(), "classes")
	run(t, debianOpenMPI.wrapper(t, "mpicxx", "testdata/dropin/classes.cc", "-o", binary)...)
	expect(t, run(t, with("LD_LIBRARY_PATH="+installed("lib/muster"), job("2", binary))...), "^2 ranks\n2 ranks\n$")
	run(t, debianOpenMPI.wrapper(t, "mpicxx", "-DCLASSES", "testdata/dropin/classes.cc", "-o", binary)...)
	expect(t, run(t, dropIn("2", binary)...), "^2 ranks\n2 ranks\n$")
}

func TestRanksOnAnotherLibraryAreNeverSilent(t *testing.T) {
	needDropIn(t)
	forEachPeer(t, func(t *testing.T, p peer) {
		// The variables keep the peers to this host's shared memory. The shell hides the program, and its failure.
		output, status := try(t, append([]string{"UCX_TLS=self,sm", "FI_PROVIDER=shm", "OMPI_MCA_btl=self"},
			job("2", "sh", "-c", `"$0" sum_and_greet; true`, p.translated(t))...)...)
		want, wantStatus := "runs on another MPI library, such as MPICH: add --drop-in", 0
		if p.abi == "openmpi" {
			want, wantStatus = "uses Open MPI, whose ranks cannot find each other under this mpirun: add --drop-in", 1
		}
		if strings.Count(output, want) != 1 || status != wantStatus || strings.Contains(output, "sum 1") {
			t.Errorf("exit status %d, want %d and one line with %q:\n%s", status, wantStatus, want, output)
		}
	})
}

func TestDropInWithoutItsLibrariesIsRefused(t *testing.T) {
	needLibrary(t)
	lone := filepath.Join(t.TempDir(), "mpirun")
	run(t, "cp", installed("bin/mpiexec"), lone)
	output, status := try(t, lone, "--drop-in", "-n", "1", "true")
	if expect(t, output, "installed without the C library"); status != 2 {
		t.Errorf("exit status %d", status)
	}
}

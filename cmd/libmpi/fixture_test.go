package libmpi

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"
)

// prefix is where the tests install the library, once. Its name has a space, as users' folders do.
var prefix string

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == goRankArgument {
		goRank()
		return
	}
	dir, err := os.MkdirTemp("", "libmpi")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	prefix = filepath.Join(dir, "my mpi")
	m.Run()
}

func installed(path string) string { return filepath.Join(prefix, path) }

// lacking skips a test that cannot run on this machine. In CI everything must run.
func lacking(t *testing.T, what string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("this test needs %s", what)
	}
	t.Skipf("this test needs %s", what)
}

func needTools(t *testing.T, tools ...string) {
	t.Helper()
	for _, tool := range tools {
		if _, err := exec.LookPath(tool); err != nil {
			lacking(t, tool)
		}
	}
}

var install = sync.OnceValue(func() error {
	sources, _ := filepath.Glob("testdata/cases/*.c")
	for _, command := range [][]string{
		{"make", "-C", "../..", "mpirun", "install-c", "PREFIX=" + prefix, "BUILD=" + installed("build")},
		{"ln", installed("build/mpirun"), installed("bin/mpiexec")},
		append([]string{installed("bin/mpicc"), "-Wall", "-Werror", "-pthread", "-o", installed("cases")}, append(sources, "-lm")...),
	} {
		if output, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", command[0], err, output)
		}
	}
	return nil
})

func needLibrary(t *testing.T, tools ...string) {
	t.Helper()
	if runtime.GOOS != "linux" {
		lacking(t, "Linux")
	}
	needTools(t, append(tools, "cc", "make")...)
	watchSources(t)
	if err := install(); err != nil {
		t.Fatal(err)
	}
}

// watchSources shows Go's test cache the files that only the commands read.
func watchSources(t *testing.T) {
	for _, root := range []string{".", "../mpirun", "../../internal", "../../fabric"} {
		if err := filepath.WalkDir(root, func(_ string, _ os.DirEntry, err error) error { return err }); err != nil {
			t.Fatal(err)
		}
	}
}

// mpich5 returns a path in an installation of MPICH 5, which has the standard ABI too.
func mpich5(t *testing.T, path string) string {
	t.Helper()
	root := os.Getenv("MPICH5_PREFIX")
	if root == "" {
		lacking(t, "MPICH 5 in the folder that MPICH5_PREFIX names")
	}
	return filepath.Join(root, path)
}

// try runs a command, which may start with NAME=VALUE pairs, and returns its output and exit status.
func try(t *testing.T, command ...string) (string, int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	output, err := exec.CommandContext(ctx, "env", command...).CombinedOutput()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return string(output), exit.ExitCode()
	} else if err != nil {
		t.Fatal(err)
	}
	return string(output), 0
}

func run(t *testing.T, command ...string) string {
	t.Helper()
	output, status := try(t, command...)
	if status != 0 {
		t.Fatalf("%s: exit status %d\n%s", strings.Join(command, " "), status, output)
	}
	return output
}

// job returns the command that runs a program on some ranks.
func job(ranks string, program ...string) []string {
	return append([]string{installed("bin/mpiexec"), "-n", ranks}, program...)
}

func with(variable string, command []string) []string { return append([]string{variable}, command...) }

func expect(t *testing.T, output string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(output) {
			t.Errorf("no match for %q in:\n%s", pattern, output)
		}
	}
}

func writeFile(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

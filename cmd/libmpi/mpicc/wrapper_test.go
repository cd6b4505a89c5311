package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

// TestMain lets the test's binary stand in for the wrapper, under a link of that name.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "mpicc" {
		main()
		return
	}
	os.Exit(m.Run())
}

// ask interprets a command line that may start with variables.
func ask(line string) (output string, command []string, err error) {
	words, variables := strings.Fields(line), map[string]string{}
	for ; strings.Contains(words[0], "="); words = words[1:] {
		name, value, _ := strings.Cut(words[0], "=")
		variables[name] = strings.ReplaceAll(value, ",", " ")
	}
	w, err := newWrapper(words[0], "/p", func(name string) string { return variables[name] })
	if err != nil {
		return "", nil, err
	}
	return w.interpret(words[1:])
}

const link = "-L/p/lib -Wl,-rpath,/p/lib -Wl,--enable-new-dtags -lmpi_abi"

func wantAnswers(t *testing.T, answers map[string]string) {
	t.Helper()
	for line, want := range answers {
		if got, command, err := ask(line); got != want || command != nil || err != nil {
			t.Errorf("%s prints %q, runs %q and fails with %v; want it to print %q", line, got, command, err, want)
		}
	}
}

func TestQueriesOfBothPeersAreAnswered(t *testing.T) {
	wantAnswers(t, map[string]string{
		"mpicc --showme:incdirs":   "/p/include",
		"mpicc -showme:libdirs":    "/p/lib",
		"mpicc --showme:libs":      "mpi_abi",
		"mpicc --showme:compile":   "-I/p/include",
		"mpicc -show-compile-info": "-I/p/include",
		"mpicc --showme:link":      link,
		"mpicc -show-link-info":    link,
		"mpicc -compile_info":      "cc -I/p/include",
		"mpicc -link_info":         "cc -I/p/include " + link,
		"mpicc -mpi-abi -show a.c": "cc -I/p/include a.c " + link,
		"mpic++ --showme:command":  "c++",
		"mpiCC --showme:command":   "c++",
		"mpicxx --showme -c a.cc":  "c++ -I/p/include -c a.cc",
		"mpicc -show -Xlinker -E":  "cc -I/p/include -Xlinker -E " + link,
	})
}

func TestVersionComesFirstAndInThreeParts(t *testing.T) {
	for line, runs := range map[string]string{"mpicc --showme:version": "", "mpicc -v": "cc -I/p/include -v"} {
		output, command, err := ask(line)
		if !regexp.MustCompile(`^\D+5\.0\.0, Muster `).MatchString(output) || strings.Join(command, " ") != runs || err != nil {
			t.Errorf("%s prints %q, runs %q and fails with %v", line, output, command, err)
		}
	}
	if output, _, _ := ask("mpicc -v -E a.c"); output != "" {
		t.Errorf("%q would land in the preprocessor's output", output)
	}
}

func TestCompilerIsChosenByOptionThenOursThenThePeersVariables(t *testing.T) {
	wantAnswers(t, map[string]string{
		"MPICH_CC=m mpicc -showme:command":                  "m",
		"MPICH_CC=m OMPI_CC=ccache,o mpicc -showme:command": "ccache o",
		"OMPI_CC=o MUSTER_CC=u mpicc -showme:command":       "u",
		"MUSTER_CC=u mpicc -showme:command -cc=a":           "a",
		"OMPI_CC=, MPICH_CXX=x mpicc -showme:command":       "cc",
		"OMPI_CC=o MPICH_CXX=x mpicxx -showme:command":      "x",
		"OMPI_CXX=x mpiCC -showme:command":                  "x",
		"OMPI_CXX=x mpic++ -cxx=a -show -c":                 "a -I/p/include -c",
	})
}

func TestFlagVariablesAddToOurs(t *testing.T) {
	const set = "OMPI_CPPFLAGS=-DA,-I/x OMPI_CFLAGS=-fopenmp OMPI_CXXFLAGS=-w OMPI_LDFLAGS=-L/y OMPI_LIBS=-lm "
	wantAnswers(t, map[string]string{
		set + "mpicc -show -c":        "cc -I/p/include -DA -I/x -fopenmp -c",
		set + "mpicxx -showme:link":   "-w -L/p/lib -Wl,-rpath,/p/lib -Wl,--enable-new-dtags -L/y -lmpi_abi -lm",
		set + "mpicc -showme:incdirs": "/p/include /x",
		set + "mpicc -showme:libs":    "mpi_abi m",
	})
}

func TestOptionThatCannotBeHonouredIsRefusedByName(t *testing.T) {
	for _, option := range []string{"-showme:colour", "-cc=", "-static-mpi", "-profile=mpe"} {
		if _, _, err := ask("mpicc a.c " + option); err == nil || !strings.Contains(err.Error(), option) {
			t.Errorf("%s fails with %v", option, err)
		}
	}
}

func TestWrapperRefusesToRunItself(t *testing.T) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	mpicc := filepath.Join(t.TempDir(), "mpicc")
	if err := os.Symlink(self, mpicc); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	command := exec.CommandContext(ctx, mpicc, "a.c")
	command.Env = []string{"PATH=" + filepath.Dir(mpicc), "MPICH_CC=mpicc"}
	if output, err := command.CombinedOutput(); err == nil || !strings.Contains(string(output), "MPICH_CC names this wrapper") {
		t.Errorf("it printed %q and failed with %v", output, err)
	}
}

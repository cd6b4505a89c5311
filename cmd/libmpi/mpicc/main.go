// Command mpicc runs the C compiler with the flags that Muster's C library needs. Installed as mpicxx, mpic++ or mpiCC,
// it runs the C++ compiler, and as mpifort, mpif90 or mpif77 the Fortran compiler. It finds the headers and the libraries
// beside its own folder.
//
// It answers the queries, and honours the variables, of Open MPI's and MPICH's wrappers, since build tools know those.
package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/muster-mpi/muster/internal/param"
)

func main() {
	name := filepath.Base(os.Args[0])
	err := run(name, os.Args[1:])
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		os.Exit(exit.ExitCode())
	} else if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
		os.Exit(1)
	}
}

func run(name string, args []string) error {
	if _, err := param.Load(os.Environ()); err != nil { // It finds misspelt settings.
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	w, err := newWrapper(name, filepath.Dir(filepath.Dir(self)), os.Getenv)
	if err != nil {
		return err
	}
	if len(args) == 0 {
		fmt.Println(w.usage())
		return errors.New("no input files")
	}
	output, command, err := w.interpret(args)
	if output != "" {
		fmt.Println(output)
	}
	if err != nil || command == nil {
		return err
	}
	for _, word := range w.compiler { // As with MPICH_CC=$CC after CC=mpicc, which would never end.
		if sameProgram(word, self) {
			return fmt.Errorf("%s names this wrapper: it must name a compiler, such as cc", w.compilerFrom)
		}
	}
	path, err := exec.LookPath(command[0])
	if err != nil {
		return fmt.Errorf("%w (%s names the compiler)", err, w.compilerFrom)
	}
	if w.checksComponents(command) {
		return runCheckingComponents(name, path, command)
	}
	return syscall.Exec(path, command, os.Environ())
}

func sameProgram(name, path string) bool {
	found, err := exec.LookPath(name)
	if err != nil {
		return false
	}
	a, errA := os.Stat(found)
	b, errB := os.Stat(path)
	return errA == nil && errB == nil && os.SameFile(a, b)
}

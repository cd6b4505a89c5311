// Command mpicc runs the C compiler with the flags that Muster's C library needs. Installed under a name with cxx or
// ++ in it, it runs the C++ compiler. It finds the header and the library beside its own folder.
package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/muster-mpi/muster/internal/param"
)

const usage = `Usage: %s [ARGUMENTS OF THE COMPILER]

Runs %s with the flags for Muster's mpi.h and libmpi_abi. %s names another compiler.

  -show             print the command instead of running it
  -showme:compile   print the flags for compiling
  -showme:link      print the flags for linking
`

func main() {
	name := filepath.Base(os.Args[0])
	if err := run(name, os.Args[1:]); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
		os.Exit(1)
	}
}

func run(name string, args []string) error {
	settings, err := param.Load(os.Environ())
	if err != nil {
		return err
	}
	setting := param.CCompiler
	if strings.Contains(name, "cxx") || strings.Contains(name, "++") {
		setting = param.CXXCompiler
	}
	compiler := setting.In(settings)
	if len(args) == 0 {
		fmt.Printf(usage, name, compiler, setting.Name)
		return fmt.Errorf("no input files")
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	command, show := compose(filepath.Dir(filepath.Dir(self)), strings.Fields(compiler), args)
	if show {
		fmt.Println(quoted(command))
		return nil
	}
	path, err := exec.LookPath(command[0])
	if err != nil {
		return fmt.Errorf("%w (%s names the compiler)", err, setting.Name)
	}
	return syscall.Exec(path, command, os.Environ())
}

// compose returns the command line, or the part of it that args ask to be shown.
func compose(prefix string, compiler, args []string) (command []string, show bool) {
	lib := filepath.Join(prefix, "lib")
	compile := []string{"-I" + filepath.Join(prefix, "include")}
	// The new tags give a run path that LD_LIBRARY_PATH overrides, so the program can run on another MPI library.
	link := []string{"-L" + lib, "-Wl,-rpath," + lib, "-Wl,--enable-new-dtags", "-lmpi_abi"}
	var passed []string
	for _, arg := range args {
		switch strings.Replace(arg, "--show", "-show", 1) {
		case "-showme:compile":
			return compile, true
		case "-showme:link":
			return link, true
		case "-show", "-showme", "-link-info", "-link_info":
			show = true
		case "-compile-info", "-compile_info":
			show, link = true, nil
		case "-c", "-S", "-E", "-M", "-MM", "-fsyntax-only":
			passed, link = append(passed, arg), nil
		default:
			passed = append(passed, arg)
		}
	}
	if slices.Equal(passed, []string{"-v"}) { // With a library to link, the compiler would look for main.
		link = nil
	}
	return slices.Concat(compiler, compile, passed, link), show
}

var (
	plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)
	// CMake and a shell both understand -I"a b", but only a shell "-Ia b".
	flagAndRest = regexp.MustCompile(`(?s)^(-[IL]|-Wl,)?(.*)$`)
	escaper     = strings.NewReplacer(`\`, `\\`, `"`, `\"`, `$`, `\$`, "`", "\\`")
)

func quoted(command []string) string {
	words := slices.Clone(command)
	for i, word := range words {
		if !plainWord.MatchString(word) {
			parts := flagAndRest.FindStringSubmatch(word)
			words[i] = parts[1] + `"` + escaper.Replace(parts[2]) + `"`
		}
	}
	return strings.Join(words, " ")
}

package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Given p%x for the buffer of a bind(C) procedure, where p is allocatable or a pointer, gfortran (12 to 16 at least) adds
// the component's offset to p's own address, and leaves it there. The library cannot tell, so the wrapper looks for that
// statement in the compiler's dump of the program. p(:)%x is compiled correctly.

// checksComponents is false for gfortran behind another program, such as ccache, which would not pass the dump on.
func (w *wrapper) checksComponents(command []string) bool {
	_, err := os.Stat(descriptorPath(2))
	return err == nil && w.language.name == languageFortran.name && strings.Contains(filepath.Base(command[0]), "gfortran") &&
		!slices.ContainsFunc(command, func(arg string) bool { return strings.HasPrefix(arg, "-fdump-tree-") })
}

// The compiler opens the pipe by this name, so that it inherits make's descriptors as they are.
func descriptorPath(fd uintptr) string { return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), fd) }

func runCheckingComponents(name, path string, command []string) error {
	dump, to, err := os.Pipe()
	if err != nil {
		return err
	}
	defer dump.Close()
	option := "-fdump-tree-original-lineno=" + descriptorPath(to.Fd())
	compiler := exec.Command(path, append(command[1:], option)...)
	compiler.Stdin, compiler.Stdout, compiler.Stderr = os.Stdin, os.Stdout, os.Stderr
	found := make(chan []string)
	go func() { found <- miscompiledComponents(dump) }()
	err = compiler.Run()
	to.Close()
	for _, warning := range <-found {
		fmt.Fprintf(os.Stderr, "%s: %s\n", name, warning)
	}
	return err
}

var (
	position  = regexp.MustCompile(`\[([^\[\]]+:\d+):\d+[^\[\]]*\] `)
	movesData = regexp.MustCompile(`^\s*(\S+?)(?:\.|->)data = \(void \*[^)]*\) &.*(?:\.|->)data>?\)(?:\[0\]\.|->)(\w+)\S*;`)
	temporary = regexp.MustCompile(`^\w+\.\d+$`)
	anyCall   = regexp.MustCompile(`^\s*(\w+) \(.*&cfi\.\d+`)
	mpiName   = regexp.MustCompile(`^p?mpi(x?)_(\w)(\w*?)(?:_c)?(?:_f08ts)?$`)
)

// miscompiledComponents returns a warning for each MPI call that follows a statement which moves an array's address.
func miscompiledComponents(dump io.Reader) (warnings []string) {
	var component string
	lines := bufio.NewReader(dump)
	for {
		line, err := lines.ReadString('\n')
		if err != nil {
			return warnings
		}
		if !strings.Contains(line, "data = ") && (component == "" || !strings.Contains(line, "cfi.")) {
			continue
		}
		statement := position.ReplaceAllString(line, "")
		if m := movesData.FindStringSubmatch(statement); m != nil && !temporary.MatchString(m[1]) {
			component = m[2]
		} else if call := anyCall.FindStringSubmatch(statement); call != nil && component != "" {
			if m, at := mpiName.FindStringSubmatch(call[1]), position.FindStringSubmatch(line); m != nil && at != nil {
				warnings = append(warnings, fmt.Sprintf("%s: warning: in this MPI%s%s, write ARRAY(:)%%%s with a colon for each dimension: "+
					"gfortran corrupts an allocatable or pointer array for ARRAY%%%[4]s, unless that is its first component",
					at[1], strings.ToUpper(m[1]+"_"+m[2]), m[3], component))
			}
			component = ""
		}
	}
}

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
//
// After q => p%x, it finds the start of a section of q as if the components lay one after another. The wrapper sees that
// only if the pointer is set earlier in the same file.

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
	position      = regexp.MustCompile(`\[([^\[\]]+:\d+):\d+[^\[\]]*\] `)
	movesData     = regexp.MustCompile(`^\s*(\S.*?)(?:\.|->)data = \(void \*[^)]*\) &(.*(?:\.|->)data)>?\)(?:\[0\]\.|->)(\w+)\S*;`)
	aims          = regexp.MustCompile(`^\s*(\S.*?)(?:\.|->)(?:data = [^N]|span = 0;)`) // NON_LVALUE_EXPR changes nothing
	aimsAtField   = regexp.MustCompile(`^\s*(\S.*?)(?:\.|->)data = \(void \*[^)]*\) &.*(?:\.|->)\w+;`)
	startsSection = regexp.MustCompile(`^\s*parm\.\d+\.data = (\w.*?)(?:\.|->)data \+ `)
	temporary     = regexp.MustCompile(`^\w+\.\d+$`)
	anyCall       = regexp.MustCompile(`^\s*(\w+) \(.*&cfi\.\d+`)
	mpiName       = regexp.MustCompile(`^p?mpi(x?)_(\w)(\w*?)(?:_c)?(?:_f08ts)?$`)
)

const (
	componentAdvice = "write ARRAY(:)%%%s with a colon for each dimension: " +
		"gfortran corrupts an allocatable or pointer array for ARRAY%%%[1]s, unless that is its first component"
	sectionAdvice = "pass a whole pointer, or a section of the array itself as in ARRAY(2:4)%COMPONENT: " +
		"gfortran passes the wrong address for a section of a pointer to components"
)

// miscompiledComponents returns a warning for each MPI call that follows one of those statements.
func miscompiledComponents(dump io.Reader) (warnings []string) {
	var advice string
	toComponents := map[string]bool{} // by pointer
	lines := bufio.NewReader(dump)
	for {
		line, err := lines.ReadString('\n')
		if err != nil {
			return warnings
		}
		if !strings.Contains(line, "data = ") && !strings.Contains(line, "span = ") && (advice == "" || !strings.Contains(line, "cfi.")) {
			continue
		}
		statement := position.ReplaceAllString(line, "")
		if m := movesData.FindStringSubmatch(statement); m != nil && !temporary.MatchString(m[1]) && mentions(m[2], m[1]) {
			advice = fmt.Sprintf(componentAdvice, m[3])
		} else if m := aimsAtField.FindStringSubmatch(statement); m != nil {
			toComponents[m[1]] = true
		} else if m := startsSection.FindStringSubmatch(statement); m != nil && toComponents[m[1]] {
			advice = sectionAdvice
		} else if m := aims.FindStringSubmatch(statement); m != nil {
			delete(toComponents, m[1])
		} else if call := anyCall.FindStringSubmatch(statement); call != nil && advice != "" {
			if m, at := mpiName.FindStringSubmatch(call[1]), position.FindStringSubmatch(line); m != nil && at != nil {
				warnings = append(warnings, fmt.Sprintf("%s: warning: in this MPI%s%s, %s", at[1], strings.ToUpper(m[1]+"_"+m[2]), m[3], advice))
			}
			advice = ""
		}
	}
}

// mentions reports whether an expression ends with an array's own address. In q => p%x it ends with another's.
func mentions(expression, array string) bool {
	before, found := strings.CutSuffix(strings.TrimRight(strings.TrimSuffix(expression, "data"), ".->"), array)
	return found && strings.TrimRight(before, " (<*") != before
}

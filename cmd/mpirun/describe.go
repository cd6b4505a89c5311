package main

import (
	"fmt"
	"io"
	"runtime"
	"strings"

	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/release"
)

const usage = `Usage: mpirun [FLAGS] PROGRAM [ARGUMENTS] [: [FLAGS] PROGRAM [ARGUMENTS]]...

Starts the ranks of a job on this machine or on other hosts. PROGRAM is any
executable, or a Go package folder or .go file, which is built first. A flag
takes one dash or two.
`

func printHelp(w io.Writer) {
	fmt.Fprint(w, usage)
	for _, group := range flagGroups() {
		fmt.Fprintf(w, "\n%s:\n", group.title)
		for _, f := range group.flags {
			fmt.Fprintln(w, " ", strings.TrimSpace(strings.ReplaceAll(f.names, " ", ", ")+" "+f.values))
			printIndented(w, f.help)
		}
	}
}

func printVersion(w io.Writer) {
	fmt.Fprintf(w, "mpirun (Muster) %s, MPI 5.0, %s %s/%s\n", release.Version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

func printSettings(w io.Writer) {
	for _, setting := range param.All() {
		fmt.Fprintf(w, "%s=%s\n", setting.Name, setting.Default)
		printIndented(w, setting.Help)
	}
}

// printIndented wraps text to fit 80 columns.
func printIndented(w io.Writer, text string) {
	const indent, width = "     ", 80
	line := indent
	for word := range strings.FieldsSeq(text) {
		if len(line)+1+len(word) > width {
			fmt.Fprintln(w, line)
			line = indent
		}
		line += " " + word
	}
	if line != indent {
		fmt.Fprintln(w, line)
	}
}

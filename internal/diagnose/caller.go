package diagnose

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"runtime"
	"strings"
)

var (
	// A frame of the library proper, or of what starts its goroutines.
	libraryFrame = regexp.MustCompile(`^(github\.com/muster-mpi/muster/(internal/|(mpi|rma|mpiio|checkpoint|mpitest)\.)|(runtime|sync|testing)\.)`)
	goWait       = regexp.MustCompile(`/(?:mpi|rma)\.(\S+\.)?(Wait\w*)$`)
	cEntry       = regexp.MustCompile(`^main\.enter([A-Z]\w*)$`)
	capital      = regexp.MustCompile(`(.)([A-Z])`)
)

// A caller is what a waiting goroutine's stack tells.
type caller struct {
	function string // the C function, or the Go function that waits for requests
	source   string // the line of a Go program
}

func callerOf(stack []uintptr, inC bool) (c caller) {
	frames := runtime.CallersFrames(stack)
	for more := len(stack) > 0; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		switch entry, wait := cEntry.FindStringSubmatch(frame.Function), goWait.FindStringSubmatch(frame.Function); {
		case inC && entry != nil:
			words := capital.ReplaceAllString(entry[1], "${1}_$2")
			return caller{function: "MPI_" + words[:1] + strings.ToLower(words[1:])}
		case inC:
		case !libraryFrame.MatchString(frame.Function) || strings.HasSuffix(frame.File, "_test.go"):
			c.source = fmt.Sprintf("%s:%d", path.Base(frame.File), frame.Line)
			return c
		case wait != nil:
			c.function = wait[2]
		}
	}
	return c
}

// name returns the call as the program knows it, given the operation that it waits for.
func (c caller) name(op string) string {
	if strings.HasPrefix(strings.TrimPrefix(c.function, "MPI_"), "Wait") {
		return c.function + " for " + op
	}
	return cmp.Or(c.function, op)
}

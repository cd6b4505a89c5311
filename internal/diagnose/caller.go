package diagnose

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"

	"github.com/muster-mpi/muster/internal/progress"
)

var (
	libraryFrame = regexp.MustCompile(`^github\.com/muster-mpi/muster/(internal/|fabric/|(mpi|rma|mpiio|checkpoint|pool|mpitest)\.)`)
	// The calls that do not share the name of what they wait or poll for.
	goCall  = regexp.MustCompile(`/(?:mpi|rma)\.(\S+\.)?((?:Wait|Test|GetStatus|Iprobe|Improbe|Parrived|Accept|Connect|Join|Spawn)\w*)(\[\.\.\.\])?$`)
	cEntry  = regexp.MustCompile(`^main\.enter([A-Z]\w*)$`)
	capital = regexp.MustCompile(`(.)([A-Z])`)
)

// A Frame is a call in the program's own code. Without debug information it has no File and Line.
type Frame struct {
	Function string
	File     string `json:",omitzero"` // without its folder
	Line     int    `json:",omitzero"`
}

// A Native looks into a program that is not in Go.
type Native interface {
	// Frames returns those of a stack that are the program's own, innermost first.
	Frames(stack []uintptr) []Frame
	// Places says where the program's threads are. Only if the job is ending may that disturb them.
	Places(ending bool) []Place
}

// A Caller is the stack of a call by the program.
type Caller struct {
	Stack  progress.Stack
	Native Native // nil for a Go program
}

// String returns "at halo.c:12", or "in exchange" without debug information, or else "".
func (c Caller) String() string { return whereOf(c.locate()) }

// locate returns the innermost line that is known, and the function that made the call if that is not its line.
func (c Caller) locate() (source, within string) {
	var frames []Frame
	if c.Native != nil {
		frames = c.Native.Frames(c.Stack.Native)
	} else {
		frames = programFrames(c.Stack.Go)
	}
	i := slices.IndexFunc(frames, func(f Frame) bool { return f.Line > 0 })
	if i >= 0 {
		source = fmt.Sprintf("%s:%d", frames[i].File, frames[i].Line)
	}
	if i != 0 && len(frames) > 0 {
		within = frames[0].Function
	}
	return source, within
}

func whereOf(source, within string) string {
	switch {
	case source != "" && within != "":
		return "in " + within + ", called from " + source
	case within != "":
		return "in " + within
	case source != "":
		return "at " + source
	}
	return ""
}

func goFrames(stack []uintptr) func(yield func(runtime.Frame) bool) {
	return func(yield func(runtime.Frame) bool) {
		frames := runtime.CallersFrames(stack)
		for more := len(stack) > 0; more; {
			var frame runtime.Frame
			frame, more = frames.Next()
			if !yield(frame) {
				return
			}
		}
	}
}

func programFrames(stack []uintptr) (frames []Frame) {
	for frame := range goFrames(stack) {
		if isProgram(frame) {
			frames = append(frames, Frame{path.Base(frame.Function), path.Base(frame.File), frame.Line})
		}
	}
	return frames
}

// modules are the first elements of the paths of the program's modules. Like the standard library's, they need no dot.
var modules = sync.OnceValue(func() []string {
	names := []string{"main", "command-line-arguments"}
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(build.Deps, &build.Main) {
			name, _, _ := strings.Cut(module.Path, "/")
			names = append(names, name)
		}
	}
	return names
})

// isProgram reports whether a frame is neither Muster's nor the standard library's.
func isProgram(frame runtime.Frame) bool {
	first, _, nested := strings.Cut(frame.Function, "/")
	if !nested {
		first, _, _ = strings.Cut(first, ".")
	}
	switch {
	case strings.HasSuffix(frame.File, "_test.go"):
		return true
	case libraryFrame.MatchString(frame.Function) || path.Base(frame.File) == "_testmain.go":
		return false
	}
	return strings.Contains(first, ".") || slices.Contains(modules(), first)
}

// A call is the C function that the program has called, or the Go function if goCall matches that.
type call struct{ function string }

func (c Caller) call() (found call) {
	for frame := range goFrames(c.Stack.Go) {
		switch entry, named := cEntry.FindStringSubmatch(frame.Function), goCall.FindStringSubmatch(frame.Function); {
		case c.Native != nil && entry != nil:
			words := capital.ReplaceAllString(entry[1], "${1}_$2")
			return call{"MPI_" + words[:1] + strings.ToLower(words[1:])}
		case c.Native != nil:
		case isProgram(frame):
			return found
		case named != nil:
			found.function = named[2]
		}
	}
	return found
}

// name returns the call as the program knows it, given the operation that it waits for.
func (c call) name(op string) string {
	if strings.HasPrefix(strings.TrimPrefix(c.function, "MPI_"), "Wait") {
		return c.function + " for " + op
	}
	return cmp.Or(c.function, op)
}

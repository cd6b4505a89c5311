package diagnose

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"runtime/pprof"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
)

// A Place is where a goroutine or thread of the program is, if that is not in a blocking MPI call.
type Place struct {
	Runs   bool   `json:",omitzero"`
	In     string `json:",omitzero"` // the library function in which it waits
	Frames []Frame
	InMPI  bool `json:"-"` // a thread, within some call
}

// Foremost returns the places that a report has room for, each once, and those that run first.
func Foremost(places []Place) []Place {
	const mostPlaces, mostFrames = 3, 3
	places = slices.DeleteFunc(places, func(p Place) bool { return len(p.Frames) == 0 })
	for i := range places {
		places[i].Frames = places[i].Frames[:min(len(places[i].Frames), mostFrames)]
	}
	// "running" sorts before "waiting".
	slices.SortStableFunc(places, func(a, b Place) int { return cmp.Compare(a.describe(lineRange{}), b.describe(lineRange{})) })
	places = slices.CompactFunc(places, func(a, b Place) bool { return a.describe(lineRange{}) == b.describe(lineRange{}) })
	return places[:min(len(places), mostPlaces)]
}

// A lineRange is the lines of one function on which some ranks were found.
type lineRange struct{ first, last int }

func (r *lineRange) add(p Place) {
	if len(p.Frames) > 0 {
		line := p.Frames[0].Line
		r.first, r.last = min(cmp.Or(r.first, line), line), max(r.last, line)
	}
}

// describe shows lines in place of the line of a top frame that runs.
func (p Place) describe(lines lineRange) string {
	var calls []string
	if p.In != "" {
		calls = append(calls, p.In)
	}
	for i, frame := range p.Frames {
		line := strconv.Itoa(frame.Line)
		if i == 0 && p.Runs {
			line = strconv.Itoa(lines.first)
			if lines.last > lines.first {
				line += fmt.Sprint("-", lines.last)
			}
		}
		if frame.Line > 0 {
			frame.Function += fmt.Sprintf(" (%s:%s)", frame.File, line)
		}
		calls = append(calls, frame.Function)
	}
	if p.Runs {
		return "running in " + strings.Join(calls, ", called from ")
	}
	return "waiting in " + strings.Join(calls, ", called from ")
}

const rankLabel = "muster.rank"

// Claim marks the calling goroutine, and those that it starts, as those of one of the ranks that share a process.
func Claim(name string) {
	pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), pprof.Labels(rankLabel, name)))
}

// Goroutines reads the stacks of a process, once for all the ranks in it that are asked at the same time.
type Goroutines struct {
	mu      sync.Mutex
	records []string // each has the program counters of some goroutines, and then their labels
	taken   atomic.Uint64
}

// Places returns those of the goroutines that Claim has given a name, or for "" of all.
func (g *Goroutines) Places(name string) (places []Place) {
	label := fmt.Sprintf("%q:%q", rankLabel, name)
	for _, record := range g.read() {
		if name != "" && !strings.Contains(record, label) {
			continue
		}
		_, counters, _ := strings.Cut(record, " @ ")
		counters, _, _ = strings.Cut(counters, "\n")
		var stack []uintptr
		for word := range strings.FieldsSeq(counters) {
			pc, _ := strconv.ParseUint(word, 0, 64) // Zero is no frame.
			stack = append(stack, uintptr(pc))
		}
		places = append(places, placeOf(stack))
	}
	return Foremost(places)
}

func (g *Goroutines) read() []string {
	seen := g.taken.Load()
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.taken.Load() == seen {
		var text bytes.Buffer
		_ = pprof.Lookup("goroutine").WriteTo(&text, 1) // A buffer takes everything.
		g.records = strings.Split(text.String(), "\n\n")
		g.taken.Add(1)
	}
	return g.records
}

// placeOf returns no frames for a goroutine that is blocked in MPI.
func placeOf(stack []uintptr) Place {
	p, callee := Place{Runs: true}, ""
	for frame := range goFrames(stack) {
		if isProgram(frame) {
			break
		}
		callee = frame.Function
		switch {
		case strings.HasSuffix(callee, "/progress.(*Engine).Wait"):
			return Place{}
		case callee == "runtime.gopark", strings.HasPrefix(callee, "syscall.Syscall"):
			p.Runs = false
		}
	}
	if !p.Runs {
		p.In = cmp.Or(statements[callee], callee[strings.LastIndex(callee, "/")+1:])
	}
	p.Frames = programFrames(stack)
	return p
}

// statements names what the compiler has turned into calls.
var statements = map[string]string{
	"runtime.chanrecv1": "a channel receive", "runtime.chanrecv2": "a channel receive", "runtime.chansend1": "a channel send",
	"runtime.selectgo": "a select", "runtime.block": "a select",
}

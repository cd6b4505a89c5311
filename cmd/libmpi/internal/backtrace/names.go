//go:build linux

package backtrace

import (
	"cmp"
	"debug/dwarf"
	"debug/elf"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/muster-mpi/muster/internal/diagnose"
)

// names is what has been read of an object's symbols and debug information.
type names struct {
	readSymbols, readDebug sync.Once
	symbols                []elf.Symbol
	debug                  *dwarf.Data // nil if there is none

	lookups sync.Map // by address
}

// A lookup is the search for the lines of an address.
type lookup struct {
	done   chan struct{}
	frames []diagnose.Frame
}

var (
	mpiFunction  = regexp.MustCompile(`^(P?MPIX?_[A-Z]|pmpi_|_start$)`) // also a profiling library's
	systemHeader = regexp.MustCompile(`/include/c\+\+/|/include/.*/bits/|/lib/(gcc|clang)/`)
)

// Frames returns those of a stack that are the program's own, innermost first.
func (p *Process) Frames(stack []uintptr) (frames []diagnose.Frame) {
	const enoughLines = 3
	lines := 0
	for _, pc := range stack {
		m := p.mappingOf(uint64(pc))
		if lines >= enoughLines || m == nil || m.is(mpiLibrary) || m.is(systemLibrary) || m.object() == nil {
			continue
		}
		o := m.object()
		found := slices.Clone(o.linesOf(uint64(pc)-o.bias, &p.patience))
		if found == nil {
			found = []diagnose.Frame{{}}
		}
		// The symbol has the namespace and class too.
		if outer := &found[len(found)-1]; outer.Function == "" || strings.HasPrefix(o.symbolOf(uint64(pc)-o.bias), "_Z") {
			outer.Function = cmp.Or(p.functionAt(uint64(pc)), path.Base(m.path))
		}
		for _, frame := range found {
			if mpiFunction.MatchString(frame.Function) || systemHeader.MatchString(frame.File) {
				continue
			}
			if frame.Line > 0 {
				frame.File = path.Base(frame.File)
				lines++
			}
			frames = append(frames, frame)
		}
	}
	return frames
}

// functionAt returns the name of a symbol as a programmer would write it, or "".
func (p *Process) functionAt(pc uint64) string {
	const longest = 100
	m := p.mappingOf(pc)
	if m == nil || m.object() == nil {
		return ""
	}
	name, _, _ := strings.Cut(m.object().symbolOf(pc-m.object().bias), ".") // as in solve.constprop.0
	if strings.HasPrefix(name, "_Z") && p.Demangle != nil {
		name = strings.ReplaceAll(cmp.Or(p.Demangle(name), name), "(anonymous namespace)::", "")
		name, _, _ = strings.Cut(name, "(")
	}
	return name[:min(len(name), longest)]
}

func (o *object) symbolOf(address uint64) (name string) {
	o.readSymbols.Do(func() {
		var err error
		if o.symbols, err = o.file.Symbols(); err != nil {
			o.symbols, _ = o.file.DynamicSymbols() // Without any there is no name.
		}
	})
	for _, s := range o.symbols {
		// Of a function's aliases, the shortest is the usual one.
		if elf.ST_TYPE(s.Info) == elf.STT_FUNC && address-s.Value < s.Size && (name == "" || len(s.Name) < len(name)) {
			name = s.Name
		}
	}
	return name
}

// linesOf returns the calls that were inlined at an address, and last the function that has it.
func (o *object) linesOf(address uint64, p *patience) []diagnose.Frame {
	known, started := o.lookups.LoadOrStore(address, &lookup{done: make(chan struct{})})
	l := known.(*lookup)
	if !started {
		go func() {
			defer close(l.done)
			defer func() { _ = recover() }() // Package dwarf does not promise to survive a damaged file.
			o.readDebug.Do(func() { o.debug = o.openDebug() })
			if o.debug != nil {
				l.frames = findLines(o.debug, address)
			}
		}()
	}
	if !p.await(l.done) {
		return nil
	}
	return l.frames
}

// A patience bounds the time spent on debug information, since a rank must answer in time. Lines that take longer to
// find are there for the next question.
type patience struct {
	mu      sync.Mutex
	left    time.Duration
	renewed time.Time
}

// await reports whether done was closed in time.
func (p *patience) await(done <-chan struct{}) bool {
	const allowance, period = 800 * time.Millisecond, 2 * time.Second
	p.mu.Lock()
	defer p.mu.Unlock()
	begun := time.Now()
	if begun.Sub(p.renewed) > period {
		p.left, p.renewed = allowance, begun
	}
	defer func() { p.left -= time.Since(begun) }()
	select {
	case <-done:
		return true
	case <-time.After(max(p.left, time.Millisecond)):
		return false
	}
}

// openDebug does not use elf.File.DWARF, which would copy every section.
func (o *object) openDebug() *dwarf.Data {
	section := func(name string) []byte {
		switch s := o.file.Section(".debug_" + name); {
		case s == nil || s.Type == elf.SHT_NOBITS:
			return nil
		case s.Flags&elf.SHF_COMPRESSED != 0:
			data, _ := s.Data() // What is missing gives no lines.
			return data
		default:
			return o.image[s.Offset : s.Offset+s.Size]
		}
	}
	data, err := dwarf.New(section("abbrev"), nil, nil, section("info"), section("line"), nil, section("ranges"), section("str"))
	if err != nil {
		return nil
	}
	for _, name := range []string{"addr", "line_str", "str_offsets", "rnglists"} {
		_ = data.AddSection(".debug_"+name, section(name)) // It knows these.
	}
	return data
}

func findLines(data *dwarf.Data, address uint64) (frames []diagnose.Frame) {
	entries := data.Reader()
	unit, err := entries.SeekPC(address)
	if err != nil {
		return nil
	}
	table, err := data.LineReader(unit)
	if err != nil || table == nil {
		return nil
	}
	// LineReader.SeekPC needs the sequences in order, which an optimizer does not keep.
	var frame diagnose.Frame
	for last, next := (dwarf.LineEntry{EndSequence: true}), (dwarf.LineEntry{}); table.Next(&next) == nil; last = next {
		if !last.EndSequence && last.File != nil && last.Address <= address && address < next.Address {
			frame.File, frame.Line = last.File.Name, last.Line
		}
	}
	for _, function := range slices.Backward(functionsAt(data, entries, unit, address)) {
		frame.Function = nameOf(data, function)
		frames = append(frames, frame)
		file, _ := function.Val(dwarf.AttrCallFile).(int64)
		line, _ := function.Val(dwarf.AttrCallLine).(int64)
		frame = diagnose.Frame{}
		if files := table.Files(); uint64(file) < uint64(len(files)) && files[file] != nil {
			frame.File, frame.Line = files[file].Name, int(line)
		}
	}
	if frames == nil {
		return []diagnose.Frame{frame}
	}
	return frames
}

// functionsAt returns the function of a unit that has an address, and those that are inlined in it there. It looks into
// every function, since Fortran's contained procedures lie outside the code of their hosts.
func functionsAt(data *dwarf.Data, entries *dwarf.Reader, unit *dwarf.Entry, address uint64) (functions []*dwarf.Entry) {
	for unit.Children {
		e, err := entries.Next()
		if err != nil || e == nil || e.Tag == unit.Tag {
			break
		}
		if e.Tag != dwarf.TagSubprogram && e.Tag != dwarf.TagInlinedSubroutine {
			continue
		}
		ranges, _ := data.Ranges(e)
		if slices.ContainsFunc(ranges, func(r [2]uint64) bool { return r[0] <= address && address < r[1] }) {
			if e.Tag == dwarf.TagSubprogram {
				functions = nil
			}
			functions = append(functions, e)
		}
	}
	return functions
}

// nameOf follows an inlined or out-of-line copy of a function to its declaration.
func nameOf(data *dwarf.Data, e *dwarf.Entry) string {
	const mostSteps = 4
	for entries, steps := data.Reader(), 0; e != nil && steps < mostSteps; steps++ {
		if name, ok := e.Val(dwarf.AttrName).(string); ok {
			return name
		}
		origin, ok := cmp.Or(e.Val(dwarf.AttrAbstractOrigin), e.Val(dwarf.AttrSpecification)).(dwarf.Offset)
		if !ok {
			break
		}
		entries.Seek(origin)
		e, _ = entries.Next()
	}
	return ""
}

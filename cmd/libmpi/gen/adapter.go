package main

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// adapters returns the Go code that turns the words of each C call into a call of its Go function.
func adapters(functions []function, goFuncs map[string]goFunc) (string, error) {
	var list, bodies text
	unused := maps.Clone(goFuncs)
	imports := map[string]bool{}
	for _, f := range functions {
		if !f.entersGo() {
			continue
		}
		m, found := goFuncs[f.binding]
		if !found {
			return "", fmt.Errorf("%s has no Go function %s", f.name, f.binding)
		}
		delete(unused, f.binding)
		a := adapter{function: f}
		if err := a.bind(m); err != nil {
			return "", fmt.Errorf("%s does not fit %s: %w", f.binding, f.name, err)
		}
		list.line("enter%s,", camelCase(f.name))
		a.write(&bodies)
		if pkg, _, ok := strings.Cut(f.constant, "."); ok {
			imports[pkg] = true
		}
	}
	if len(unused) > 0 {
		return "", fmt.Errorf("no row of functions.txt leads to the exported %v", slices.Sorted(maps.Keys(unused)))
	}
	var t text
	for _, pkg := range slices.Sorted(maps.Keys(imports)) {
		t.line("import \"github.com/muster-mpi/muster/internal/%s\"", pkg)
	}
	t.line("\nvar entries = [...]func(*frame, *upcall) int{\n%s}\n\n%s%s", list.String(), recordedCalls(functions), bodies.String())
	return t.String(), nil
}

// An adapter is the code round one call of a Go function.
type adapter struct {
	function
	before, args, results, after []string
	fails                        bool
}

// bind gives each C parameter, in order, to the next Go parameter if that fits, and otherwise to the next result.
// The lengths of arrays are left out, since slices carry them.
func (a *adapter) bind(m goFunc) error {
	ins, outs := m.params, m.results
	if len(ins) > 0 && ins[0] == "*Call" {
		ins, a.args = ins[1:], []string{"&c"}
	}
	if a.constant != "" && len(ins) > 0 {
		ins = ins[:len(ins)-1]
	}
	if a.fails = len(outs) > 0 && outs[len(outs)-1] == "error"; a.fails {
		outs = outs[:len(outs)-1]
	}
	for left := a.unbound(); len(left)+len(ins)+len(outs) > 0; {
		if code, taken, ok := a.match(inputs, first(ins), left); ok {
			if err := a.checkInput(ins[0], left[:taken]); err != nil {
				return err
			}
			a.input(code)
			ins, left = ins[1:], left[taken:]
		} else if code, taken, ok := a.match(outputs, first(outs), left); ok {
			if p := a.params[left[0]]; p.direction == "in" {
				return fmt.Errorf("%s is in, but gets the result %s", p.name, outs[0])
			}
			a.output(code, left[:taken])
			outs, left = outs[1:], left[taken:]
		} else if len(left) > 0 {
			return fmt.Errorf("no conversion takes %q to the parameters %v or the results %v", a.params[left[0]], ins, outs)
		} else {
			return fmt.Errorf("the row has nothing for the parameters %v and the results %v", ins, outs)
		}
	}
	if a.constant != "" {
		a.args = append(a.args, a.constant)
	}
	return nil
}

// checkInput refuses the Go types that are copies of the program's memory for a parameter that the call must write.
func (a *adapter) checkInput(goType string, params []int) error {
	if len(params) > 0 && a.params[params[0]].direction != "in" && slices.Contains([]string{"[]int", "[]bool", "[][3]int", "[]*Datatype"}, goType) {
		return fmt.Errorf("%s is written, but %s is a copy", a.params[params[0]].name, goType)
	}
	return nil
}

func first(list []string) string {
	if len(list) == 0 {
		return ""
	}
	return list[0]
}

func (f function) unbound() []int {
	var left []int
	for i, p := range f.params {
		if !slices.ContainsFunc(f.params, func(array param) bool { return array.length == p.name }) {
			left = append(left, i)
		}
	}
	return left
}

var usesCall = regexp.MustCompile(`\bc\b`)

func (a *adapter) input(code string) {
	if usesCall.MatchString(code) {
		name := fmt.Sprintf("p%d", len(a.args))
		a.before, code = append(a.before, name+" := "+code), name
	}
	a.args = append(a.args, code)
}

func (a *adapter) output(code string, params []int) {
	name := fmt.Sprintf("r%d", len(a.results))
	a.results, a.after = append(a.results, name), append(a.after, strings.ReplaceAll(code, "$r", name))
	for _, i := range params {
		switch p := a.params[i]; {
		case p.isArray:
			a.before = append(a.before, a.expand("c.requireArray($0, %0, #0)", []int{i}))
		case p.stars != "" && p.shape() != "Status*": // A null status is MPI_STATUS_IGNORE.
			a.before = append(a.before, a.expand("c.require($0, #0)", []int{i}))
		}
	}
}

func (a *adapter) write(t *text) {
	t.line("\nfunc enter%s(a *frame, up *upcall) int {", camelCase(a.name))
	if a.large {
		t.line("c := Call{name: %q, upcall: up, large: true}", a.name)
	} else {
		t.line("c := Call{name: %q, upcall: up}", a.name)
	}
	if !a.anytime {
		a.before = slices.Insert(a.before, 0, "c.requireStarted()")
	}
	if a.isTool() {
		a.before = slices.Insert(a.before, 0, "c.enterTools()", "defer leaveTools()")
	}
	if len(a.before) > 0 {
		t.line("%s\nif c.refusal != nil {\nreturn c.finish(c.refusal)\n}", strings.Join(a.before, "\n"))
	}
	results := a.results
	if a.fails {
		results = append(results, "err")
	} else {
		t.line("var err error")
	}
	if len(results) > 0 {
		t.WriteString(strings.Join(results, ", ") + " := ")
	}
	t.line("%s(%s)", a.binding, strings.Join(a.args, ", "))
	t.line("%s\n}", strings.Join(append(a.after, "return c.finish(err)"), "\n"))
}

func goConstants(constants []section) string {
	var t text
	t.line("const (")
	for _, s := range constants {
		for _, v := range s.values {
			t.line("%s = %s", v[0], v[1])
		}
	}
	t.line(")")
	return t.String()
}

package main

import (
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"github.com/muster-mpi/muster/internal/bufpool"
	"github.com/muster-mpi/muster/internal/fastpath"
)

var fastConstants = []struct {
	name  string
	value any
}{
	{"Free", fastpath.Free}, {"Wanted", fastpath.Wanted}, {"HeldByFront", fastpath.HeldByFront}, {"Deferred", fastpath.Deferred},
	{"Traced", fastpath.Traced}, {"AnyLost", fastpath.AnyLost},
	{"SlowSend", fastpath.SlowSend}, {"SlowReceive", fastpath.SlowReceive}, {"Lost", fastpath.Lost},
	{"LineSize", fastpath.LineSize}, {"CellCount", fastpath.CellCount}, {"InlineSize", fastpath.InlineSize},
	{"Eager", fastpath.Eager}, {"UnexpectedCost", fastpath.UnexpectedCost},
}

// A mirror is the C declarations of Go structs, with the assertions that hold both languages to one layout.
type mirror struct {
	structs, cAsserts, goAsserts text
	declared                     map[reflect.Type]bool
	pointedTo                    []reflect.Type
}

// fastPathLayout returns the front's view of package fastpath, and Go code that does not compile once that is stale.
func fastPathLayout() (header, asserts string) {
	m := mirror{declared: map[reflect.Type]bool{}}
	m.pointedTo = []reflect.Type{reflect.TypeFor[fastpath.Rank](), reflect.TypeFor[fastpath.Comm]()}
	for i := 0; i < len(m.pointedTo); i++ {
		m.declare(m.pointedTo[i])
	}
	var h, g text
	h.line("// %s\n\n// The state of internal/fastpath.\n#pragma once\n\n#include <stddef.h>\n#include <stdint.h>\n\nenum {", notice)
	for _, c := range fastConstants {
		h.line("\tFAST_%s = %d,", strings.ToUpper(snakeCase(c.name)), c.value)
		m.goAsserts.line("_ = same[fastpath.%s-%d]", c.name, c.value)
	}
	h.line("\tFAST_SMALLEST_BUFFER = %d,\n};\n%s\n%s", bufpool.Smallest, m.structs.String(), strings.TrimSpace(m.cAsserts.String()))
	g.line("import (\n\"unsafe\"\n\n\"github.com/muster-mpi/muster/internal/fastpath\"\n)\n")
	g.line("// An error here means that package fastpath has changed: adapt front/ring.h, and run go generate ./cmd/libmpi.")
	g.line("func _() {\nvar same [1]int\n%s}", m.goAsserts.String())
	return h.String(), g.String()
}

func (m *mirror) declare(t reflect.Type) {
	if m.declared[t] {
		return
	}
	m.declared[t] = true
	var fields text
	name := "struct fast_" + snakeCase(t.Name())
	for i := range t.NumField() {
		f := t.Field(i)
		member := snakeCase(f.Name)
		if f.Name == "_" || f.Name == "Inline" { // C has no blank name, and inline is a keyword.
			member = map[string]string{"_": fmt.Sprint("padding", i), "Inline": "payload"}[f.Name]
		}
		fields.line("\t%s;", m.declaration(f.Type, member, true))
		m.cAsserts.line("_Static_assert(offsetof(%s, %s) == %d, \"%s.%s\");", name, member, f.Offset, t.Name(), f.Name)
		if f.IsExported() {
			m.goAsserts.line("_ = same[unsafe.Offsetof(fastpath.%s{}.%s)-%d]", t.Name(), f.Name, f.Offset)
		}
	}
	m.structs.line("\n%s {\n%s};", name, fields.String())
	m.cAsserts.line("_Static_assert(sizeof(%s) == %d, %q);", name, t.Size(), t.Name())
	m.goAsserts.line("_ = same[unsafe.Sizeof(fastpath.%s{})-%d]", t.Name(), t.Size())
}

// declaration declares name in C. A struct that is held by value must be complete first.
func (m *mirror) declaration(t reflect.Type, name string, byValue bool) string {
	if method, isAddress := t.MethodByName("Pointer"); isAddress {
		return m.declaration(method.Type.Out(0).Elem(), "*"+name, false)
	}
	switch {
	case t.PkgPath() == "sync/atomic":
		return strings.ToLower(t.Name()) + "_t " + name
	case t.Kind() == reflect.Array:
		return m.declaration(t.Elem(), fmt.Sprintf("%s[%d]", name, t.Len()), byValue)
	case t.Kind() == reflect.Struct && byValue:
		m.declare(t)
	case t.Kind() == reflect.Struct:
		m.pointedTo = append(m.pointedTo, t)
	case t.Kind() == reflect.Bool:
		return "_Bool " + name
	case t.Kind() == reflect.Int:
		return "int64_t " + name
	default:
		return t.Kind().String() + "_t " + name
	}
	return "struct fast_" + snakeCase(t.Name()) + " " + name
}

var wordStart = regexp.MustCompile(`([a-z])([A-Z])`)

func snakeCase(name string) string {
	return strings.ToLower(wordStart.ReplaceAllString(name, "${1}_$2"))
}

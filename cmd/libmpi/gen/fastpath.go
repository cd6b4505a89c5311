package main

import (
	"cmp"
	"fmt"
	"go/token"
	"reflect"
	"regexp"
	"strings"

	"github.com/muster-mpi/muster/internal/bufpool"
	"github.com/muster-mpi/muster/internal/coll"
	"github.com/muster-mpi/muster/internal/fastpath"
	"github.com/muster-mpi/muster/internal/window"
)

var fastConstants = []struct {
	name  string
	value any
}{
	{"fastpath.Free", fastpath.Free},
	{"fastpath.Wanted", fastpath.Wanted},
	{"fastpath.HeldByFront", fastpath.HeldByFront},
	{"fastpath.Deferred", fastpath.Deferred},
	{"fastpath.Traced", fastpath.Traced},
	{"fastpath.Sampled", fastpath.Sampled},
	{"fastpath.AnyLost", fastpath.AnyLost},
	{"fastpath.Noticed", fastpath.Noticed},
	{"fastpath.SlowSend", fastpath.SlowSend},
	{"fastpath.SlowReceive", fastpath.SlowReceive},
	{"fastpath.Lost", fastpath.Lost},
	{"fastpath.LineSize", fastpath.LineSize},
	{"fastpath.CellCount", fastpath.CellCount},
	{"fastpath.InlineSize", fastpath.InlineSize},
	{"fastpath.Eager", fastpath.Eager},
	{"fastpath.Synchronous", fastpath.Synchronous},
	{"fastpath.Finish", fastpath.Finish},
	{"fastpath.IDSize", fastpath.IDSize},
	{"fastpath.WorkMatcher", fastpath.WorkMatcher},
	{"fastpath.UnexpectedCost", fastpath.UnexpectedCost},
	{"bufpool.Smallest", bufpool.Smallest},
	{"coll.FrontMostMembers", coll.FrontMostMembers},
	{"coll.FrontSlotsInTurn", coll.FrontSlotsInTurn},
	{"coll.FrontChunkCount", coll.FrontChunkCount},
	{"coll.FrontInSlot", coll.FrontInSlot},
	{"coll.FrontKindShift", coll.FrontKindShift},
	{"coll.FrontRootShift", coll.FrontRootShift},
	{"coll.FrontSizeMask", coll.FrontSizeMask},
	{"coll.Barrier", uint8(coll.Barrier)},
	{"coll.Bcast", uint8(coll.Bcast)},
	{"coll.Gather", uint8(coll.Gather)},
	{"coll.Scatter", uint8(coll.Scatter)},
	{"coll.Allgather", uint8(coll.Allgather)},
	{"coll.Alltoall", uint8(coll.Alltoall)},
	{"coll.Alltoallv", uint8(coll.Alltoallv)},
	{"coll.Reduce", uint8(coll.Reduce)},
	{"coll.Allreduce", uint8(coll.Allreduce)},
	{"coll.ReduceScatterBlock", uint8(coll.ReduceScatterBlock)},
	{"coll.Scan", uint8(coll.Scan)},
	{"window.FrontUnfenced", window.FrontUnfenced},
	{"window.FrontFenced", window.FrontFenced},
	{"window.FrontFencedAndUsed", window.FrontFencedAndUsed},
	{"window.FrontClosed", window.FrontClosed},
	{"window.FrontStarted", window.FrontStarted},
	{"window.FrontUnchecked", window.FrontUnchecked},
	{"window.FrontHeldShared", window.FrontHeldShared},
	{"window.FrontHeldExclusive", window.FrontHeldExclusive},
	{"window.FrontLocks", window.FrontLocks},
	{"window.FrontFences", window.FrontFences},
	{"window.FrontFenceAsserts", window.FrontFenceAsserts},
	{"window.FrontExclusiveBit", window.FrontExclusiveBit},
	{"window.FrontWaitersBit", window.FrontWaitersBit},
}

// A mirror is the C declarations of Go structs, with the assertions that hold both languages to one layout.
type mirror struct {
	structs, cAsserts, goAsserts text
	declared                     map[reflect.Type]bool
	pointedTo                    []reflect.Type
}

// fastPathLayout returns the front's view of the state of the fast calls, and Go code that does not compile once that is stale.
func fastPathLayout() (header, asserts string) {
	m := mirror{declared: map[reflect.Type]bool{}}
	m.pointedTo = []reflect.Type{
		reflect.TypeFor[fastpath.Rank](), reflect.TypeFor[fastpath.Comm](), reflect.TypeFor[window.SharedWindow](), reflect.TypeFor[coll.SharedSegment](),
	}
	for i := 0; i < len(m.pointedTo); i++ {
		m.declare(m.pointedTo[i])
	}
	var h, g text
	h.line("// %s\n\n// The state of the fast calls.\n#pragma once\n\n#include <stddef.h>\n#include <stdint.h>\n", notice)
	for _, c := range fastConstants {
		_, name, _ := strings.Cut(strings.Replace(c.name, ".Front", ".", 1), ".")
		h.line("#define FAST_%s %#x", strings.ToUpper(snakeCase(name)), c.value)
		m.goAsserts.line("_ = same[%s-%#x]", c.name, c.value)
	}
	h.line("%s\n%s", m.structs.String(), strings.TrimSpace(m.cAsserts.String()))
	g.line("import (\n\"unsafe\"\n")
	for _, pkg := range []string{"bufpool", "coll", "fastpath", "window"} {
		g.line("\"github.com/muster-mpi/muster/internal/%s\"", pkg)
	}
	g.line(")\n\n// An error here means that the state of the fast calls has changed: adapt the front, and run go generate ./cmd/libmpi.")
	g.line("func _() {\nvar same [1]int\n%s}", m.goAsserts.String())
	return h.String(), g.String()
}

func (m *mirror) declare(t reflect.Type) {
	if m.declared[t] {
		return
	}
	m.declared[t] = true
	var fields text
	name := structName(t)
	for i := range t.NumField() {
		f := t.Field(i)
		member := snakeCase(f.Name)
		if f.Name == "_" || f.Name == "Inline" { // C has no blank name, and inline is a keyword.
			member = map[string]string{"_": fmt.Sprint("padding", i), "Inline": "payload"}[f.Name]
		}
		fields.line("\t%s;", m.declaration(f.Type, member, true))
		m.cAsserts.line("_Static_assert(offsetof(%s, %s) == %d, \"%s.%s\");", name, member, f.Offset, t.Name(), f.Name)
		if f.IsExported() {
			m.goAsserts.line("_ = same[unsafe.Offsetof(%s{}.%s)-%d]", t, f.Name, f.Offset)
		}
	}
	m.structs.line("\n%s {\n%s};", name, fields.String())
	m.cAsserts.line("_Static_assert(sizeof(%s) == %d, %q);", name, t.Size(), t.Name())
	if token.IsExported(t.Name()) {
		m.goAsserts.line("_ = same[unsafe.Sizeof(%s{})-%d]", t, t.Size())
	}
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
	return structName(t) + " " + name
}

// structName names an anonymous struct after its first field.
func structName(t reflect.Type) string {
	return "struct fast_" + snakeCase(cmp.Or(t.Name(), t.Field(0).Name))
}

var wordStart = regexp.MustCompile(`([a-z]|^ID)([A-Z])`)

func snakeCase(name string) string {
	return strings.ToLower(wordStart.ReplaceAllString(name, "${1}_$2"))
}

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// A peer is the ABI of another MPI library, from a table such as abi/mpich.txt.
type peer struct {
	name     string
	handles  []peerHandle
	sections map[string][][2]string // the others, by title; a bare word has no value
	standard []section              // the constants of the standard ABI
}

// A peerHandle is a number, or the name of an object with its size and its index in Fortran.
type peerHandle struct {
	name, kind, value, size, index string
}

func (h peerHandle) isObject() bool { return h.size != "" }

func (h peerHandle) expression() string {
	if h.isObject() {
		return "(uintptr_t)" + h.value
	}
	return h.value
}

// generatePeer returns the generated sources of a drop-in library, by name. The others are in the folder dropin.
func generatePeer(dir, name string) (map[string]string, error) {
	functions, constants, types, err := readTables(dir)
	if err != nil {
		return nil, err
	}
	table, err := os.ReadFile(filepath.Join(dir, "abi", name+".txt"))
	if err != nil {
		return nil, err
	}
	p := parsePeer(name, string(table), constants)
	return map[string]string{
		"mpi.h":     p.header(functions, types),
		"peer.h":    p.declarations(functions),
		"tables.c":  p.tables(functions),
		"quick.c":   p.entries(functions, true),
		"entries.c": p.entries(functions, false),
		"fortran.c": p.fortran(functions),
	}, nil
}

func parsePeer(name, table string, standard []section) peer {
	p := peer{name: name, sections: map[string][][2]string{}, standard: standard}
	title, size := "", ""
	for _, row := range rows(table) {
		if strings.HasPrefix(row, "[") {
			title, size, _ = strings.Cut(strings.Trim(row, "[]"), " ")
			continue
		}
		for word := range strings.FieldsSeq(row) {
			name, value, _ := strings.Cut(word, "=")
			if kind, isHandle := strings.CutPrefix(title, "MPI_"); isHandle {
				value, index, _ := strings.Cut(value, ":")
				p.handles = append(p.handles, peerHandle{name, kind, value, size, index})
			} else {
				p.sections[title] = append(p.sections[title], [2]string{name, value})
			}
		}
	}
	return p
}

func valueIn(pairs [][2]string, name string) string {
	if i := slices.IndexFunc(pairs, func(pair [2]string) bool { return pair[0] == name }); i >= 0 {
		return pairs[i][1]
	}
	return ""
}

func (p peer) standardValue(name string) string {
	for _, s := range p.standard {
		if value := valueIn(s.values, name); value != "" {
			return value
		}
	}
	return ""
}

// integer returns the peer's value of a constant that is no handle.
func (p peer) integer(name string) string {
	if other := valueIn(p.sections["fallbacks"], name); other != "" {
		name = other
	}
	if value := valueIn(p.sections["integers"], name); value != "" {
		return value
	}
	return p.standardValue(name)
}

func number(text string) int {
	n, err := strconv.ParseInt(text, 0, 64)
	if err != nil {
		panic(err)
	}
	return int(n)
}

func (p peer) withholds(f function) bool {
	return slices.ContainsFunc(p.sections["withheld"], func(pattern [2]string) bool {
		matches, _ := filepath.Match(pattern[0], f.name) // A bad pattern matches nothing.
		return matches
	})
}

func (p peer) hasObjects() bool { return p.handles[0].isObject() }

// handle returns the code for a predefined handle of the standard. One that the peer lacks is like any that is made later.
func (p peer) handle(name string) string {
	if i := slices.IndexFunc(p.handles, func(h peerHandle) bool { return h.name == name }); i >= 0 {
		return p.handles[i].expression()
	}
	value := p.standardValue(name)
	if strings.HasPrefix(value, "MPI_") {
		return p.handle(value)
	}
	return "MUSTER_TAGGED(" + value + ")"
}

// types declares the peer's handles and status, and the objects that its handles point to.
func (p peer) types(t *text, prefix string) {
	for _, kind := range handleKinds {
		if p.hasObjects() || kind == "File" {
			t.line("typedef struct peer_%s_object *%s%[1]s;", kind, prefix)
		} else {
			t.line("typedef int %s%s;", prefix, kind)
		}
	}
	var fields []string
	for _, field := range p.sections["status"] {
		fields = append(fields, field[0])
	}
	t.line("typedef struct { int %s; } %sStatus, %[2]sF08_status;", strings.Join(fields, ", "), prefix)
	if !p.hasObjects() {
		t.line("#define MUSTER_TAGGED(handle) (0x80000000u | (uint32_t)(handle))")
		return
	}
	t.line("#define MUSTER_TAGGED(handle) ((uintptr_t)(handle) << 1 | 1)")
	for _, h := range p.handles {
		t.line("extern char %s[%s] __attribute__((visibility(\"default\")));", h.value, h.size)
	}
}

// header is an mpi.h with all of MPI 5.0 in the peer's ABI, for the Fortran procedures and the tests.
func (p peer) header(functions []function, types string) string {
	var t text
	t.line("// %s\n\n#pragma once\n\n#include <stdint.h>\n\n#pragma GCC visibility push(default)\n", notice)
	p.types(&t, "MPI_")
	for _, kind := range handleKinds {
		t.line("#define MUSTER_KIND_%s %s", kind, p.standardValue(nullOf(kind)))
	}
	for _, s := range p.standard {
		s.values = slices.Clone(s.values)
		for i, v := range s.values {
			switch callback := valueIn(p.sections["callbacks"], v[0]); {
			case slices.Contains(handleKinds, strings.TrimPrefix(s.form, "MPI_")):
				s.values[i][1] = "(uintptr_t)" + p.handle(v[0])
			case callback != "":
				t.line("int %s(void);", callback)
				s.values[i][1] = "(void (*)(void))" + callback
			default:
				s.values[i][1] = p.integer(v[0])
			}
		}
		s.declare(&t)
	}
	for line := range strings.Lines(types) {
		isOwn := strings.Contains(line, "MPI_ABI_") || strings.Contains(line, "MPI_F08_status")
		if strings.HasPrefix(line, "typedef") && strings.HasSuffix(line, ";\n") && !isOwn {
			t.WriteString(line)
		}
	}
	t.line("extern MPI_Fint *MPI_F_STATUS_IGNORE, *MPI_F_STATUSES_IGNORE;")
	t.line("extern MPI_F08_status *MPI_F08_STATUS_IGNORE, *MPI_F08_STATUSES_IGNORE;")
	for _, f := range functions {
		t.line("%s;\n%s;", f.prototype(""), f.prototype("P"))
		if p.withholds(f) {
			t.line("#define %s P%[1]s", f.name)
		}
		if f.binding == byCast {
			f.name = olderName.Replace(f.name)
			t.line("%s;\n%s;", f.prototype(""), f.prototype("P"))
		}
	}
	t.line("\n#pragma GCC visibility pop")
	return t.String()
}

var olderName = strings.NewReplacer("_toint", "_c2f", "_fromint", "_f2c")

// declarations is what dropin/translate.h needs: the peer's names, its conversions, and the standard's functions.
func (p peer) declarations(functions []function) string {
	var t text
	t.line("// %s\n\n#pragma once\n", notice)
	p.types(&t, "peer_")
	for _, h := range p.handles {
		t.line("#define PEER_%s (%s)", h.name, h.expression())
	}
	for _, s := range p.standard {
		for _, v := range s.values {
			if !slices.Contains(handleKinds, strings.TrimPrefix(s.form, "MPI_")) {
				t.line("#define PEER_%s (%s)", v[0], p.integer(v[0]))
			}
		}
	}
	for _, v := range p.sections["integers"] {
		if strings.HasPrefix(v[0], "OMPI_") {
			t.line("#define PEER_%s (%s)", v[0], v[1])
		}
	}
	p.conversions(&t)
	t.line("\nstruct muster_standard {")
	for _, f := range functions {
		t.line("\t__typeof__(%s) *%[1]s;", f.name)
	}
	t.line("};")
	return t.String()
}

// tables defines the peer's objects and predefined callbacks, and lists its handles and the standard's functions.
func (p peer) tables(functions []function) string {
	var t, known, predefined, indexes, byIndex text
	t.line("// %s\n\n#include \"translate.h\"\n", notice)
	for _, h := range p.handles {
		if h.isObject() {
			t.line("EXPORT __attribute__((aligned(64))) char %s[%s];", h.value, h.size)
		}
		standard := p.standardHandle(h.name)
		known.line("\t{%s, %s},", h.expression(), standard)
		if h.index != "" && standard != "NO_HANDLE" {
			indexes.line("\t[%s] = %s + 1,", standard, h.index)
			byIndex.line("\t[KIND_OF(%s)][%s] = %s,", p.standardValue(nullOf(h.kind)), h.index, standard)
		}
	}
	for _, s := range p.standard {
		for _, v := range s.values {
			if slices.Contains(handleKinds, strings.TrimPrefix(s.form, "MPI_")) && !strings.HasPrefix(v[1], "MPI_") {
				predefined.line("\t[%s] = %s,", v[1], p.handle(v[0]))
			}
		}
	}
	t.line("const struct known_handle muster_known_handles[] = {\n\t{0, 0},\n%s\t{0, NO_HANDLE},\n};", known.String())
	t.line("const size_t muster_known_handle_count = %d;", len(p.handles))
	t.line("const handle_bits muster_predefined_handles[FIRST_MADE] = {\n%s};", predefined.String())
	if p.hasObjects() {
		t.line("const uint8_t muster_fortran_indexes[FIRST_MADE] = {\n%s};", indexes.String())
		t.line("const uint16_t muster_fortran_handles[KINDS][FORTRAN_INDEXES] = {\n%s};", byIndex.String())
	}
	defined := map[string]bool{}
	for _, c := range p.sections["callbacks"] {
		if _, role, _ := strings.Cut(strings.NewReplacer("COMM_", "", "TYPE_", "", "WIN_", "").Replace(c[0]), "_"); !defined[c[1]] {
			t.line("DEFINE_%s(%s)", role, c[1])
		}
		defined[c[1]] = true
	}
	for _, name := range p.sections["missing"] {
		t.line("MISSING(%s);", name[0])
	}
	t.line("const char muster_standard_names[] =")
	for _, f := range functions {
		t.line("\t\"P%s\\0\"", f.name)
	}
	t.line(";")
	return t.String()
}

// standardHandle returns the code for what one of the peer's predefined handles stands for.
func (p peer) standardHandle(name string) string {
	if other := valueIn(p.sections["synonyms"], name); other != "" {
		name = other
	}
	switch value := p.standardValue(name); {
	case value != "":
		return value
	case name == "MPI_LB" || name == "MPI_UB":
		return fmt.Sprintf("%s_MARKER", name[4:])
	}
	return "NO_HANDLE"
}

package main

import (
	"cmp"
	"hash/crc32"
	"strings"
)

func (p param) String() string {
	declaration := strings.TrimSpace(p.base + " " + p.stars + p.name)
	if p.isConst {
		declaration = "const " + declaration
	}
	if p.isArray {
		declaration += "[]" + p.tail
	}
	return declaration
}

func (f function) prototype(prefix string) string {
	var params []string
	for _, p := range f.params {
		params = append(params, p.String())
	}
	return f.result + " " + prefix + f.name + "(" + cmp.Or(strings.Join(params, ", "), "void") + ")"
}

func header(functions []function, constants []section, types string) string {
	var t text
	t.line("/* %s */\n\n/* MPI 5.0 with the standard ABI. */", notice)
	t.line("#ifndef MPI_H_ABI\n#define MPI_H_ABI\n\n#include <stdint.h>\n")
	t.line("#ifdef __cplusplus\nextern \"C\" {\n#endif")
	for _, s := range constants {
		s.declare(&t)
	}
	t.line("\n%s\n/* Other names of the handle conversions, from before the ABI. */", types)
	older := strings.NewReplacer("_toint", "_c2f", "_fromint", "_f2c")
	for _, f := range functions {
		if f.binding == byCast {
			t.line("#define %s %s\n#define P%[1]s P%[2]s", older.Replace(f.name), f.name)
		}
	}
	chapter := ""
	for _, f := range functions {
		if f.chapter != chapter {
			chapter = f.chapter
			t.line("\n/* %s. */", chapter)
		}
		t.line("%s;\n%s;", f.prototype(""), f.prototype("P"))
	}
	t.line("\n#ifdef __cplusplus\n}\n#endif\n\n#endif")
	return t.String()
}

func (s section) declare(t *text) {
	t.line("")
	if name, isEnum := strings.CutPrefix(s.form, "enum"); isEnum {
		var members []string
		for _, v := range s.values {
			members = append(members, "\t"+v[0]+" = "+v[1])
		}
		if name != "" {
			t.WriteString("typedef ")
		}
		t.line("%s {\n%s\n}%s;", s.form, strings.Join(members, ",\n"), name)
		return
	}
	for _, v := range s.values {
		if s.form == "define" {
			t.line("#define %s %s", v[0], v[1])
		} else {
			t.line("#define %s ((%s)%s)", v[0], s.form, v[1])
		}
	}
}

// frontEntries defines the PMPI_ names, and each MPI_ name as a weak alias.
func frontEntries(functions []function) string {
	var t, names text
	t.line("// %s\n\n#include \"fast_window.h\"\n", notice)
	for _, f := range functions {
		switch f.binding {
		case inC:
			continue
		case byCast:
			t.line("%s { return (%s)(intptr_t)%s; }", f.prototype("P"), f.result, f.params[0].name)
		default:
			t.line("%s { %s; }", f.prototype("P"), f.frontBody())
			names.line("\t%q,", f.name)
		}
		t.line("PROFILED(%s);", f.name)
	}
	t.line("\nconst char *const muster_entry_names[] = {\n%s};", names.String())
	return t.String()
}

func (f function) frontBody() string {
	var names, words []string
	for _, p := range f.params {
		names, words = append(names, p.name), append(words, "W("+p.name+")")
	}
	frame := cmp.Or(strings.Join(words, ", "), "0")
	body := "ENTER(" + f.entryName() + ", " + frame + ")"
	switch {
	case f.aside:
		return "return muster_abort((intptr_t[]){" + frame + "})"
	case f.quick:
		macro, isKind := strings.CutPrefix(f.constant, "coll.") // Several collectives share a binding.
		if !isKind {
			macro = f.binding
		}
		return "QUICK_" + macro + "(" + strings.Join(names, ", ") + "); " + body
	}
	return body
}

func (f function) entryName() string { return "MUSTER_ENTRY_" + camelCase(f.name) }

// entryNumbers numbers the functions that enter Go. The checksum tells a front from the engine of another table or layout.
func entryNumbers(functions []function, layout string) string {
	var t, list, prototypes text
	for _, f := range functions {
		if f.entersGo() {
			list.line("\t%s,", f.entryName())
			prototypes.line("%s", f.prototype(""))
		}
	}
	t.line("// %s\n\n#pragma once\n\n#define MUSTER_TABLE %#xu\n", notice, crc32.ChecksumIEEE([]byte(prototypes.String()+layout)))
	t.line("enum {\n%s};", list.String())
	return t.String()
}

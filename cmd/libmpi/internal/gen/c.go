package main

import (
	"cmp"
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
	t.line("\n%s\n/* Other names of the handle conversions, from before the ABI. */\ntypedef int MPI_Fint;", types)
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

// shims defines the PMPI_ names, and each MPI_ name as a weak alias. Those that enter Go are numbered in order.
func shims(functions []function) string {
	var t text
	t.line("// %s\n\n//go:build cgo && linux\n\n#include \"local.h\"\n", notice)
	entry := 0
	for _, f := range functions {
		switch f.binding {
		case inC:
			continue
		case byCast:
			t.line("%s { return (%s)(intptr_t)%s; }", f.prototype("P"), f.result, f.params[0].name)
		default:
			var words []string
			for _, p := range f.params {
				words = append(words, "W("+p.name+")")
			}
			enter := "ENTER"
			if f.aside {
				enter = "ENTER_ASIDE"
			}
			if f.quick {
				names := strings.NewReplacer("W(", "", ")", "").Replace(strings.Join(words, ", "))
				enter = "QUICK_" + f.binding + "(" + names + "); " + enter
			}
			t.line("%s { %s(%d, %s); }", f.prototype("P"), enter, entry, cmp.Or(strings.Join(words, ", "), "0"))
			entry++
		}
		t.line("PROFILED(%s);", f.name)
	}
	return t.String()
}

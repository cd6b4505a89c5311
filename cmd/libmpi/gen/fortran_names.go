package main

import (
	"fmt"
	"slices"
	"strings"
)

// label is the name in C of a procedure that keeps a buffer, and so is bind(C). It differs from every Fortran
// name, which a profiler may define. The prefix is "P" or empty.
func (p procedure) label(prefix string, m module) string {
	return strings.ToLower("muster_" + prefix + p.name + map[module]string{mpiModule: "_fts", f08Module: "_f08ts"}[m])
}

// specific is the standard's name for the procedure behind a generic name of mpi_f08.
func (p procedure) specific() string {
	if p.hasBuffer() {
		return p.name + "_f08ts"
	}
	return p.name + "_f08"
}

// symbol is the linker's name of an external procedure.
func symbol(name string) string { return strings.ToLower(name) + "_" }

// standardNames defines the symbols of libmpifort_abi.
func (p procedure) standardNames(t *text) {
	p.externalNames(t)
	if p.keepsBuffer() {
		p.bindCNames(t)
	} else if p.hasBuffer() && p.in(f08Module) {
		p.nativeNames(t)
	}
}

// define writes a function that passes its arguments on to another.
func (p procedure) define(t *text, name string, params []string, next string, args []string) {
	call := fmt.Sprintf("%s(%s);", next, joined(args, ""))
	if p.result == "int" {
		t.line("EXPORT void %s(%s) { %s }", name, joined(params, "void"), call)
	} else {
		t.line("EXPORT %s %s(%s) { return %s }", p.result, name, joined(params, "void"), call)
	}
}

// externalNames defines the names that mpif.h uses, and those of the modules' procedures that have no buffer.
func (p procedure) externalNames(t *text) {
	s := p.signature(false)
	for _, prefix := range []string{"", "P"} {
		name, f08, args := symbol(prefix+p.name), symbol(prefix+p.specific()), append(slices.Clone(s.args), prefix+p.name)
		if i := p.index("buffer_addr"); i >= 0 { // Only mpi_f08 is told the address.
			p.define(t, f08, s.params, "convert_"+p.name, args)
			args[i] = "((void)buffer_addr, &(void *){NULL})"
		} else if !p.hasBuffer() && p.in(f08Module) {
			defer t.line("ALIAS(%s, %s);", f08, name)
		}
		p.define(t, name, s.params, "convert_"+p.name, args)
		if p.index("baseptr") >= 0 && p.in(mpiModule) {
			t.line("ALIAS(%s, %s);", symbol(prefix+p.name+"_cptr"), name)
		}
	}
}

// nativeNames defines the procedures of mpi_f08 that take the compiler's own descriptors. Like those of bindCNames they go
// on to the names that mpif.h uses, so that a profiler of these sees all three interfaces.
func (p procedure) nativeNames(t *text) {
	args, s := p.signature(true).args, p.signature(false)
	var plain []string
	for i, q := range p.params {
		switch q.kind {
		case "buffer":
			plain, s.args[i] = append(plain, "is_plain("+q.name+")"), "*(void **)"+q.name
			args[i] = "FROM_NATIVE(" + q.name + ")"
		case "string":
			args[i] = fmt.Sprintf("&(CFI_cdesc_t){.base_addr = %s, .elem_len = %[1]s_length}", q.name)
		}
	}
	s.args[len(p.params)] = "ierror != NULL ? ierror : &(fint){0}"
	for _, prefix := range []string{"", "P"} {
		next := symbol(prefix + p.name)
		t.line("EXPORT void %s(%s) {", symbol(prefix+p.specific()), joined(s.params, ""))
		if p.quick { // Converting the descriptor would show in the time of a short message.
			t.line("\tif (%s) { %s(%s); return; }", strings.Join(plain, " && "), next, joined(s.args, ""))
		}
		t.line("\tsections_%s(%s, %s);\n}", p.name, joined(args, ""), next)
	}
}

func (p procedure) bindCNames(t *text) {
	s := p.signature(true)
	for _, m := range []module{mpiModule, f08Module} {
		if p.in(m) {
			p.define(t, p.label("P", m), s.params, "sections_"+p.name, append(slices.Clone(s.args), symbol("P"+p.name)))
		}
	}
	profiled := append(slices.Clone(s.args), symbol(p.name))
	if p.in(mpiModule) {
		p.define(t, p.label("", mpiModule), s.params, "sections_"+p.name, profiled)
	}
	if p.in(f08Module) {
		p.defineF08(t, s, profiled)
	}
}

// defineF08 gives the call to a profiler that has defined the standard's specific name, which is not bind(C).
func (p procedure) defineF08(t *text, s cSignature, args []string) {
	profiler, native := symbol(p.specific()), slices.Clone(s.args)
	for i, q := range p.params {
		if q.kind == "buffer" {
			native[i] = "TO_NATIVE(" + q.name + ")"
		}
	}
	t.line("EXPORT __attribute__((weak)) void %s(%s);", profiler, joined(p.signature(false).params, ""))
	t.line("EXPORT void %s(%s) {", p.label("", f08Module), joined(s.params, ""))
	t.line("\tif (%s) %[1]s(%s);\n\telse sections_%s(%s);\n}", profiler, joined(native, ""), p.name, joined(args, ""))
}

package main

import (
	"fmt"
	"slices"
	"strings"
)

// interfaces declares the procedures of a module, under their MPI_ and PMPI_ names.
func interfaces(procedures []procedure, m module) string {
	var t text
	for _, prefix := range []string{"", "P"} {
		for i, p := range procedures {
			switch {
			case !p.in(m):
			case m == mpiModule:
				p.declareInMPI(&t, prefix)
			case !p.large || p.takesCallback(): // Callbacks do not tell two procedures of one generic name apart.
				t.line("interface %s", prefix+p.name)
				p.body(&t, prefix, p.specific(), m)
				t.line("end interface")
			default:
				p.declareLarge(&t, prefix, procedures[i-1])
			}
		}
	}
	return t.String()
}

func (p procedure) takesCallback() bool { return slices.ContainsFunc(p.params, param.isFunction) }

// declareInMPI gives a generic name only where it must: a generic call cannot pass an element for an array.
func (p procedure) declareInMPI(t *text, prefix string) {
	if p.index("baseptr") < 0 {
		t.line("interface")
		p.body(t, prefix, p.name, mpiModule)
	} else {
		t.line("interface %s", prefix+p.name)
		p.body(t, prefix, p.name, mpiModule)
		p.body(t, prefix, p.name+"_cptr", mpiModule)
	}
	t.line("end interface")
}

// declareLarge adds the large-count form to the generic name of the small one, if the compiler can tell them apart.
// All the kinds have eight bytes, and so may INTEGER.
func (p procedure) declareLarge(t *text, prefix string, small procedure) {
	sameWidths := slices.EqualFunc(p.params, small.params, func(a, b param) bool {
		return (p.integerKind(a) == "") == (small.integerKind(b) == "")
	})
	if sameWidths {
		return
	}
	wide := prefix + p.name                  // its name if INTEGER has eight bytes
	if len(p.params) > len(small.params)+1 { // A single further argument could be taken for ierror.
		wide = prefix + small.name
	}
	t.line("#if INTEGER_SIZE < 8\ninterface %s\n#else\ninterface %s\n#endif", prefix+small.name, wide)
	p.body(t, prefix, p.specific(), f08Module)
	t.line("end interface")
}

// body writes an interface body. One that keeps a buffer is bind(C), for which alone gfortran makes no copy of a section
// like d%x. The others are not, because gfortran fails on some buffers there: see mpicc/components.go.
func (p procedure) body(t *text, prefix, name string, m module) {
	var names []string
	for _, q := range p.params {
		names = append(names, q.name)
	}
	if p.hasError() {
		names = append(names, "ierror")
	}
	form := map[string]string{"int": "subroutine", "double": "function", "MPI_Aint": "function"}[p.result]
	binding := ""
	if p.keepsBuffer() {
		binding = fmt.Sprintf(" &\n    bind(C, name=%q)", p.label(prefix, m))
	}
	t.line("  %s %s(%s)%s", form, prefix+name, strings.Join(names, ", &\n    "), binding)
	pointers := m == f08Module || strings.HasSuffix(name, "_cptr")
	if pointers && slices.ContainsFunc(p.params, func(q param) bool { return q.kind == "address" }) {
		t.line("    use, intrinsic :: iso_c_binding, only: c_ptr")
	}
	t.line("    import")
	for _, q := range p.params {
		t.line("    %s", p.declaration(q, m, pointers))
	}
	switch {
	case p.result == "double":
		t.line("    real(selected_real_kind(15)) :: %s", prefix+name)
	case p.result == "MPI_Aint":
		t.line("    integer(MPI_ADDRESS_KIND) :: %s", prefix+name)
	case p.hasError() && m == f08Module:
		t.line("    integer, optional, intent(out) :: ierror")
	case p.hasError():
		t.line("    integer :: ierror")
	}
	t.line("  end %s", form)
}

func (p procedure) declaration(q param, m module, pointers bool) string {
	switch {
	case q.isFunction() && m == f08Module:
		return fmt.Sprintf("procedure(%s) :: %s", q.base, q.name)
	case q.isFunction():
		return "external :: " + q.name
	case q.kind == "address" && pointers:
		return "type(c_ptr), intent(out) :: " + q.name
	case q.name == "baseptr":
		return "integer(MPI_ADDRESS_KIND) :: " + q.name
	case q.kind == "address", q.kind == "buffer" && m == mpiModule && !p.keepsBuffer(): // Any variable will do.
		return fmt.Sprintf("type(*)%s :: %s(*)\n!GCC$ ATTRIBUTES NO_ARG_CHECK :: %[2]s\n!DIR$ IGNORE_TKR %[2]s", q.attributes(m), q.name)
	}
	typ, shape := p.typeAndShape(q, m)
	if shape != "" {
		shape = "(" + shape + ")"
	}
	return typ + q.attributes(m) + " :: " + q.name + shape
}

func (p procedure) typeAndShape(q param, m module) (typ, shape string) {
	switch {
	case q.tail != "":
		shape = "3, *"
	case q.stars == "**":
		shape = "count, *"
	case q.kind == "weight", q.isArray && (q.kind != "string" || q.stars != ""):
		shape = "*"
	}
	switch kind := p.integerKind(q); {
	case q.kind == "buffer":
		return "type(*)", ".."
	case q.kind == "string":
		return "character(len=*)", shape
	case q.kind == "logical":
		return "logical", shape
	case q.kind == "F08_status":
		return "type(MPI_Status)", ""
	case m == f08Module && (q.isHandle() || q.kind == "Status"):
		return "type(" + q.base + ")", shape
	case q.kind == "Status" || q.kind == "Fint":
		return "integer", strings.TrimSuffix("MPI_STATUS_SIZE, "+shape, ", ")
	case kind != "":
		return "integer(MPI_" + kind + "_KIND)", shape
	}
	return "integer", shape
}

func (p param) attributes(m module) string {
	switch {
	case p.kind == "buffer" && p.async && p.isConst:
		return ", intent(in), asynchronous, target"
	case p.kind == "buffer" && p.async: // Without target, gfortran takes it that the call keeps no address.
		return ", asynchronous, target"
	case p.direction == "in":
		return ", intent(in)"
	case p.async:
		return ", asynchronous"
	case m == mpiModule, p.kind == "buffer", p.kind == "Status", p.kind == "weight", p.kind == "error" && p.isArray:
		return "" // The standard gives these no intent, mostly since they may be sentinels.
	}
	return ", intent(" + p.direction + ")"
}

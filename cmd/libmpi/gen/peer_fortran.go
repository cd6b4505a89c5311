package main

import (
	"fmt"
	"slices"
	"strings"
)

// fortran writes the peer's Fortran library: the procedures of Muster's own, over the peer's C functions and under the
// names that gfortran gives to the peer's. dropin/fortran has the rest.
func (p peer) fortran(functions []function) string {
	var t text
	t.line("// %s\n\n#include \"modules.h\"", notice)
	isMPICH := p.name == "mpich"
	for _, f := range functions {
		q := newProcedure(f)
		if notInFortran.MatchString(f.name) || q.large && !isMPICH {
			continue
		}
		q.convertingFunction(&t)
		q.externalNames(&t)
		if isMPICH {
			q.mpichNames(&t)
		} else if q.hasBuffer() && q.in(f08Module) { // Open MPI's mpi_f08 passes only a buffer's address.
			for _, prefix := range []string{"", "P"} {
				t.line("ALIAS(%s, %s);", symbol(prefix+q.name+"_f08"), symbol(prefix+q.name))
			}
		}
		for _, alias := range p.sections["aliases"] {
			if alias[1] == f.name {
				t.line("ALIAS(%s, %s);\nALIAS(%s, %[2]s);", symbol(alias[0]), symbol(f.name), symbol(alias[0]+"_f08"))
			}
		}
	}
	t.line("#include \"%s.inc\"", p.name)
	for _, kind := range handleKinds {
		t.line("COMPARISONS(%s);", strings.ToLower(kind))
	}
	typeTables(&t, isMPICH)
	for _, h := range p.handles {
		if value := h.index; isMPICH || value != "" {
			if isMPICH {
				value = "(fint)" + h.value
			}
			t.line("HANDLE_CONSTANT(%s, %s, %s);", strings.ToLower(h.name), strings.TrimSuffix(strings.ToLower(h.name), "_t"), value)
		}
	}
	if isMPICH {
		return t.String()
	}
	for _, typ := range []struct {
		name string
		size int
	}{
		{"character", 1}, {"logical", 4}, {"int8", 1}, {"int16", 2}, {"int32", 4}, {"int64", 8},
		{"real32", 4}, {"real64", 8}, {"real128", 16}, {"complex32", 8}, {"complex64", 16}, {"complex128", 32},
	} {
		for rank := range 16 {
			shape := strings.Replace(fmt.Sprint("r", rank), "r0", "scalar", 1)
			t.line("ALIAS(mpi_sizeof_%s_%s_, size_%d);\nALIAS(pmpi_sizeof_%[1]s_%[2]s_, size_%[3]d);", typ.name, shape, typ.size)
		}
	}
	return t.String()
}

// typeTables covers each module in which a release of the peer declares its types.
func typeTables(t *text, isMPICH bool) {
	table := func(module, typ, inC string) {
		hash := uint32(0) // gfortran's, by which it compares types
		for _, c := range typ {
			hash = hash*65599 + uint32(c)
		}
		t.line("TYPE_TABLE(%s, %s, %s, %d);", module, typ, inC, hash%100_000_000)
	}
	modules, withPointers := []string{"mpi_f08_types", "mpi_types"}, []string{"mpi_f08_types"}
	if isMPICH {
		modules[1], withPointers = "mpi_constants", append(withPointers, "mpi_c_interface_types")
	}
	for _, module := range withPointers {
		table(module, "__iso_c_binding_C_ptr", "intptr_t")
		table(module, "__iso_c_binding_C_funptr", "intptr_t")
	}
	for _, module := range modules {
		table(module, module+"_Mpi_status", "MPI_Status")
		for _, kind := range handleKinds {
			table(module, module+"_Mpi_"+strings.ToLower(kind), "fint")
		}
	}
}

// mpichNames defines the procedures of MPICH's mpi_f08 that take gfortran's descriptors, and MPICH's other names for the
// profiling and large-count forms.
func (p procedure) mpichNames(t *text) {
	if !p.in(f08Module) {
		return
	}
	if p.hasBuffer() {
		p.sectionFunction(t)
	}
	for _, prefix := range []string{"", "P"} {
		name := symbol(prefix + p.specific())
		if p.hasBuffer() {
			args := p.signature(true).args
			for i, q := range p.params {
				switch q.kind {
				case "buffer":
					args[i] = "FROM_GFORTRAN(" + q.name + ")"
				case "string":
					args[i] = fmt.Sprintf("&(CFI_cdesc_t){.base_addr = %s, .elem_len = %[1]s_length}", q.name)
				}
			}
			p.define(t, name, p.signature(false).params, "sections_"+p.name, append(args, symbol(prefix+p.name)))
		}
		names := []string{strings.NewReplacer("pmpi_", "pmpir_", "pmpix_", "pmpixr_").Replace(name)}
		if p.large { // MPICH 4.0 has this name.
			names = append(names, strings.Replace(names[0], "_c_f08", "_f08", 1)+"large_")
		}
		for _, other := range slices.DeleteFunc(names, func(other string) bool { return other == name }) {
			t.line("ALIAS(%s, %s);", other, name)
		}
	}
}

package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const anyInteger = "int MPI_Aint MPI_Count MPI_Offset"

// kinds has the C types that each kind of parameter may have. A kind says what another ABI or language must translate.
var kinds = map[string]string{
	"buffer":    "void", // Fortran's choice argument, which may be MPI_BOTTOM or MPI_IN_PLACE
	"address":   "void", // any other pointer; if it is out, mostly to a pointer
	"attribute": "void",
	"state":     "void", // is handed back to a callback
	"logical":   "int void",

	"number":       anyInteger, // means the same everywhere
	"count":        anyInteger, // of elements; a result may be MPI_UNDEFINED
	"bytes":        anyInteger, // likewise
	"length":       anyInteger, // of an array or a string; likewise
	"displacement": anyInteger,
	"offset":       "MPI_Offset", // in a file
	"index":        "int",        // into an array of requests, so from 1 in Fortran; may be MPI_UNDEFINED
	"handle":       "int",        // a handle as an integer

	// These have named values, which differ between ABIs.
	"rank": "int", "tag": "int", "error": "int", "keyval": "int", "color": "int", "weight": "int",
	"amode": "int", "assert": "int", "locktype": "int", "whence": "int", "threadlevel": "int",
	"combiner": "int", "distribution": "int", "darg": "int", "order": "int", "typeclass": "int",
	"comparison": "int", "splittype": "int", "topology": "int",
	"bind": "int", "pvarclass": "int", "scope": "int", "verbosity": "int",
}

func (p param) isFunction() bool { return strings.Contains(p.base, "_function") }
func (p param) isPointer() bool  { return p.stars != "" || p.isArray }

// complete checks the kind and the direction, and fills in those that the declaration implies.
func (p *param) complete() error {
	writable := p.isPointer() && !p.isConst && !p.isFunction()
	switch {
	case writable && p.direction == "":
		return errors.New("needs a direction")
	case !writable && p.direction != "":
		return errors.New("cannot be written, so it takes no direction")
	case p.async && !p.isPointer():
		return errors.New("is async, but no pointer")
	}
	p.direction = cmp.Or(p.direction, "in")

	implied := p.impliedKind()
	switch types, known := kinds[p.kind]; {
	case implied != "" && p.kind != "":
		return errors.New("has a type that speaks for itself, so it takes no kind")
	case implied != "":
		p.kind = implied
	case p.kind == "":
		return errors.New("needs a kind")
	case !known:
		return fmt.Errorf("has the unknown kind %q", p.kind)
	case !slices.Contains(strings.Fields(types), p.base):
		return fmt.Errorf("is of type %s, which no %s is", p.base, p.kind)
	}
	return nil
}

// impliedKind is "function", "string", or a type's name without MPI_, such as "Comm". Integers and void imply none.
func (p param) impliedKind() string {
	switch {
	case p.isFunction():
		return "function"
	case p.base == "char":
		return "string"
	case p.base == "void" || slices.Contains(strings.Fields(anyInteger), p.base):
		return ""
	}
	return strings.TrimPrefix(p.base, "MPI_")
}

// signatures returns the table that describes the entries with a buffer or a request to the memory checkers.
func signatures(functions []function) string {
	functions = slices.DeleteFunc(slices.Clone(functions), func(f function) bool { return !f.entersGo() })
	var t text
	t.line("var signatures = [%d]signature{", len(functions))
	for entry, f := range functions {
		if !slices.ContainsFunc(f.params, func(p param) bool { return p.kind == "buffer" || p.kind == "Request" }) {
			continue
		}
		var params []string
		for _, p := range f.params {
			params = append(params, fmt.Sprintf("{%q, %s}", p.kind, p.flags()))
		}
		t.line("%d: {%t, []parameter{%s}}, // %s", entry, f.chapter == "Collectives", strings.Join(params, ", "), f.name)
	}
	t.line("}")
	return t.String()
}

func (p param) flags() string {
	flags := map[string]string{"in": "reads", "out": "writes", "inout": "reads | writes"}[p.direction]
	if p.isArray {
		flags += " | isArray"
	} else if p.isPointer() {
		flags += " | isPointer"
	}
	if p.async {
		flags += " | async"
	}
	return flags
}

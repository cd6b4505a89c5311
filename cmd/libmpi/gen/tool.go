package main

import (
	"slices"
	"strings"
)

// The tool interface has handles of its own, and most of its results are optional.
func init() {
	for _, kind := range strings.Fields("T_enum T_cvar_handle T_pvar_session T_pvar_handle T_event_registration T_event_instance") {
		inputs = append(inputs,
			conversion{"Handle", kind, "Handle($0)"},
			conversion{"*Handle", kind + "*", "pointer[Handle](&c, $0, #0)"})
		outputs = append(outputs, conversion{"Handle", kind + "*", "*at[Handle]($0) = $r"})
	}
	for _, shape := range strings.Fields("int* int[] Datatype* Datatype[] Info* T_enum*") {
		inputs = append(inputs, conversion{"Optional", shape, "Optional(@0)"})
	}
	inputs = append(inputs,
		conversion{"OptionalText", "char* int*", "OptionalText{Address($0), at[int32]($1)}"},
		conversion{"*pvarSession", "T_pvar_session", "pvarSessions.get(&c, Handle($0))"},
		conversion{"*controlVariable", "T_cvar_handle", "cvarHandles.get(&c, Handle($0))"},
		conversion{"*enumeration", "T_enum", "enumerations.get(&c, Handle($0))"},
		conversion{"*registration", "T_event_registration", "registrations.get(&c, Handle($0))"},
		conversion{"*eventInstance", "T_event_instance", "eventInstances.get(&c, Handle($0))"})
}

func (f function) isTool() bool { return strings.HasPrefix(f.name, "MPI_T_") }

// commPlace returns which parameter is the first communicator, or -1.
func (f function) commPlace() int {
	return slices.IndexFunc(f.params, func(p param) bool { return p.shape() == "Comm" })
}

// recordedCalls returns the table that describes each entry to the recorder. It leaves out the tool interface, and
// the calls that a signal handler may make while its thread is in the recorder.
func recordedCalls(functions []function) string {
	var t text
	t.line("var recordedCalls = [...]recordedCall{")
	for _, f := range functions {
		switch {
		case !f.entersGo():
		case f.isTool() || f.aside:
			t.line("{},")
		default:
			t.line("{%q, %d},", f.name, f.commPlace())
		}
	}
	t.line("}")
	return t.String()
}

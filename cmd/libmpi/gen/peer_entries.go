package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// adjusted has the functions that need more than their arguments converted. dropin/adjusted.c has a replacement for each,
// with the standard's signature.
var adjusted = strings.Fields(`MPI_Get_version MPI_Abi_get_version MPI_Get_library_version MPI_Open_port MPI_Lookup_name
	MPI_Info_get_nkeys MPI_Info_get_nthkey MPI_Attr_get MPI_Comm_get_attr MPI_Win_get_attr MPI_Type_create_struct
	MPI_Type_struct MPI_Type_get_contents MPI_Type_get_contents_c MPI_File_set_view MPI_T_pvar_handle_alloc
	MPI_Comm_split_type MPIX_Fortran_get_attr`)

// isFrequent picks the calls that are worth the time to compile their conversions inline.
func (f function) isFrequent() bool {
	switch {
	case f.large || f.binding == byCast || strings.HasSuffix(f.name, "_init"):
		return false
	case f.chapter == "Collectives":
		return f.index("request") < 0 && f.index("sendtypes") < 0
	}
	return f.quick || strings.Contains(" Send Isend Put Get Accumulate FetchAndOp CompareAndSwap WinFlush ", " "+f.binding+" ")
}

// entries writes the functions that a program calls, either the frequent ones or the others.
func (p peer) entries(functions []function, frequent bool) string {
	var t text
	t.line("// %s\n\n#include \"translate.h\"", notice)
	for _, f := range functions {
		if f.isFrequent() != frequent {
			continue
		}
		var params []string
		for _, q := range f.params {
			if q.isFunction() {
				q.base, q.stars = "void", "*"
			}
			q.base = peerType(q.base)
			params = append(params, q.String())
		}
		entry := "ENTRY"
		if p.withholds(f) {
			entry = "PMPI_ENTRY"
		}
		t.line("\n%s(%s, %s, %s) {\n\t%s\n}", entry, peerType(f.result), f.name, joined(params, "void"), strings.Join(p.body(f), "\n\t"))
		if f.binding == byCast {
			t.line("ALSO_NAMED(%s, %s);", f.name, olderName.Replace(f.name))
		}
		for _, alias := range p.sections["aliases"] {
			if alias[1] == f.name {
				t.line("ALSO_NAMED(%s, %s);", f.name, alias[0])
			}
		}
	}
	return t.String()
}

func peerType(name string) string {
	if kind := strings.TrimPrefix(name, "MPI_"); slices.Contains(handleKinds, kind) || kind == "Status" || kind == "F08_status" {
		return "peer_" + kind
	}
	return name
}

func nullOf(kind string) string { return "MPI_" + strings.ToUpper(kind) + "_NULL" }

func (p peer) body(f function) []string {
	switch {
	case f.binding == byCast && f.result == "int":
		return []string{fmt.Sprintf("return to_fortran(HANDLE_BITS(%s));", f.params[0].name)}
	case f.binding == byCast:
		return []string{fmt.Sprintf("return (%s)(uintptr_t)from_fortran(%s, %s);", peerType(f.result), nullOf(f.result[4:]), f.params[0].name)}
	case f.binding == inC && strings.HasPrefix(f.name, "MPI_Status_"):
		return []string{fmt.Sprintf("return muster_copy_peer_status(%q, %s, %s);", f.name, f.params[0].name, f.params[1].name)}
	}
	c := translator{function: f, peer: p}
	for _, q := range f.params {
		c.translate(q)
	}
	call := "muster_standard." + f.name
	if slices.Contains(adjusted, f.name) {
		call = "adjusted_" + f.name
		c.before = append(c.before, fmt.Sprintf("extern __typeof__(%s) %s;", f.name, call))
	}
	call += "(" + joined(c.args, "") + ")"
	if f.result != "int" {
		return []string{"return " + call + ";"}
	}
	return slices.Concat(c.before, []string{"int code = " + call + ";"}, c.after, []string{"return out_error(code);"})
}

// A translator collects the code round one call of the standard's function. A result is stored only if the call has
// changed it, which leaves to the engine what is written when.
type translator struct {
	function
	peer                peer
	before, args, after []string
}

// add notes one argument's code, in which @ is its name and # its kind.
func (c *translator) add(q param, before, arg, after string) {
	expand := strings.NewReplacer("@", q.name, "#", q.kind).Replace
	c.args = append(c.args, expand(arg))
	if before != "" {
		c.before = append(c.before, expand(before))
	}
	if after != "" {
		c.after = append(c.after, expand(after))
	}
}

func (c *translator) translate(q param) {
	_, named := namedValues[q.kind]
	switch {
	case q.name == "...":
	case q.isFunction():
		c.add(q, "", fmt.Sprintf("ADAPTED(%s, @)", callbackRole(q.base)), "")
	case q.kind == "address" && strings.HasSuffix(q.name, "_fn"):
		c.add(q, "", "ADAPTED(fortran_@, @)", "")
	case q.kind == "buffer" && q.name != "location": // The address of a sentinel is its value.
		c.add(q, "", "in_buffer(@)", "")
	case q.name == "buffer_addr":
		c.add(q, "", "@", "if (code == MPI_SUCCESS) out_buffer(@);")
	case q.kind == "weight":
		c.add(q, "", "in_weights(@)", "")
	case q.kind == "T_pvar_handle" && !q.isPointer():
		c.add(q, "", "in_pvar_handle(@)", "")
	case q.name == "object" && c.index("kind") >= 0:
		c.add(q, "", "in_fortran(kind, @)", "")
	case q.kind == "string":
		c.translateString(q)
	case q.kind == "Status":
		c.translateStatus(q)
	case !named && !q.isHandle() && q.kind != "error", c.name == "MPI_Abort" && q.kind == "error":
		c.add(q, "", "@", "")
	case q.isArray:
		c.translateArray(q)
	case !q.isPointer():
		c.add(q, "", "in_#(@)", "")
	case q.direction == "in":
		c.add(q, q.base+" c_@ = @ ? in_#(*@) : 0;", "@ ? &c_@ : NULL", "")
	case q.direction == "inout":
		c.add(q, q.base+" c_@ = @ ? in_#(*@) : 0, old_@ = c_@;", "@ ? &c_@ : NULL", "if (c_@ != old_@) *@ = out_#(c_@);")
	default:
		c.add(q, fmt.Sprintf("%s c_@ = (%[1]s)UNSET;", q.base), "@ ? &c_@ : NULL", fmt.Sprintf("if (c_@ != (%s)UNSET) *@ = out_#(c_@);", q.base))
	}
}

// callbackRole names a callback's adapter in dropin/callbacks.c. One serves all kinds of object.
func callbackRole(typ string) string {
	role := strings.ToLower(strings.Replace(strings.TrimPrefix(typ, "MPI_"), "_function", "", 1))
	for _, shared := range []string{"copy", "delete", "handler"} {
		if strings.Contains(role, shared) {
			return shared
		}
	}
	return role
}

// translateString cuts a result that is longer than the peer's programs have room for.
func (c *translator) translateString(q param) {
	if q.length == "" || number(c.peer.integer(q.length)) >= number(c.peer.standardValue(q.length)) {
		c.add(q, "", "@", "")
		return
	}
	length := "NULL"
	if c.index("resultlen") >= 0 {
		length = "resultlen"
	}
	c.add(q, "char c_@["+q.length+"];", "@ ? c_@ : NULL", "if (code == MPI_SUCCESS) muster_put_cut(@, PEER_"+q.length+", c_@, "+length+");")
}

func (c *translator) translateStatus(q param) {
	switch {
	case q.isArray:
		c.add(q, "STATUSES(@, "+q.length+");", "c_@", "PUT_STATUSES(@, "+q.length+");")
	case q.direction == "out":
		c.add(q, "MPI_Status c_@;", "blank_status(@, &c_@)", "if (is_real(@)) out_status(@, &c_@);")
	case q.direction == "in":
		c.add(q, "MPI_Status c_@;", "in_status(@, &c_@)", "")
	default:
		c.add(q, "MPI_Status c_@;", "in_status(@, &c_@)", "if (is_real(@)) out_status(@, &c_@);")
	}
}

func (c *translator) translateArray(q param) {
	n := cmp.Or(q.length, c.unstatedLength(q))
	if n == "" { // The edges of a graph lead to ranks, which are the same in all ABIs.
		c.add(q, "", "@", "")
		return
	}
	before, after := fmt.Sprintf("ARRAY(%s, @, %s);\n\t", q.base, n), "FREE_ARRAY(@);"
	switch q.direction {
	case "out":
		before, after = before+"BLANK_ARRAY(@);", "OUT_ARRAY(#, @);\n\t"+after
	case "inout":
		before, after = before+"IN_ARRAY(#, @);", "OUT_REQUESTS(@);\n\t"+after
	default:
		before += "IN_ARRAY(#, @);"
	}
	c.add(q, before, "c_@", after)
}

// unstatedLength returns the code for the length of an array whose row gives none.
func (c *translator) unstatedLength(q param) string {
	switch isNeighbor := strings.Contains(c.name, "eighbor_"); {
	case q.kind == "Datatype" && isNeighbor:
		return fmt.Sprintf("muster_count_neighbors(in_Comm(comm), %t)", q.name == "sendtypes")
	case q.name == "sendtypes":
		return "in_buffer(sendbuf) == MPI_IN_PLACE ? 0 : muster_count_peers(in_Comm(comm))"
	}
	return map[string]string{
		"MPI_Dist_graph_neighbors sources":      "maxindegree",
		"MPI_Dist_graph_neighbors destinations": "maxoutdegree",
		"MPI_T_event_get_info datatypes":        "num_elements ? *num_elements : 0",
		"MPI_Comm_spawn_multiple info":          "muster_is_rank(in_Comm(comm), root) ? count : 0",
	}[c.name+" "+q.name] + map[string]string{
		"recvtypes": "muster_count_peers(in_Comm(comm))",
		"errcodes":  "MOST_SPAWNED", // Only the root knows how many there are.
	}[q.name]
}

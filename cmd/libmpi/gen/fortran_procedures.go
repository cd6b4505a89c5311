package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// fortranProcedures writes the C functions that Fortran calls. fortran/binding.h has what they use.
//
// Each procedure has a static function that converts its arguments and calls its last one, which is C's MPI_ function
// for the MPI_ names and the PMPI_ function for the PMPI_ names. names writes the exported functions.
func fortranProcedures(procedures []procedure, names func(procedure, *text)) string {
	var t text
	t.line("// %s\n\n#include \"section.h\"", notice)
	for _, p := range procedures {
		p.convertingFunction(&t)
		if p.keepsBuffer() || p.hasBuffer() && p.in(f08Module) {
			p.sectionFunction(&t)
		}
		names(p, &t)
	}
	return t.String()
}

// A cSignature is the parameters of a C function, and the arguments that pass them on.
type cSignature struct{ params, args []string }

func (s *cSignature) add(typ, name string) {
	s.params, s.args = append(s.params, typ+name), append(s.args, name)
}

// signature has the lengths of strings at its end, unless strings and buffers come as descriptors.
func (p procedure) signature(descriptors bool) (s cSignature) {
	for _, q := range p.params {
		if descriptors && (q.kind == "buffer" || q.kind == "string") {
			s.add("CFI_cdesc_t *", q.name)
		} else {
			s.add(p.cType(q)+" *", q.name)
		}
	}
	if p.hasError() {
		s.add("fint *", "ierror")
	}
	for _, q := range p.params {
		if q.kind == "string" && !descriptors {
			s.add("size_t ", q.name+"_length")
		}
	}
	return s
}

func (p procedure) cType(q param) string {
	switch {
	case q.kind == "string":
		return "char"
	case q.kind == "buffer" || q.kind == "address" || q.isFunction():
		return "void"
	case p.integerKind(q) != "":
		return cmp.Or(strings.TrimPrefix(q.base, "void"), "MPI_Aint")
	}
	return "fint"
}

// owner is the kind and the handle of the object whose handler gets the call's errors.
func (p procedure) owner() string {
	for _, q := range p.params {
		isOwner := q.kind == "Comm" || q.kind == "Win" || q.kind == "File" || q.kind == "Datatype" && p.index("attribute_val") >= 0
		if isOwner && q.direction != "out" {
			return fmt.Sprintf("OWNER(%s, MPI_%s_NULL, *%s)", q.kind, strings.ToUpper(q.kind), q.name)
		}
	}
	if null, ok := keyvalOwners[p.constant]; ok && p.binding == "CreateKeyval" {
		return "OWNER(" + null + ", 0)"
	}
	return "0, 0"
}

var keyvalOwners = map[string]string{"commKind": "Comm, MPI_COMM_NULL", "typeKind": "Datatype, MPI_DATATYPE_NULL", "winKind": "Win, MPI_WIN_NULL"}

// A converter collects the code round one call of a C function.
type converter struct {
	procedure
	before, args, after []string
}

func (p procedure) convertingFunction(t *text) {
	c := converter{procedure: p}
	if p.argv != "" {
		c.args = []string{p.argv}
	}
	for _, q := range p.params {
		c.convert(q)
	}
	params := joined(append(p.signature(false).params, "__typeof__("+p.name+") *next"), "")
	if p.result != "int" {
		t.line("\nstatic %s convert_%s(%s) { return next(%s); }", p.result, p.name, params, joined(c.args, ""))
		return
	}
	call := cmp.Or(p.ownCall(), "next("+joined(c.args, "")+")")
	if p.ownCall() != "" {
		c.before = append(c.before, "(void)next;")
	}
	ierror := "NULL"
	if p.hasError() {
		ierror = "ierror"
	}
	t.line("\nSHARED void convert_%s(%s) {\n\tBEGIN(%q, %s);", p.name, params, strings.TrimSuffix(p.name, "_c"), p.owner())
	for _, line := range slices.Concat(c.before, []string{"if (call.code == MPI_SUCCESS) call.code = " + call + ";"}, c.after) {
		t.line("\t%s", line)
	}
	t.line("\tend(&call, %s);\n}", ierror)
}

// ownCall returns what replaces the call of C's function, where Fortran's attributes or callbacks need more.
func (p procedure) ownCall() string {
	name := func(i int) string { return p.params[i].name }
	switch {
	case p.binding == "SetAttr":
		return fmt.Sprintf("PMPIX_Fortran_set_attr(call.name, call.kind, call.owner, c_%s, *attribute_val)", name(1))
	case p.binding == "GetAttr":
		return fmt.Sprintf("PMPIX_Fortran_get_attr(call.name, call.kind, call.owner, c_%s, &c_attribute_val, &c_flag)", name(1))
	case p.binding == "CreateKeyval":
		return fmt.Sprintf("PMPIX_Fortran_create_keyval(call.name, call.kind, %s, %s, *extra_state, sizeof *extra_state == 4, &c_%s)",
			name(0), name(1), name(2))
	case p.name == "MPI_Op_create": // The function is given the count as an INTEGER.
		return "INTEGER_SIZE == 4 ? next(CALLBACK(user_fn), c_commute, &c_op) : PMPI_Op_create_c(user_fn, c_commute, &c_op)"
	case p.name == "MPI_Grequest_start":
		return "muster_grequest_start(&call, query_fn, free_fn, cancel_fn, extra_state, &c_request, next)"
	case p.binding == "RegisterDatarep":
		return fmt.Sprintf("muster_register_datarep(&call, c_datarep, read_conversion_fn, write_conversion_fn, dtype_file_extent_fn, *extra_state, %t)", p.large)
	case p.index("f08_status") >= 0:
		return fmt.Sprintf("muster_copy_status(%s, %s)", name(0), name(1))
	}
	return ""
}

// add notes one argument's code, in which @ is its name. Its value for C is then in c_@.
func (c *converter) add(q param, before, arg, after string) {
	expand := strings.NewReplacer("@", q.name).Replace
	c.args = append(c.args, expand(arg))
	if before != "" {
		c.before = append(c.before, expand(before))
	}
	if after != "" && q.direction != "in" {
		c.after = append(c.after, expand(after))
	}
}

func (c *converter) convert(q param) {
	switch {
	case q.kind == "buffer":
		c.add(q, "", "address_in_c(@)", "")
	case q.name == "buffer_addr":
		c.add(q, "", "@", "muster_put_detached(@);")
	case q.kind == "attribute" && q.direction == "out":
		c.add(q, "MPI_Aint c_@ = 0;", "", "if (c_flag) *@ = c_@;")
	case q.isFunction():
		c.add(q, "", "CALLBACK(@)", "")
	case q.base == "void" || q.kind == "Fint" || q.kind == "F08_status":
		c.add(q, "", "@", "")
	case q.kind == "string":
		c.convertString(q)
	case q.kind == "Status":
		c.add(q, "MPI_Status *c_@ = statuses(&call, @, "+c.length(q)+");", "c_@", "put_statuses(@, c_@, "+c.length(q)+");")
	case q.isArray || q.kind == "weight":
		c.convertArray(q)
	default:
		c.convertScalar(q)
	}
}

func (c *converter) convertScalar(q param) {
	arg, start := "c_@", "*@"
	if q.isPointer() {
		arg = "&c_@"
	}
	switch {
	case c.integerKind(q) != "" && q.isPointer():
		c.add(q, "", "@", "")
	case c.integerKind(q) != "":
		c.add(q, "", "*@", "")
	case q.isHandle() && !q.isPointer():
		c.add(q, "", "FROM_FORTRAN("+q.kind+", *@)", "")
	case q.isHandle():
		start = "FROM_FORTRAN(" + q.kind + ", *@)"
		if q.direction == "out" {
			start = "MPI_" + strings.ToUpper(q.kind) + "_NULL"
		}
		c.add(q, q.base+" c_@ = "+start+";", arg, "*@ = TO_FORTRAN("+q.kind+", c_@);")
	case q.async: // On a little-endian machine an INTEGER of any size starts with its int.
		c.add(q, "", "(int *)@", "")
	case q.kind == "logical" && q.direction == "out":
		c.add(q, "int c_@ = 0;", arg, "*@ = logical(c_@);")
	case q.kind == "logical":
		c.add(q, "int c_@ = *@ != LOGICAL_FALSE;", arg, "")
	case q.kind == "index":
		c.add(q, "int c_@ = MPI_UNDEFINED;", arg, "*@ = c_@ + (c_@ >= 0);")
	case q.name == "buflen" || q.name == "pset_len": // Only C counts the final zero, and a length of 0 asks for the length.
		c.add(q, "const bool has_room = *@ > 0;\n\tint c_@ = narrow(&call, *@ + has_room, \"@\");", arg, "if ("+c.found()+") *@ = c_@ - 1;")
	default:
		if q.direction != "out" {
			start = `narrow(&call, *@, "@")`
		}
		c.add(q, q.base+" c_@ = "+start+";", arg, "*@ = c_@;")
	}
}

// found is the condition under which the call has given a string.
func (c *converter) found() string {
	if c.index("flag") >= 0 {
		return "call.code == MPI_SUCCESS && c_flag"
	}
	return "call.code == MPI_SUCCESS"
}

func (c *converter) convertString(q param) {
	const atRoot = "muster_is_root(&call, *comm, *root)"
	switch {
	case q.name == "argv":
		c.add(q, "char **c_@ = "+atRoot+" ? muster_argv(&call, @, @_length, 1) : NULL;", "c_@", "")
	case q.name == "array_of_commands":
		c.add(q, "char **c_@ = "+atRoot+" ? muster_strings(&call, @, @_length, 1, *count) : NULL;", "c_@", "")
	case q.name == "array_of_argv":
		c.add(q, "char ***c_@ = "+atRoot+" ? muster_argvs(&call, @, @_length, *count) : NULL;", "c_@", "")
	case q.direction == "in":
		keepsIndent := strings.HasSuffix(c.name, "_set_name") || c.name == "MPI_Add_error_string"
		c.add(q, fmt.Sprintf("char *c_@ = muster_string(&call, @, @_length, %t);", keepsIndent), "c_@", "")
	default:
		condition := c.found()
		if c.index("buflen") >= 0 || c.index("pset_len") >= 0 {
			condition += " && has_room"
		}
		room := cmp.Or(q.length, "STRING_ROOM")
		c.add(q, "char c_@["+room+"];", "c_@", "if ("+condition+") muster_put_string(@, @_length, c_@);")
	}
}

func (c *converter) convertArray(q param) {
	n, name := c.length(q), `"@"`
	if q.direction == "out" { // Its values need not fit.
		name = "NULL"
	}
	switch {
	case c.integerKind(q) != "":
		c.add(q, "", "@", "")
	case q.isHandle() || q.base == "MPI_Aint":
		c.add(q, fmt.Sprintf("%s room_@[ROOM], *c_@ = array_of_%[1]s(&call, @, %s, room_@);", q.base, n), "c_@",
			fmt.Sprintf("put_array_of_%s(@, c_@, %s);", q.base, n))
	case q.kind == "error": // Only the root knows the length.
		c.add(q, "", "errcodes(@)", "put_errcodes(@, call.code, c_intercomm);")
	case q.kind == "weight":
		c.add(q, "int *c_@ = WEIGHTS(@, "+n+", "+name+");", "c_@", "if (!is_weight_sentinel(@)) put_ints(@, c_@, "+n+");")
	case q.kind == "index":
		c.add(q, "int *c_@ = INTS(@, "+n+", "+name+");", "c_@", "if (call.code == MPI_SUCCESS || call.code == MPI_ERR_IN_STATUS) put_indices(@, c_@, c_outcount);")
	case q.kind == "logical":
		c.add(q, "int *c_@ = INTS(@, "+n+", "+name+");", "c_@", "put_logicals(@, c_@, "+n+");")
	default:
		c.add(q, "void *c_@ = INTS(@, "+n+", "+name+");", "c_@", "put_ints(@, c_@, "+n+");")
	}
}

// length returns the code for the number of an array's elements that the call uses.
func (p procedure) length(q param) string {
	switch {
	case q.tail != "":
		return "3 * *" + q.length
	case q.length != "":
		return "*" + q.length
	case q.kind == "Status":
		return "1"
	case p.binding == "ReduceScatter":
		return "muster_size(&call, *comm)"
	case p.chapter == "Collectives":
		sends := strings.HasPrefix(q.name, "s") || strings.Contains(p.constant, "Scatter")
		return p.blocks(sends, "sendbuf")
	}
	switch p.name + " " + q.name {
	case "MPI_Cart_rank coords", "MPI_Cart_sub remain_dims":
		return "muster_dimensions(&call, *comm)"
	case "MPI_Dims_create dims":
		return "*ndims"
	case "MPI_Dist_graph_create destinations", "MPI_Dist_graph_create weights":
		return "muster_sum(INTEGERS(degrees), *n)"
	case "MPI_Dist_graph_create_adjacent sourceweights":
		return "*indegree"
	case "MPI_Dist_graph_create_adjacent destweights":
		return "*outdegree"
	case "MPI_Dist_graph_neighbors sources", "MPI_Dist_graph_neighbors sourceweights":
		return "*maxindegree"
	case "MPI_Dist_graph_neighbors destinations", "MPI_Dist_graph_neighbors destweights":
		return "*maxoutdegree"
	case "MPI_Graph_create edges", "MPI_Graph_map edges":
		return "(*nnodes > 0 ? index[*nnodes - 1] : 0)"
	case "MPI_Comm_spawn_multiple array_of_maxprocs", "MPI_Comm_spawn_multiple array_of_info":
		return "(muster_is_root(&call, *comm, *root) ? *count : 0)"
	}
	return "unknown_length_of_" + q.name // The C compiler refuses this.
}

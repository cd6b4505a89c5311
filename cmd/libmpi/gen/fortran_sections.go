package main

import (
	"fmt"
	"slices"
	"strings"
)

// sectionFunction writes the function that takes descriptors of its buffers, and calls its last argument with their
// addresses. fortran/section.h has what it uses.
func (p procedure) sectionFunction(t *text) {
	s := p.signature(true)
	t.line("SHARED void sections_%s(%s, void (*next)(%s)) {", p.name, joined(s.params, ""), joined(p.signature(false).params, ""))
	t.line("\tBEGIN(%q, %s);\n\tstruct sections sections = {0};", strings.TrimSuffix(p.name, "_c"), p.owner())
	args := p.withStrings(s.args)
	for i, q := range p.params {
		if q.kind == "buffer" {
			t.line("\tvoid *c_%s = %[1]s->base_addr;", q.name)
			args[i] = "c_" + q.name
			p.placeBuffer(t, i, args)
		}
	}
	args[len(p.params)] = "&code"
	request := "NULL"
	if p.index("request") >= 0 {
		request = "request"
	}
	t.line("\tfint code = call.code;\n\tif (code == MPI_SUCCESS) next(%s);", joined(args, ""))
	t.line("\tend_sections(&sections, code, %s, %t, ierror);\n}", request, strings.HasSuffix(strings.TrimSuffix(p.name, "_c"), "_init"))
}

// withStrings turns the descriptors of strings into addresses and lengths.
func (p procedure) withStrings(args []string) []string {
	args = slices.Clone(args)
	for i, q := range p.params {
		if q.kind == "string" {
			args[i] += "->base_addr"
			args = append(args, q.name+"->elem_len")
		}
	}
	return args
}

// placeBuffer writes what is done with the buffer that is parameter i if it is not contiguous, and changes args to fit.
// A buffer with a count and a datatype of its own gets a datatype that describes the section. Any other is staged.
func (p procedure) placeBuffer(t *text, i int, args []string) {
	q, rest := p.params[i], p.params[i+1:]
	partitions := "1"
	if p.binding == "PartitionedInit" {
		partitions, rest = "*partitions", rest[1:]
	}
	hasCount := len(rest) > 1 && rest[0].kind == "count" && !rest[0].isArray && rest[1].kind == "Datatype"
	var blocks string
	switch sends := q.name == "sendbuf"; {
	case p.index("op") >= 0 && p.index("win") < 0:
		blocks = p.reducedBlocks(sends)
	case p.chapter == "Collectives" && p.blocks(sends, "") != "1":
		blocks = ".n = " + p.blocks(sends, "sendbuf->base_addr") + ", " + blockFields(rest)
	case hasCount:
		count, typ := rest[0].name, rest[1].name
		t.line("\t%s c_%s = *%[2]s;\n\tfint c_%s = *%[3]s;", p.cType(rest[0]), count, typ)
		t.line("\tif (!is_contiguous(%s)) c_%s = muster_describe(&call, &sections, %[1]s, %[3]s, *%[2]s, &c_%[4]s);", q.name, count, partitions, typ)
		args[p.index(count)], args[p.index(typ)] = "&c_"+count, "&c_"+typ
		return
	case len(rest) > 0 && rest[0].kind == "bytes" && q.async: // The library keeps the memory.
		t.line("\tif (!is_contiguous(%s)) muster_refuse(&call, MPI_ERR_BUFFER, \"%[1]s must be contiguous\");", q.name)
		return
	case len(rest) > 0 && rest[0].kind == "bytes":
		blocks = ".n = 1, .count = *" + rest[0].name + ", .type = TO_FORTRAN(Datatype, MPI_BYTE)"
	default: // Only its first element or its address is used.
		return
	}
	t.line("\tif (!is_contiguous(%s)) c_%[1]s = muster_stage(&call, &sections, %[1]s, %t, &(struct blocks){%s});", q.name, q.direction != "in", blocks)
}

// blocks returns the code for the number of blocks in the send or the receive buffer of a collective, at this rank.
func (p procedure) blocks(sends bool, sendbuf string) string {
	collective := strings.TrimRight(strings.TrimPrefix(p.constant, "coll."), "vw")
	switch {
	case collective == "Gather" && !sends, collective == "Scatter" && sends:
		return "(muster_is_root(&call, *comm, *root) ? muster_peers(&call, *comm) : 0)"
	case collective == "Alltoall" && sends:
		return "(address_in_c(" + sendbuf + ") == MPI_IN_PLACE ? 0 : muster_peers(&call, *comm))"
	case collective == "Alltoall", collective == "Allgather" && !sends:
		return "muster_peers(&call, *comm)"
	case collective == "NeighborAlltoall", collective == "NeighborAllgather" && !sends:
		return fmt.Sprintf("muster_neighbors(&call, *comm, %t)", sends)
	}
	return "1"
}

// blockFields returns the fields of a struct blocks for the parameters that follow a buffer.
func blockFields(rest []param) string {
	if !rest[0].isArray {
		return fmt.Sprintf(".count = *%s, .type = *%s", rest[0].name, rest[1].name)
	}
	types := ".type = *"
	if rest[2].isArray {
		types = ".types = "
	}
	return fmt.Sprintf(".counts = INTEGERS(%s), .displs = INTEGERS(%s), %s%s", rest[0].name, rest[1].name, types, rest[2].name)
}

func (p procedure) reducedBlocks(sends bool) string {
	const inPlace = "address_in_c(sendbuf->base_addr) == MPI_IN_PLACE"
	all, own := "", ""
	switch p.binding {
	case "ReduceScatterBlock":
		all, own = "(MPI_Count)*recvcount * muster_size(&call, *comm)", "*recvcount"
	case "ReduceScatter":
		all, own = "muster_sum(INTEGERS(recvcounts), muster_size(&call, *comm))", "muster_own_count(&call, INTEGERS(recvcounts), *comm)"
	}
	count := "*count"
	switch {
	case all != "" && sends:
		count = all
	case all != "":
		count = inPlace + " ? " + all + " : " + own
	case p.binding == "Reduce" && sends:
		count = "*root >= 0 ? *count : 0"
	case p.binding == "Reduce":
		count = "muster_is_root(&call, *comm, *root) ? *count : 0"
	}
	return ".n = 1, .count = " + count + ", .type = *datatype"
}

package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A conversion ties one Go parameter or result to a run of C parameters, given by their shapes.
//
// In code, $0 is the word that the first of them was passed in, #0 its name, %0 its length, @0 the Ints that it
// points to, and $r the result. An input's code is an expression, which reports a bad argument with c.refuse.
type conversion struct{ goType, shapes, code string }

var inputs = []conversion{
	{"int", "int", "$0"},
	{"bool", "int", "$0 != 0"},
	{"string", "string", "c.text($0, #0)"},
	{"Address", "void*", "Address($0)"},
	{"Address", "pointer", "Address($0)"},
	{"Address", "char*", "Address($0)"},
	{"Address", "string", "Address($0)"},
	{"Address", "Info[]", "Address($0)"},
	{"*Address", "void*", "pointer[Address](&c, $0, #0)"},
	{"*int32", "int*", "pointer[int32](&c, $0, #0)"},
	{"*Status", "Status*", "pointer[Status](&c, $0, #0)"},
	{"Address", "Status*", "Address($0)"},
	{"Ints", "int*", "@0"},
	{"Ints", "int[]", "@0"},
	{"[]int", "int[n]", "c.ints(@0, %0)"},
	{"[]bool", "int[n]", "c.bools(@0, %0)"},
	{"[][3]int", "int[n][3]", "c.triples(@0, %0)"},
	{"[]int32", "int[n]", "array[int32](&c, $0, %0, #0)"},
	{"[]int64", "int[n]", "array[int64](&c, $0, %0, #0)"},
	{"[]Status", "Status[n]", "statusesAt($0, %0)"},
	{"[]Handle", "Request[n]", "array[Handle](&c, $0, %0, #0)"},
	{"[]Handle", "Datatype[n]", "array[Handle](&c, $0, %0, #0)"},
	{"[]*Datatype", "Datatype[n]", "c.datatypes($0, %0, #0)"},
	{"datatype.Buffer", "void* int Datatype", "c.buffer(Data{Address($0), $1, Handle($2)})"},
	{"Data", "void* int Datatype", "Data{Address($0), $1, Handle($2)}"},
	{"*Blocks", "void* int Datatype", "&Blocks{Data: Data{Address($0), $1, Handle($2)}}"},
	{"*Blocks", "void* int[] int[] Datatype", "&Blocks{Data{Address($0), 0, Handle($3)}, @1, @2, 0}"},
	{"*Blocks", "void* int[] int[] Datatype[]", "&Blocks{Data{base: Address($0)}, @1, @2, Address($3)}"},
	{"Form", "", "Form{}"},
	{"Form", "Request*", "Form{request: pointer[Handle](&c, $0, #0)}"},
	{"Form", "Info Request*", "c.persistentForm(Handle($0), pointer[Handle](&c, $1, #1))"},
	{"*comm.Comm", "Comm", "c.engineComm(Handle($0))"},
	{"*comm.Group", "Group", "groups.get(&c, Handle($0))"},
	{"info.Info", "Info", "c.hints(Handle($0))"},
	{"CommErrhandler", "Errhandler", "c.commErrhandler(Handle($0))"},
	{"*object", "File", "c.fileOrDefault(Handle($0))"},
}

var outputs = []conversion{
	{"int", "int*", "@0.putOrUndefined($r)"},
	{"bool", "int*", "@0.putBool($r)"},
	{"[]int", "int[n]", "@0.putAll($r, %0)"},
	{"string", "char[n] int*", "@1.putOrUndefined(putText(Address($0), %0, $r))"},
	{"string", "char[n]", "putText(Address($0), %0, $r)"},
	{"Address", "void*", "*at[Address]($0) = $r"},
	{"request.Status", "Status*", "at[Status]($0).put($r)"},
	{"request.Handle", "Request*", "err = c.putRequest(at[Handle]($0), $r, err)"},
	{"*request.Persistent", "Request*", "c.putPersistent(at[Handle]($0), $r, nil)"},
	{"*partitioned.Request", "Request*", "c.putPersistent(at[Handle]($0), $r.Persistent(), $r)"},
	{"*comm.Comm", "Comm*", "*at[Handle]($0) = c.adopt($r)"},
	{"*comm.Group", "Group*", "*at[Handle]($0) = groupHandle($r)"},
	{"info.Info", "Info*", "*at[Handle]($0) = infoHandle($r)"},
}

// Each kind of handle X has a Go type X and a method c.X that looks it up.
func init() {
	for _, kind := range strings.Fields("Comm Datatype Errhandler File Group Info Message Op Request Session Win") {
		lookUp := "c." + kind + "(Handle($0))"
		inputs = append(inputs,
			conversion{"Handle", kind, "Handle($0)"},
			conversion{"*Handle", kind + "*", "pointer[Handle](&c, $0, #0)"},
			conversion{"*" + kind, kind, lookUp},
			conversion{"*object", kind, lookUp + ".base()"})
		outputs = append(outputs, conversion{"Handle", kind + "*", "*at[Handle]($0) = $r"})
	}
}

// shape is a parameter's type without what makes no difference to Go, such as the width of an integer.
func (p param) shape() string {
	base := strings.TrimPrefix(p.base, "MPI_")
	indirect := p.stars
	if p.isArray && p.length == "" {
		indirect += "[]"
	} else if p.isArray {
		indirect += "[n]" + p.tail
	}
	switch {
	case strings.Contains(base, "_function"), len(p.stars) > 1, p.stars != "" && p.isArray:
		return "pointer"
	case base == "char" && p.isConst:
		return "string"
	case slices.Contains([]string{"Aint", "Count", "Offset", "T_cb_safety", "T_source_order"}, base):
		base = "int"
	}
	return base + indirect
}

// match returns the longest conversion of goType that fits the first of the given parameters, and how many it takes.
func (f function) match(conversions []conversion, goType string, params []int) (code string, taken int, ok bool) {
	for _, c := range conversions {
		shapes := strings.Fields(c.shapes)
		fits := c.goType == goType && len(shapes) <= len(params) && (!ok || len(shapes) > taken) &&
			slices.EqualFunc(shapes, params[:len(shapes)], func(shape string, i int) bool { return f.params[i].shape() == shape })
		if fits {
			code, taken, ok = f.expand(c.code, params[:len(shapes)]), len(shapes), true
		}
	}
	return code, taken, ok
}

func (f function) expand(code string, params []int) string {
	for n, i := range params {
		p, digit := f.params[i], strconv.Itoa(n)
		length := p.length
		if j := f.index(length); j >= 0 {
			length = word(j)
		}
		code = strings.NewReplacer(
			"$"+digit, word(i), "#"+digit, strconv.Quote(p.name), "%"+digit, length,
			"@"+digit, fmt.Sprintf("Ints{Address(%s), %t, %q}", word(i), p.base != "int", p.name),
		).Replace(code)
	}
	return code
}

func word(i int) string { return fmt.Sprintf("a[%d]", i) }

package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// The declarations here suit both source forms: each starts in column 7, ends by column 72 and has no continuation.
func (t *text) statement(format string, args ...any) { t.line("      "+format, args...) }

// eachConstant visits the constants of the sections whose form is wanted, with their values as numbers.
func eachConstant(constants []section, wanted func(form string) bool, visit func(form, name string, value int64)) {
	values := map[string]int64{}
	for _, s := range constants {
		for _, v := range s.values {
			value, err := strconv.ParseInt(v[1], 0, 64)
			if err != nil { // It is the name of an earlier one.
				value = values[v[1]]
			}
			values[v[0]] = value
			if wanted(s.form) && !strings.HasPrefix(v[0], "MPI_T_") {
				visit(s.form, v[0], value)
			}
		}
	}
}

func integerConstants(constants []section) string {
	var t text
	for _, kind := range []string{"ADDRESS", "COUNT", "OFFSET"} {
		t.statement("integer, parameter :: MPI_%s_KIND = selected_int_kind(18)", kind)
	}
	t.statement("integer, parameter :: MPI_INTEGER_KIND = kind(0)")
	isInteger := func(form string) bool { return form == "define" || form == "enum" || form == "MPI_Offset" }
	eachConstant(constants, isInteger, func(form, name string, value int64) {
		switch field, ofStatus := strings.CutPrefix(name, "MPI_F_"); {
		case form == "MPI_Offset":
			t.statement("integer(MPI_OFFSET_KIND) %s", name)
			t.statement("parameter (%s = %d)", name, value)
			return
		case ofStatus && field == "STATUS_SIZE":
			name = "MPI_" + field
		case ofStatus:
			name, value = "MPI_"+field, value+1
		case strings.HasPrefix(name, "MPI_MAX_"): // C's lengths count the final zero.
			value--
		}
		t.statement("integer, parameter :: %s = %d", name, value)
	})
	t.line("! MPI-3 removed these. No datatype has them, but old sources name them.")
	for i, name := range []string{"HVECTOR", "HINDEXED", "STRUCT"} {
		t.statement("integer, parameter :: MPI_COMBINER_%s_INTEGER = %d", name, -1-i)
	}
	return t.String()
}

func handleConstants(constants []section, m module) string {
	var t text
	isHandle := func(form string) bool { return slices.Contains(handleKinds, strings.TrimPrefix(form, "MPI_")) }
	eachConstant(constants, isHandle, func(form, name string, value int64) {
		if m == f08Module {
			t.statement("type(%s), parameter :: %s = %[1]s(%[3]d)", form, name, value)
		} else {
			t.statement("integer, parameter :: %s = %d", name, value)
		}
	})
	if m != f08Module {
		t.WriteString(sentinel("integer", "STATUS_IGNORE", "(MPI_STATUS_SIZE)"))
		t.WriteString(sentinel("integer", "STATUSES_IGNORE", "(MPI_STATUS_SIZE, 1)"))
	}
	return t.String()
}

func externalCallbacks(constants []section) string {
	var t text
	isCallback := func(form string) bool { return strings.HasSuffix(form, "_function*") }
	eachConstant(constants, isCallback, func(_, name string, _ int64) { t.statement("external %s", name) })
	return t.String()
}

// A sentinel is a variable that the library knows by its address. fortran/sentinels.c defines the common blocks.
func sentinel(typ, name, shape string) string {
	return fmt.Sprintf("      %s MPI_%s%s\n      common /MUSTER_%[2]s/ MPI_%[2]s\n", typ, name, shape)
}

func sentinels() string {
	return sentinel("integer", "BOTTOM", "") + sentinel("integer", "IN_PLACE", "") + sentinel("integer", "BUFFER_AUTOMATIC", "") +
		sentinel("integer", "ERRCODES_IGNORE", "(1)") + sentinel("integer", "UNWEIGHTED", "(1)") + sentinel("integer", "WEIGHTS_EMPTY", "(1)") +
		sentinel("character", "ARGV_NULL", "(1)") + sentinel("character", "ARGVS_NULL", "(1, 1)")
}

// mpifHeader has no interface for a call with a buffer: that would take Fortran 2018, which -std=f2008 refuses.
func mpifHeader(constants []section) string {
	var t text
	t.line("! %s", notice)
	t.WriteString(integerConstants(constants) + sentinels() + handleConstants(constants, mpiModule) + externalCallbacks(constants))
	t.statement("logical, parameter :: MPI_SUBARRAYS_SUPPORTED = .false.")
	t.statement("logical, parameter :: MPI_ASYNC_PROTECTS_NONBLOCKING = .false.")
	for _, prefix := range []string{"MPI", "PMPI"} {
		t.statement("real(selected_real_kind(15)), external :: %s_WTIME, %[1]s_WTICK", prefix)
		t.statement("integer(MPI_ADDRESS_KIND), external :: %s_AINT_ADD", prefix)
		t.statement("integer(MPI_ADDRESS_KIND), external :: %s_AINT_DIFF", prefix)
	}
	t.statement("interface MPI_SIZEOF")
	eachSizeof(func(name, declaration string, _ int) {
		t.statement("subroutine %s(x, size, ierror)", name)
		t.statement("%s\n      integer size, ierror\n      end subroutine", declaration)
	})
	t.statement("end interface")
	return t.String()
}

// eachSizeof visits the procedures behind the MPI_SIZEOF of mpif.h, which needs one for each type and rank.
func eachSizeof(visit func(name, declaration string, size int)) {
	for _, x := range []struct {
		typ, kind       string
		precision, size int
	}{
		{"integer", "int", 2, 1}, {"integer", "int", 4, 2}, {"integer", "int", 9, 4}, {"integer", "int", 18, 8},
		{"real", "real", 6, 4}, {"real", "real", 15, 8}, {"complex", "real", 6, 8}, {"complex", "real", 15, 16},
	} {
		for rank := range 8 {
			declaration := fmt.Sprintf("%s(selected_%s_kind(%d)) x", x.typ, x.kind, x.precision)
			if rank > 0 {
				declaration += "(" + strings.Repeat("1, ", rank-1) + "*)"
			}
			visit(fmt.Sprintf("muster_sizeof_%s%d_%d", x.typ, x.size, rank), declaration, x.size)
		}
	}
}

func sizeofProcedures() string {
	var t text
	eachSizeof(func(name, _ string, size int) {
		t.line("EXPORT void %s(void *x, fint *size, fint *ierror) { (void)x, *size = %d, *ierror = MPI_SUCCESS; }", symbol(name), size)
	})
	return t.String()
}

var comparisons = [][2]string{{"==", "equal"}, {"/=", "unequal"}}

func handleTypes() string {
	var t text
	for _, kind := range handleKinds {
		t.line("type, bind(C) :: MPI_%s\n  integer :: MPI_VAL\nend type", kind)
		for _, c := range comparisons {
			t.line("interface operator(%s)\n  module procedure %s_%s\nend interface\nprivate :: %[2]s_%[3]s", c[0], kind, c[1])
		}
	}
	return t.String()
}

func handleComparisons() string {
	var t text
	for _, kind := range handleKinds {
		for _, c := range comparisons {
			t.line("elemental logical function %s_%s(a, b)\n  type(MPI_%[1]s), intent(in) :: a, b", kind, c[1])
			t.line("  %s_%s = a%%MPI_VAL %s b%%MPI_VAL\nend function", kind, c[1], c[0])
		}
	}
	return t.String()
}

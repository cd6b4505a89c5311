package main

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// generateFortran returns the generated sources of the Fortran library, by name. The others are in the folder fortran.
func generateFortran(dir string) (map[string]string, error) {
	functions, constants, _, err := readTables(dir)
	if err != nil {
		return nil, err
	}
	var procedures []procedure
	for _, f := range functions {
		if !notInFortran.MatchString(f.name) {
			procedures = append(procedures, newProcedure(f))
		}
	}
	return map[string]string{
		"procedures.c":           fortranProcedures(procedures, procedure.standardNames) + sizeofProcedures(),
		"mpif.h":                 mpifHeader(constants),
		"constants.inc":          integerConstants(constants) + sentinels(),
		"handle_types.inc":       handleTypes(),
		"handle_comparisons.inc": handleComparisons(),
		"mpi.inc":                handleConstants(constants, mpiModule) + externalCallbacks(constants) + interfaces(procedures, mpiModule),
		"mpi_f08.inc":            handleConstants(constants, f08Module) + interfaces(procedures, f08Module),
	}, nil
}

var (
	notInFortran = regexp.MustCompile(`^MPI_T_|^MPIX_Fortran_|_(toint|fromint|c2f|c2f08|f2c|f082c)$`)
	// The calls that MPI-2 replaced take addresses and attributes as plain INTEGERs, and mpi_f08 lacks them.
	fromMPI1     = regexp.MustCompile(`^MPI_(Attr_.*|Keyval_.*|Address|Errhandler_(create|get|set)|Type_(extent|hindexed|hvector|lb|ub|struct))$`)
	takesArrayOf = regexp.MustCompile(`^MPI_(Type_|Comm_spawn|Pready_list|Wait|Test|Startall|Request_get_status_)`)
)

// A module is one of the two that have explicit interfaces.
type module int

const (
	mpiModule module = iota
	f08Module
)

var handleKinds = strings.Fields("Comm Datatype Errhandler File Group Info Message Op Request Session Win")

func (p param) isHandle() bool { return slices.Contains(handleKinds, p.kind) }

// A procedure is a function as Fortran has it: with the standard's names for keywords, and without argc and argv.
type procedure struct {
	function
	fromMPI1 bool
	argv     string // what C gets for argc and argv
}

func newProcedure(f function) procedure {
	f.params = slices.DeleteFunc(slices.Clone(f.params), func(p param) bool { return p.name == "..." })
	p := procedure{function: f, fromMPI1: fromMPI1.MatchString(f.name)}
	p.large = strings.HasSuffix(f.name, "_c")
	if f.index("argc") == 0 {
		p.params, p.argv = p.params[2:], "0, NULL"
	}
	for i := range p.params {
		switch q := &p.params[i]; {
		case q.name == "indx":
			q.name = "index"
		case q.name == "location": // The compiler must take it that the address is kept.
			q.async, q.isConst = true, false
		case q.isArray && takesArrayOf.MatchString(f.name) && q.name != "type_name" && (f.name != "MPI_Comm_spawn" || q.name != "argv"):
			q.name = "array_of_" + q.name
		}
	}
	return p
}

func (p procedure) hasBuffer() bool {
	return slices.ContainsFunc(p.params, func(q param) bool { return q.kind == "buffer" })
}

// keepsBuffer says that a buffer is in use after the call has returned.
func (p procedure) keepsBuffer() bool {
	return slices.ContainsFunc(p.params, func(q param) bool { return q.kind == "buffer" && q.async })
}

// hasError says that the last argument is ierror.
func (p procedure) hasError() bool { return p.result == "int" && p.name != "MPI_Pcontrol" }

func (p procedure) in(m module) bool {
	if m == f08Module {
		return !p.fromMPI1
	}
	return !p.large
}

// integerKind is "ADDRESS", "COUNT" or "OFFSET" for an integer of such a kind, and otherwise empty.
func (p procedure) integerKind(q param) string {
	switch {
	case p.fromMPI1:
		return ""
	case q.kind == "attribute" || q.kind == "state":
		return "ADDRESS"
	}
	return map[string]string{"MPI_Aint": "ADDRESS", "MPI_Count": "COUNT", "MPI_Offset": "OFFSET"}[q.base]
}

func joined(list []string, empty string) string { return cmp.Or(strings.Join(list, ", "), empty) }

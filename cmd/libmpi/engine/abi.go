//go:build cgo && linux

package main

import (
	"strconv"
	"strings"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/info"
)

// keyOf turns MPI_AINT and "size" into mpi_aint_size.
func keyOf(t Handle, property string) string {
	return strings.ToLower(predefined(t).String()) + "_" + property
}

func sizesOf(types ...Handle) info.Info {
	sizes := info.Info{}
	for _, t := range types {
		sizes[keyOf(t, "size")] = strconv.Itoa(predefined(t).Size())
	}
	return sizes
}

func AbiGetInfo() info.Info { return sizesOf(MPI_AINT, MPI_COUNT, MPI_OFFSET) }

func AbiGetFortranInfo() info.Info {
	facts := sizesOf(MPI_LOGICAL, MPI_INTEGER, MPI_REAL, MPI_DOUBLE_PRECISION)
	facts[keyOf(MPI_DOUBLE_COMPLEX, "supported")] = "true"
	for _, class := range sized {
		for _, t := range class {
			facts[keyOf(t, "supported")] = "true"
		}
	}
	return facts
}

// The library knows its Fortran types from the start, and the standard lets them be set only once.
var errFortranIsSet = errclass.New(errclass.ABI, "the Fortran types are already set, to gfortran's defaults")

func AbiSetFortranInfo(*Info) error                   { return errFortranIsSet }
func AbiSetFortranBooleans(_ int, _, _ Address) error { return errFortranIsSet }

func AbiGetFortranBooleans(c *Call, size int, yes, no Address) (bool, error) {
	if _, err := TypeMatchSize(MPIX_TYPECLASS_LOGICAL, size); err != nil {
		return false, errclass.New(errclass.Arg, "no logical type has %d bytes", size)
	}
	one, zero := array[byte](c, int(yes), size, "logical_true"), array[byte](c, int(no), size, "logical_false")
	if c.refusal != nil {
		return false, c.refusal
	}
	clear(one)
	clear(zero)
	one[0] = 1
	return true, nil
}

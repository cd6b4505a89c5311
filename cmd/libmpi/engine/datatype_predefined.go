//go:build cgo && linux

package main

import (
	"fmt"
	"runtime"
	"sync"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

var pairs = []struct {
	pair, value, index Handle
	name               string
}{
	{MPI_FLOAT_INT, MPI_FLOAT, MPI_INT, "MPI_FLOAT_INT"},
	{MPI_DOUBLE_INT, MPI_DOUBLE, MPI_INT, "MPI_DOUBLE_INT"},
	{MPI_LONG_INT, MPI_LONG, MPI_INT, "MPI_LONG_INT"},
	{MPI_2INT, MPI_INT, MPI_INT, "MPI_2INT"},
	{MPI_SHORT_INT, MPI_SHORT, MPI_INT, "MPI_SHORT_INT"},
	{MPI_LONG_DOUBLE_INT, MPI_LONG_DOUBLE, MPI_INT, "MPI_LONG_DOUBLE_INT"},
	{MPI_2REAL, MPI_REAL, MPI_REAL, "MPI_2REAL"},
	{MPI_2DOUBLE_PRECISION, MPI_DOUBLE_PRECISION, MPI_DOUBLE_PRECISION, "MPI_2DOUBLE_PRECISION"},
	{MPI_2INTEGER, MPI_INTEGER, MPI_INTEGER, "MPI_2INTEGER"},
}

// MPI_CHAR is an integer, since programs reduce it although the standard does not let them.
// Fortran's types have the sizes that gfortran gives them by default, until MPI_Abi_set_fortran_info.
func init() {
	char, longDouble, longComplex := datatype.Uint8, datatype.Float128, datatype.ComplexFloat128
	if runtime.GOARCH == "amd64" {
		char, longDouble, longComplex = datatype.Int8, datatype.Float80, datatype.ComplexFloat80
	}
	for _, t := range []struct {
		handle Handle
		name   string
		kind   datatype.Kind
	}{
		{MPI_AINT, "MPI_AINT", datatype.Address},
		{MPI_COUNT, "MPI_COUNT", datatype.Address},
		{MPI_OFFSET, "MPI_OFFSET", datatype.Address},
		{MPI_PACKED, "MPI_PACKED", datatype.Packed},
		{MPI_BYTE, "MPI_BYTE", datatype.RawByte},
		{MPI_CHAR, "MPI_CHAR", char},
		{MPI_WCHAR, "MPI_WCHAR", datatype.WChar},
		{MPI_SIGNED_CHAR, "MPI_SIGNED_CHAR", datatype.Int8},
		{MPI_UNSIGNED_CHAR, "MPI_UNSIGNED_CHAR", datatype.Uint8},
		{MPI_SHORT, "MPI_SHORT", datatype.Int16},
		{MPI_UNSIGNED_SHORT, "MPI_UNSIGNED_SHORT", datatype.Uint16},
		{MPI_INT, "MPI_INT", datatype.Int32},
		{MPI_UNSIGNED, "MPI_UNSIGNED", datatype.Uint32},
		{MPI_LONG, "MPI_LONG", datatype.Long},
		{MPI_UNSIGNED_LONG, "MPI_UNSIGNED_LONG", datatype.UnsignedLong},
		{MPI_LONG_LONG_INT, "MPI_LONG_LONG_INT", datatype.Int64},
		{MPI_UNSIGNED_LONG_LONG, "MPI_UNSIGNED_LONG_LONG", datatype.Uint64},
		{MPI_INT8_T, "MPI_INT8_T", datatype.Int8},
		{MPI_UINT8_T, "MPI_UINT8_T", datatype.Uint8},
		{MPI_INT16_T, "MPI_INT16_T", datatype.Int16},
		{MPI_UINT16_T, "MPI_UINT16_T", datatype.Uint16},
		{MPI_INT32_T, "MPI_INT32_T", datatype.Int32},
		{MPI_UINT32_T, "MPI_UINT32_T", datatype.Uint32},
		{MPI_INT64_T, "MPI_INT64_T", datatype.Int64},
		{MPI_UINT64_T, "MPI_UINT64_T", datatype.Uint64},
		{MPI_FLOAT, "MPI_FLOAT", datatype.Float32},
		{MPI_DOUBLE, "MPI_DOUBLE", datatype.Float64},
		{MPI_LONG_DOUBLE, "MPI_LONG_DOUBLE", longDouble},
		{MPI_C_BOOL, "MPI_C_BOOL", datatype.Bool},
		{MPI_C_COMPLEX, "MPI_C_COMPLEX", datatype.Complex64},
		{MPI_C_DOUBLE_COMPLEX, "MPI_C_DOUBLE_COMPLEX", datatype.Complex128},
		{MPI_C_LONG_DOUBLE_COMPLEX, "MPI_C_LONG_DOUBLE_COMPLEX", longComplex},
		{MPI_CXX_BOOL, "MPI_CXX_BOOL", datatype.Bool},
		{MPI_CXX_FLOAT_COMPLEX, "MPI_CXX_FLOAT_COMPLEX", datatype.Complex64},
		{MPI_CXX_DOUBLE_COMPLEX, "MPI_CXX_DOUBLE_COMPLEX", datatype.Complex128},
		{MPI_CXX_LONG_DOUBLE_COMPLEX, "MPI_CXX_LONG_DOUBLE_COMPLEX", longComplex},
		{MPI_CHARACTER, "MPI_CHARACTER", datatype.Char},
		{MPI_LOGICAL, "MPI_LOGICAL", datatype.Logical32},
		{MPI_INTEGER, "MPI_INTEGER", datatype.Int32},
		{MPI_REAL, "MPI_REAL", datatype.Float32},
		{MPI_DOUBLE_PRECISION, "MPI_DOUBLE_PRECISION", datatype.Float64},
		{MPI_COMPLEX, "MPI_COMPLEX", datatype.Complex64},
		{MPI_DOUBLE_COMPLEX, "MPI_DOUBLE_COMPLEX", datatype.Complex128},
		{MPI_LOGICAL1, "MPI_LOGICAL1", datatype.Bool},
		{MPI_LOGICAL2, "MPI_LOGICAL2", datatype.Logical16},
		{MPI_LOGICAL4, "MPI_LOGICAL4", datatype.Logical32},
		{MPI_LOGICAL8, "MPI_LOGICAL8", datatype.Logical64},
		{MPI_LOGICAL16, "MPI_LOGICAL16", datatype.Logical128},
		{MPI_INTEGER1, "MPI_INTEGER1", datatype.Int8},
		{MPI_INTEGER2, "MPI_INTEGER2", datatype.Int16},
		{MPI_INTEGER4, "MPI_INTEGER4", datatype.Int32},
		{MPI_INTEGER8, "MPI_INTEGER8", datatype.Int64},
		{MPI_INTEGER16, "MPI_INTEGER16", datatype.Int128},
		{MPI_REAL2, "MPI_REAL2", datatype.Float16},
		{MPIX_C_FLOAT16, "MPIX_C_FLOAT16", datatype.Float16},
		{MPI_REAL4, "MPI_REAL4", datatype.Float32},
		{MPI_REAL8, "MPI_REAL8", datatype.Float64},
		{MPI_REAL16, "MPI_REAL16", datatype.Float128},
		{MPI_COMPLEX4, "MPI_COMPLEX4", datatype.ComplexFloat16},
		{MPI_COMPLEX8, "MPI_COMPLEX8", datatype.Complex64},
		{MPI_COMPLEX16, "MPI_COMPLEX16", datatype.Complex128},
		{MPI_COMPLEX32, "MPI_COMPLEX32", datatype.ComplexFloat128},
	} {
		predefine(t.handle, datatype.Named(t.name, t.kind))
	}
	predefinePairs()
}

func predefinePairs() {
	for _, p := range pairs {
		predefine(p.pair, datatype.Pair(p.name, predefined(p.value).Kind(), predefined(p.index).Kind()))
	}
}

func predefine(h Handle, t *datatype.Type) {
	shareLayout(h, t.Size(), t.Extent())
	datatypes.define(h, &Datatype{
		Type: t, committed: true, permanent: true, recipe: &recipe{combiner: MPI_COMBINER_NAMED},
		object: object{kind: typeKind, handle: h, name: t.String()},
	})
}

func predefined(h Handle) *Datatype { return *datatypes.find(h) }

// TypeGetName is GetName, except that the null datatype has a name too.
func TypeGetName(c *Call, h Handle) (string, error) {
	if h == MPI_DATATYPE_NULL {
		return datatypes.nullName, nil
	}
	if t := c.Datatype(h); t != nil {
		return nameOf(&t.object), nil
	}
	return "", c.refusal
}

func TypeGetValueIndex(value, index *Datatype) Handle {
	for _, p := range pairs {
		if p.value == value.handle && p.index == index.handle {
			return p.pair
		}
	}
	return MPI_DATATYPE_NULL
}

// sized holds Fortran's types of each class, from the smallest.
var sized = map[int][]Handle{
	MPI_TYPECLASS_INTEGER:  {MPI_INTEGER1, MPI_INTEGER2, MPI_INTEGER4, MPI_INTEGER8, MPI_INTEGER16},
	MPI_TYPECLASS_REAL:     {MPI_REAL2, MPI_REAL4, MPI_REAL8, MPI_REAL16},
	MPI_TYPECLASS_COMPLEX:  {MPI_COMPLEX4, MPI_COMPLEX8, MPI_COMPLEX16, MPI_COMPLEX32},
	MPIX_TYPECLASS_LOGICAL: {MPI_LOGICAL1, MPI_LOGICAL2, MPI_LOGICAL4, MPI_LOGICAL8, MPI_LOGICAL16},
}

func TypeMatchSize(class, size int) (Handle, error) {
	for _, h := range sized[class] {
		if TypeSize(predefined(h)) == size {
			return h, nil
		}
	}
	return MPI_DATATYPE_NULL, errclass.New(errclass.Arg, "type class %d has no type of %d bytes", class, size)
}

func TypeCreateF90Integer(digits int) (Handle, error) {
	for i, most := range []int{2, 4, 9, 18, 38} {
		if digits <= most {
			return fortran90(sized[MPI_TYPECLASS_INTEGER][i], MPI_COMBINER_F90_INTEGER, digits), nil
		}
	}
	return MPI_DATATYPE_NULL, errclass.New(errclass.Arg, "no integer type has %d digits", digits)
}

func TypeCreateF90Float(digits, exponent, combiner int) (Handle, error) {
	for _, f := range []struct {
		digits, exponent int
		real, complex    Handle
	}{
		{6, 37, MPI_REAL4, MPI_COMPLEX8},
		{15, 307, MPI_REAL8, MPI_COMPLEX16},
		{18, 4931, MPI_LONG_DOUBLE, MPI_C_LONG_DOUBLE_COMPLEX},
		{33, 4931, MPI_REAL16, MPI_COMPLEX32},
	} {
		if digits > f.digits || exponent > f.exponent {
			continue
		}
		if combiner == MPI_COMBINER_F90_COMPLEX {
			return fortran90(f.complex, combiner, digits, exponent), nil
		}
		return fortran90(f.real, combiner, digits, exponent), nil
	}
	return MPI_DATATYPE_NULL, errclass.New(errclass.Arg, "no floating-point type has %d digits and exponents to %d", digits, exponent)
}

var fortran90Types = struct {
	sync.Mutex
	byCall map[string]Handle
}{byCall: map[string]Handle{}}

// fortran90 returns the same handle for the same call, since the program cannot free it.
func fortran90(like Handle, combiner int, arguments ...int) Handle {
	fortran90Types.Lock()
	defer fortran90Types.Unlock()
	call := fmt.Sprint(combiner, arguments)
	if _, known := fortran90Types.byCall[call]; !known {
		t := addDatatype(predefined(like).Type, &recipe{combiner: combiner, ints: arguments})
		t.committed, t.permanent = true, true
		fortran90Types.byCall[call] = t.handle
	}
	return fortran90Types.byCall[call]
}

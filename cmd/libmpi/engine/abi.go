//go:build cgo && linux

package main

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"unsafe"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/info"
	"github.com/muster-mpi/muster/internal/reduce"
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

// defaultTypes are Fortran's types whose sizes the compiler chooses. The complex type has twice the size.
var defaultTypes = []struct {
	handle, complex Handle
	class           int
}{
	{MPI_LOGICAL, 0, MPIX_TYPECLASS_LOGICAL},
	{MPI_INTEGER, 0, MPI_TYPECLASS_INTEGER},
	{MPI_REAL, MPI_COMPLEX, MPI_TYPECLASS_REAL},
	{MPI_DOUBLE_PRECISION, MPI_DOUBLE_COMPLEX, MPI_TYPECLASS_REAL},
}

func optionalTypes() []Handle {
	types := []Handle{MPI_DOUBLE_COMPLEX}
	for _, class := range sized {
		types = append(types, class...)
	}
	return types
}

func AbiGetFortranInfo() info.Info {
	facts := sizesOf(MPI_LOGICAL, MPI_INTEGER, MPI_REAL, MPI_DOUBLE_PRECISION)
	for _, t := range optionalTypes() {
		facts[keyOf(t, "supported")] = strconv.FormatBool(!predefined(t).absent)
	}
	return facts
}

var fortranInfoIsSet atomic.Bool

// AbiSetFortranInfo keeps the default for a key that is left out. A bad value changes nothing.
func AbiSetFortranInfo(facts *Info) error {
	kinds, err := defaultKinds(facts)
	if err != nil {
		return err
	}
	var absent []Handle
	for _, t := range optionalTypes() {
		switch value, found, _ := facts.get(keyOf(t, "supported")); {
		case strings.EqualFold(value, "false"):
			absent = append(absent, t)
		case found && !strings.EqualFold(value, "true"):
			return errclass.New(errclass.InfoValue, "%s is %q, not true or false", keyOf(t, "supported"), value)
		}
	}
	if fortranInfoIsSet.Swap(true) {
		return errclass.New(errclass.ABI, "the Fortran types can be set only once")
	}
	for t, kind := range kinds {
		predefine(t, datatype.Named(predefined(t).String(), kind))
	}
	predefinePairs()
	for _, t := range absent {
		predefined(t).absent = true
		shareLayout(t, 0, 0)
	}
	return nil
}

// defaultKinds returns the kinds that the sizes among the facts give to the default types.
func defaultKinds(facts *Info) (map[Handle]datatype.Kind, error) {
	kinds := map[Handle]datatype.Kind{}
	for _, t := range defaultTypes {
		value, found, _ := facts.get(keyOf(t.handle, "size"))
		if !found {
			continue
		}
		i := slices.IndexFunc(sized[t.class], func(h Handle) bool { return strconv.Itoa(predefined(h).Size()) == value })
		if i < 0 {
			return nil, errclass.New(errclass.InfoValue, "%s is %q, and no such type has that many bytes", keyOf(t.handle, "size"), value)
		}
		kinds[t.handle] = predefined(sized[t.class][i]).Kind()
		if t.complex != 0 {
			kinds[t.complex] = predefined(sized[MPI_TYPECLASS_COMPLEX][i]).Kind()
		}
	}
	return kinds, nil
}

// booleans are the bytes of .TRUE. and .FALSE. in a LOGICAL of one size.
type booleans struct{ yes, no []byte }

// fortranBooleans is nil until the program sets it.
var fortranBooleans atomic.Pointer[booleans]

func defaultBooleans(size int) booleans {
	b := booleans{make([]byte, size), make([]byte, size)}
	b.yes[0] = 1
	return b
}

// booleansAt returns the program's memory.
func (c *Call) booleansAt(size int, yes, no Address) booleans {
	if _, err := TypeMatchSize(MPIX_TYPECLASS_LOGICAL, size); err != nil {
		c.refuse(errclass.New(errclass.Arg, "no logical type has %d bytes", size))
		return booleans{}
	}
	return booleans{array[byte](c, int(yes), size, "logical_true"), array[byte](c, int(no), size, "logical_false")}
}

func AbiSetFortranBooleans(c *Call, size int, yes, no Address) error {
	given := c.booleansAt(size, yes, no)
	if c.refusal != nil {
		return c.refusal
	}
	if bytes.Equal(given.yes, given.no) {
		return errclass.New(errclass.Arg, "logical_true and logical_false are the same")
	}
	first := fortranBooleans.CompareAndSwap(nil, &booleans{bytes.Clone(given.yes), bytes.Clone(given.no)})
	if !first {
		return errclass.New(errclass.ABI, "Fortran's true and false can be set only once")
	}
	return nil
}

func AbiGetFortranBooleans(c *Call, size int, yes, no Address) (bool, error) {
	to := c.booleansAt(size, yes, no)
	if c.refusal != nil {
		return false, c.refusal
	}
	from := defaultBooleans(size)
	if set := fortranBooleans.Load(); set != nil && len(set.yes) == size {
		from = *set
	}
	copy(to.yes, from.yes)
	copy(to.no, from.no)
	return true, nil
}

// withFortranBooleans returns op, unless it is a logical one on a LOGICAL whose true and false the program has set.
func withFortranBooleans(op reduce.Op, name, t Handle) reduce.Op {
	if name < MPI_LAND || name > MPI_LXOR {
		return op
	}
	b := fortranBooleans.Load()
	isLogical := t == MPI_LOGICAL || slices.Contains(sized[MPIX_TYPECLASS_LOGICAL], t)
	if b == nil || !isLogical || predefined(t).Size() != len(b.yes) {
		return op
	}
	return reduce.NewOp(func(operands reduce.Operands) { b.reduce(name, operands) }, true, nil)
}

func (b *booleans) falseIsZero() bool { return bytes.Equal(b.no, make([]byte, len(b.no))) }

func (b *booleans) reduce(op Handle, operands reduce.Operands) {
	size := len(b.yes)
	in, inout := unsafe.Slice((*byte)(operands.In), operands.Count*size), unsafe.Slice((*byte)(operands.Inout), operands.Count*size)
	for i := 0; i < len(in); i += size {
		left, right := !bytes.Equal(in[i:i+size], b.no), !bytes.Equal(inout[i:i+size], b.no)
		result := b.no
		if op == MPI_LAND && left && right || op == MPI_LOR && (left || right) || op == MPI_LXOR && left != right {
			result = b.yes
		}
		copy(inout[i:], result)
	}
}

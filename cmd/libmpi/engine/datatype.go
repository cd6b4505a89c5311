//go:build cgo && linux

package main

import (
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// A Datatype is the engine's immutable type with what C adds to it.
type Datatype struct {
	*datatype.Type
	committed bool
	permanent bool // predefined, or one of the Fortran 90 types, which count as such
	absent    bool // an optional type that the Fortran compiler lacks
	recipe    *recipe
	object
}

// A recipe is the call that made a type, as MPI_Type_get_contents_c reports it.
type recipe struct {
	combiner                int
	ints, addresses, counts []int
	types                   []*Datatype
}

var datatypes = newTable[*Datatype]("datatype", MPI_DATATYPE_NULL, "MPI_DATATYPE_NULL", errclass.Type)

// Programs exist that free a type, make the next one and go on with a copy of the old handle. That works elsewhere.
func init() { datatypes.repeats = true }

func (t *Datatype) base() *object {
	if t == nil {
		return nil
	}
	return &t.object
}

func (c *Call) Datatype(h Handle) *Datatype { return datatypes.get(c, h) }

func (c *Call) datatypes(a, length int, name string) []*Datatype {
	return mapped(array[Handle](c, a, length, name), c.Datatype)
}

func (t *Datatype) add(inner *datatype.Type, r *recipe) Handle {
	t.Type, t.recipe, t.kind = inner, r, typeKind
	t.handle = datatypes.add(t)
	return t.handle
}

func addDatatype(t *datatype.Type, r *recipe) *Datatype {
	d := new(Datatype)
	d.add(t, r)
	return d
}

// share returns a handle to t that the program may free, if it is one that can be freed.
func (t *Datatype) share() Handle {
	if t.permanent {
		return t.handle
	}
	shared := addDatatype(t.Type, t.recipe)
	shared.committed = t.committed
	return shared.handle
}

// Data is the three arguments that describe a buffer, unchecked because the call may have to ignore them.
type Data struct {
	base     Address
	count    int
	datatype Handle
}

// checkArguments is the value of the setting.
var checkArguments = true

func (c *Call) buffer(d Data) datatype.Buffer {
	found := datatypes.find(d.datatype)
	if found == nil {
		if d.count == 0 && d.datatype == MPI_DATATYPE_NULL {
			return datatype.FromBytes(nil)
		}
		c.refuse(datatypes.invalid(d.datatype))
		return datatype.Buffer{}
	}
	t := *found
	// No count that fits an int overflows with a predefined type.
	if plain := t.permanent && d.base.real() && d.count == int(uint32(d.count)); !plain && checkArguments {
		if err := t.checkBuffer(d.base, d.count); err != nil {
			c.refuse(err)
			return datatype.Buffer{}
		}
	}
	return datatype.Buffer{Base: d.base.pointer(), Count: d.count, Type: t.Type}
}

func (t *Datatype) checkBuffer(base Address, count int) error {
	lo, hi, err := t.Span(count)
	switch {
	case err != nil:
		return err
	case !t.committed:
		return errclass.New(errclass.Type, "the datatype (%v) has not been committed: call MPI_Type_commit", t.Type)
	case lo == hi || base.real():
		return nil
	case base == MPI_IN_PLACE:
		return errclass.New(errclass.Buffer, "MPI_IN_PLACE is not allowed for this buffer")
	case base != MPI_BOTTOM || lo < firstAddress:
		return errclass.New(errclass.Buffer, "the buffer is a null pointer, and the count is %d", count)
	}
	return nil
}

func TypeCommit(c *Call, h *Handle) error {
	if t := c.Datatype(*h); t != nil && !t.committed {
		t.committed = true
	}
	return c.refusal
}

func TypeFree(c *Call, h *Handle) error {
	t := datatypes.forFreeing(c, *h)
	if c.refusal != nil {
		return c.refusal
	}
	if t.permanent {
		return errclass.New(errclass.Type, "a Fortran 90 datatype counts as predefined, and cannot be freed")
	}
	if err := t.attrs.Clear(&t.object); err != nil {
		return err
	}
	datatypes.free(h)
	return nil
}

func TypeDup(old *Datatype) (Handle, error) {
	h, err := made(old.Dup(), recipe{combiner: MPI_COMBINER_DUP}, old)
	if err != nil {
		return h, err
	}
	t := *datatypes.find(h)
	t.committed = old.committed
	if err = old.copyAttrs(&t.object); err != nil {
		datatypes.remove(h)
		return MPI_DATATYPE_NULL, err
	}
	return h, nil
}

func TypeGetExtent(t *Datatype) (lb, extent int)     { return t.Bounds() }
func TypeGetTrueExtent(t *Datatype) (lb, extent int) { return t.TrueBounds() }
func TypeExtent(t *Datatype) int                     { return t.Extent() }

func TypeSize(t *Datatype) int {
	if t.absent {
		return MPI_UNDEFINED
	}
	return t.Size()
}

func TypeLb(t *Datatype) int {
	lb, _ := t.Bounds()
	return lb
}

func TypeUb(t *Datatype) int { return TypeLb(t) + t.Extent() }

func (t *Datatype) requireSmall() error {
	if len(t.recipe.counts) > 0 {
		return errclass.New(errclass.Type, "the datatype was made with large counts, so only the _c form of this call can decode it")
	}
	return nil
}

func TypeGetEnvelope(t *Datatype) (ints, addresses, types, combiner int, err error) {
	ints, addresses, _, types, combiner = TypeGetEnvelopeC(t)
	return ints, addresses, types, combiner, t.requireSmall()
}

func TypeGetEnvelopeC(t *Datatype) (ints, addresses, counts, types, combiner int) {
	r := t.recipe
	return len(r.ints), len(r.addresses), len(r.counts), len(r.types), r.combiner
}

func TypeGetContents(t *Datatype, ints []int32, addresses []int64, types []Handle) error {
	if err := t.requireSmall(); err != nil {
		return err
	}
	return TypeGetContentsC(t, ints, addresses, nil, types)
}

func TypeGetContentsC(t *Datatype, ints []int32, addresses, counts []int64, types []Handle) error {
	r := t.recipe
	if r.combiner == MPI_COMBINER_NAMED {
		return errclass.New(errclass.Type, "%v is predefined, and has no contents", t.Type)
	}
	if len(ints) < len(r.ints) || len(addresses) < len(r.addresses) || len(counts) < len(r.counts) || len(types) < len(r.types) {
		return errclass.New(errclass.Arg, "the arrays need room for %d integers, %d addresses, %d large counts and %d datatypes",
			len(r.ints), len(r.addresses), len(r.counts), len(r.types))
	}
	store(ints, r.ints)
	store(addresses, r.addresses)
	store(counts, r.counts)
	copy(types, mapped(r.types, (*Datatype).share))
	return nil
}

func store[T int32 | int64](to []T, from []int) {
	for i, value := range from {
		to[i] = T(value)
	}
}

// made returns the handle of a new type, unless the type carries an error.
func made(t *datatype.Type, r recipe, from ...*Datatype) (Handle, error) {
	if err := t.Err(); err != nil {
		return MPI_DATATYPE_NULL, err
	}
	// One allocation, since some programs make a type for each message.
	all := &struct {
		Datatype
		recipe recipe
		first  [1]*Datatype
	}{recipe: r}
	all.recipe.types = append(all.first[:0], from...)
	return all.add(t, &all.recipe), nil
}

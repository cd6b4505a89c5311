package mpi

import (
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/request"
)

var noDatatype datatype.Type

// orEmpty lets a nil datatype answer queries like any other that carries an error.
func (t *Datatype) orEmpty() *datatype.Type {
	if t == nil {
		return &noDatatype
	}
	return t.inner()
}

// Size returns the bytes of data in one instance, without gaps.
func (t *Datatype) Size() int { return t.orEmpty().Size() }

// Extent returns the lower bound, and the distance from one instance to the next, in bytes.
func (t *Datatype) Extent() (lb, extent int) { return t.orEmpty().Bounds() }

// TrueExtent returns where the data of one instance starts and how many bytes it spans, whatever Resized said.
func (t *Datatype) TrueExtent() (lb, extent int) { return t.orEmpty().TrueBounds() }

// String describes the datatype in a few words.
func (t *Datatype) String() string { return t.inner().String() }

// A Combiner names the constructor that made a datatype.
type Combiner int

// The combiners. [TypeOf] builds arrays and structs with these too. The values are those of the standard ABI.
const (
	CombinerNamed         = Combiner(datatype.CombinerNamed)         // TypeOf a number or a bool
	CombinerDup           = Combiner(datatype.CombinerDup)           // Datatype.Dup
	CombinerContiguous    = Combiner(datatype.CombinerContiguous)    // Datatype.Contiguous
	CombinerVector        = Combiner(datatype.CombinerVector)        // Datatype.Vector
	CombinerHvector       = Combiner(datatype.CombinerHvector)       // Datatype.Hvector
	CombinerIndexed       = Combiner(datatype.CombinerIndexed)       // Datatype.Indexed
	CombinerHindexed      = Combiner(datatype.CombinerHindexed)      // Datatype.Hindexed
	CombinerIndexedBlock  = Combiner(datatype.CombinerIndexedBlock)  // Datatype.IndexedBlock
	CombinerHindexedBlock = Combiner(datatype.CombinerHindexedBlock) // Datatype.HindexedBlock
	CombinerStruct        = Combiner(datatype.CombinerStruct)        // the function Struct
	CombinerSubarray      = Combiner(datatype.CombinerSubarray)      // Datatype.Subarray
	CombinerDarray        = Combiner(datatype.CombinerDarray)        // Datatype.Darray
	CombinerResized       = Combiner(datatype.CombinerResized)       // Datatype.Resized
)

// String returns the constructor's name, such as "Vector".
func (c Combiner) String() string { return datatype.Combiner(c).String() }

// Envelope returns the lengths of the lists that Contents returns, and the constructor that made t.
func (t *Datatype) Envelope() (ints, addresses, types int, combiner Combiner) {
	ints, addresses, types, inner := t.orEmpty().Envelope()
	return ints, addresses, types, Combiner(inner)
}

// Contents returns the arguments that made t, in the order of MPI_Type_get_contents: those in bytes are addresses,
// and the length of the lists, if there are any, comes before them among the ints.
func (t *Datatype) Contents() (ints, addresses []int, types []*Datatype) {
	contents := t.orEmpty().Contents()
	for _, part := range contents.Types {
		types = append(types, (*Datatype)(part))
	}
	return contents.Ints, contents.Addresses, types
}

// Count returns how many instances of t the message holds, and whether no part of another is left over.
func (s Status) Count(t *Datatype) (n int, whole bool) {
	if t.Err() != nil {
		return 0, false
	}
	return t.inner().Count(request.Status(s).Bytes())
}

// Elements returns how many basic elements (numbers and bools) the message holds when it is read as instances of t,
// and whether no part of another is left over.
func (s Status) Elements(t *Datatype) (n int, whole bool) {
	if t.Err() != nil {
		return 0, false
	}
	return t.inner().Elements(request.Status(s).Bytes())
}

// SetCount makes [Count] report n elements of type T. It is for the Query function of a generalized request.
func SetCount[T any](s *Status, n int) error {
	b, err := datatype.At(nil, datatype.Of[T](), n)
	return errclass.In("SetCount", s.setBytes(b.Size(), err))
}

// SetElements makes [Status.Elements] report n for t. It is for the Query function of a generalized request.
func (s *Status) SetElements(t *Datatype, n int) error {
	if err := t.Err(); err != nil {
		return errclass.In("SetElements", err)
	}
	var err error
	bytes, ok := t.inner().ElementBytes(n)
	if !ok {
		err = errclass.New(errclass.Count, "no message holds %d elements of %v", n, t)
	}
	return errclass.In("SetElements", s.setBytes(bytes, err))
}

// setBytes does nothing if the caller could not work out the length.
func (s *Status) setBytes(bytes int, err error) error {
	if s == nil {
		return errclass.New(errclass.Arg, "the status is nil")
	}
	if err == nil {
		(*request.Status)(s).SetBytes(bytes)
	}
	return err
}

package datatype

import "slices"

// A Combiner names the constructor that made a type. The values are those of the standard ABI.
type Combiner int

// The combiners.
const (
	CombinerNamed Combiner = 101 + iota
	CombinerDup
	CombinerContiguous
	CombinerVector
	CombinerHvector
	CombinerIndexed
	CombinerHindexed
	CombinerIndexedBlock
	CombinerHindexedBlock
	CombinerStruct
	CombinerSubarray
	CombinerDarray
	CombinerResized Combiner = 116
)

var combinerNames = map[Combiner]string{
	CombinerNamed:         "Named",
	CombinerDup:           "Dup",
	CombinerContiguous:    "Contiguous",
	CombinerVector:        "Vector",
	CombinerHvector:       "Hvector",
	CombinerIndexed:       "Indexed",
	CombinerHindexed:      "Hindexed",
	CombinerIndexedBlock:  "IndexedBlock",
	CombinerHindexedBlock: "HindexedBlock",
	CombinerStruct:        "Struct",
	CombinerSubarray:      "Subarray",
	CombinerDarray:        "Darray",
	CombinerResized:       "Resized",
}

func (c Combiner) String() string {
	if name, ok := combinerNames[c]; ok {
		return name
	}
	return "no constructor"
}

// Contents is the call that made a type, with the arguments ordered as by MPI_Type_get_contents.
type Contents struct {
	Combiner  Combiner
	Ints      []int
	Addresses []int
	Types     []*Type
}

// Envelope returns the lengths of the lists in the type's Contents, and its combiner.
func (t *Type) Envelope() (ints, addresses, types int, combiner Combiner) {
	c := &t.contents
	return len(c.Ints), len(c.Addresses), len(c.Types), c.Combiner
}

// SharedContents is Contents without the copy, for a caller that changes nothing.
func (t *Type) SharedContents() Contents { return t.contents }

// Contents returns a copy of the arguments that made the type.
func (t *Type) Contents() Contents {
	c := &t.contents
	return Contents{c.Combiner, slices.Clone(c.Ints), slices.Clone(c.Addresses), slices.Clone(c.Types)}
}

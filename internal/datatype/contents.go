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

// A call is the Contents of a type. Programs make and drop simple types often, so a call with one type and a few
// numbers takes no allocation of its own.
type call struct {
	long            *longCall
	part            [1]*Type
	numbers         [3]int // the ints, and then the addresses
	ints, addresses uint8
	combiner        uint8
}

// A longCall is any other call, or that of a type with a name.
type longCall struct {
	Contents
	name string
}

func (t *Type) combiner() Combiner { return Combiner(t.call.combiner) }

// Envelope returns the lengths of the lists in the type's Contents, and its combiner.
func (t *Type) Envelope() (ints, addresses, types int, combiner Combiner) {
	c := t.SharedContents()
	return len(c.Ints), len(c.Addresses), len(c.Types), c.Combiner
}

// SharedContents is Contents without the copy, for a caller that changes nothing.
func (t *Type) SharedContents() Contents {
	c := &t.call
	if c.long != nil {
		return c.long.Contents
	}
	contents := Contents{Combiner: t.combiner()}
	if c.ints > 0 {
		contents.Ints = slices.Clip(c.numbers[:c.ints])
	}
	if c.addresses > 0 {
		contents.Addresses = slices.Clip(c.numbers[c.ints:][:c.addresses])
	}
	if c.part[0] != nil {
		contents.Types = c.part[:]
	}
	return contents
}

// Contents returns a copy of the arguments that made the type.
func (t *Type) Contents() Contents {
	c := t.SharedContents()
	return Contents{c.Combiner, slices.Clone(c.Ints), slices.Clone(c.Addresses), slices.Clone(c.Types)}
}

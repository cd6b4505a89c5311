package file

import (
	"slices"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// A Representation says how elements are stored in a file. Its functions run without the lock.
type Representation struct {
	Name string
	// Size returns the bytes that an element takes in the file. Basic is the predefined type that it came from, or
	// nil for half of a pair. Without a Size, elements are stored as they are in memory.
	Size func(kind datatype.Kind, basic *datatype.Type) (int, error)
	// Encode fills a batch's Stored from its buffer, and Decode does the reverse.
	Encode, Decode func(Batch) error
}

// A Batch is consecutive elements of an access's buffer, and their form in the file.
type Batch struct {
	Buffer       datatype.Buffer
	Token        any // the access's
	From, To     int // packed offsets in the buffer
	First, Count int // the same range in basic elements
	Stored       []byte
}

// The standard's representations.
var (
	Native     = &Representation{Name: "native"}
	Internal   = &Representation{Name: "internal"}
	External32 = &Representation{
		Name: "external32",
		Size: func(kind datatype.Kind, _ *datatype.Type) (int, error) { return kind.ExternalSize(), nil },
		Encode: func(b Batch) error {
			_, _, err := datatype.PackExternal(b.Stored, b.Buffer, b.From)
			return err
		},
		Decode: func(b Batch) error {
			datatype.UnpackExternal(b.Buffer, b.From, b.Stored)
			return nil
		},
	}
)

// A storage is how one type lies in a file.
type storage struct {
	representation *Representation
	sizes          [datatype.NumKinds]int
	stored         map[*datatype.Type]*datatype.Type
}

// inFile returns the type of bytes that t becomes in a file.
func (r *Representation) inFile(t *datatype.Type) (*datatype.Type, error) {
	if r.Size == nil || t.Err() != nil {
		return t, t.Err()
	}
	return r.newStorage().translate(t)
}

func (r *Representation) newStorage() *storage {
	return &storage{representation: r, stored: map[*datatype.Type]*datatype.Type{}}
}

// translate makes t again from parts of their size in the file. As the standard has it, displacements in extents
// scale with them and those in bytes do not. A Go struct or a pair loses its padding.
func (s *storage) translate(t *datatype.Type) (*datatype.Type, error) {
	if known := s.stored[t]; known != nil {
		return known, nil
	}
	var stored *datatype.Type
	if t.Unit() == t {
		size, err := s.measure(t)
		if err != nil {
			return nil, err
		}
		stored = datatype.Byte.Contiguous(size)
	} else {
		call := t.Contents()
		for i, part := range call.Types {
			var err error
			call.Types[i], err = s.translate(part)
			if err != nil {
				return nil, err
			}
		}
		stored = construct(call)
	}
	s.stored[t] = stored
	return stored, stored.Err()
}

func (s *storage) measure(unit *datatype.Type) (total int, err error) {
	basic := unit
	if elements, _ := unit.Elements(unit.Size()); elements != 1 {
		basic = nil
	}
	for kind, count := range unit.Signature() {
		size, err := s.representation.Size(kind, basic)
		switch known := s.sizes[kind]; {
		case err != nil:
			return 0, s.representation.failed(err)
		case size < 1 || size > scratchSize:
			return 0, errclass.New(errclass.Conversion, "representation %q gives a %v %d bytes, and the limits are 1 and %d",
				s.representation.Name, kind, size, scratchSize)
		case known != 0 && known != size:
			return 0, errclass.New(errclass.Conversion, "representation %q gives a %v both %d and %d bytes in one datatype",
				s.representation.Name, kind, known, size)
		}
		s.sizes[kind] = size
		total += count * size
	}
	return total, nil
}

func (r *Representation) failed(err error) error {
	if err == nil {
		return nil
	}
	return errclass.New(errclass.Conversion, "representation %q: %w", r.Name, err)
}

// construct makes the type that a call describes.
func construct(call datatype.Contents) *datatype.Type {
	ints, addresses := call.Ints, call.Addresses
	if call.Combiner == datatype.CombinerStruct {
		return datatype.Struct(ints[1:], addresses, call.Types)
	}
	switch t := call.Types[0]; call.Combiner {
	case datatype.CombinerContiguous:
		return t.Contiguous(ints[0])
	case datatype.CombinerVector:
		return t.Vector(ints[0], ints[1], ints[2])
	case datatype.CombinerHvector:
		return t.Hvector(ints[0], ints[1], addresses[0])
	case datatype.CombinerIndexed:
		return t.Indexed(ints[1:1+ints[0]], ints[1+ints[0]:])
	case datatype.CombinerHindexed:
		return t.Hindexed(ints[1:], addresses)
	case datatype.CombinerIndexedBlock:
		return t.IndexedBlock(ints[1], ints[2:])
	case datatype.CombinerHindexedBlock:
		return t.HindexedBlock(ints[1], addresses)
	case datatype.CombinerResized:
		return t.Resized(addresses[0], addresses[1])
	case datatype.CombinerSubarray:
		lists := slices.Collect(slices.Chunk(ints[1:], ints[0]))
		return t.Subarray(lists[0], lists[1], lists[2], datatype.Order(lists[3][0]))
	case datatype.CombinerDarray:
		lists := slices.Collect(slices.Chunk(ints[3:], ints[2]))
		var distribs []datatype.Distribution
		for _, d := range lists[1] {
			distribs = append(distribs, datatype.Distribution(d))
		}
		return t.Darray(ints[0], ints[1], lists[0], distribs, lists[2], lists[3], datatype.Order(lists[4][0]))
	default:
		return t
	}
}

// next moves b on to as many whole elements as fit room in their stored form.
func (s *storage) next(b *Batch, room []byte) {
	used := 0
	b.From, b.First, b.Count = b.To, b.First+b.Count, 0
	b.Buffer.Type.KindRuns(b.Buffer.Count, b.From, func(_, length int, kind datatype.Kind) bool {
		n := min(length/kind.Size(), (len(room)-used)/s.sizes[kind])
		b.To, b.Count, used = b.To+n*kind.Size(), b.Count+n, used+n*s.sizes[kind]
		return n*kind.Size() == length
	})
	b.Stored = room[:used]
}

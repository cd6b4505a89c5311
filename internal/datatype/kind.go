package datatype

// A Kind says how the bytes of a basic element are to be read. Several named types may share one.
type Kind uint8

// The kinds. A complex kind is named after its parts where Go has no name for it.
const (
	NoKind Kind = iota // an empty type, or one that mixes kinds
	RawByte
	Packed
	Char
	WChar
	Bool
	Int8
	Int16
	Int32
	Int64
	Int128
	Uint8
	Uint16
	Uint32
	Uint64
	Long         // C's long: 8 bytes in memory, 4 in external32
	UnsignedLong // likewise
	Address      // MPI_Aint, MPI_Offset and MPI_Count
	Logical16    // Fortran's LOGICAL*2; LOGICAL*1 is Bool
	Logical32
	Logical64
	Logical128
	Float16
	Float32
	Float64
	Float80 // x87 extended precision in 16 bytes: long double on amd64
	Float128
	ComplexFloat16
	Complex64
	Complex128
	ComplexFloat80
	ComplexFloat128

	NumKinds // one more than the last kind
)

var kinds = [NumKinds]struct {
	name           string
	size, external int
	part           Kind // of a complex number
}{
	NoKind:          {name: "mixed"},
	RawByte:         {"byte", 1, 1, NoKind},
	Packed:          {"packed", 1, 1, NoKind},
	Char:            {"char", 1, 1, NoKind},
	WChar:           {"wchar", 4, 2, NoKind},
	Bool:            {"bool", 1, 1, NoKind},
	Int8:            {"int8", 1, 1, NoKind},
	Int16:           {"int16", 2, 2, NoKind},
	Int32:           {"int32", 4, 4, NoKind},
	Int64:           {"int64", 8, 8, NoKind},
	Int128:          {"int128", 16, 16, NoKind},
	Uint8:           {"uint8", 1, 1, NoKind},
	Uint16:          {"uint16", 2, 2, NoKind},
	Uint32:          {"uint32", 4, 4, NoKind},
	Uint64:          {"uint64", 8, 8, NoKind},
	Long:            {"long", 8, 4, NoKind},
	UnsignedLong:    {"unsigned long", 8, 4, NoKind},
	Address:         {"address", 8, 8, NoKind},
	Logical16:       {"logical16", 2, 2, NoKind},
	Logical32:       {"logical32", 4, 4, NoKind},
	Logical64:       {"logical64", 8, 8, NoKind},
	Logical128:      {"logical128", 16, 16, NoKind},
	Float16:         {"float16", 2, 2, NoKind},
	Float32:         {"float32", 4, 4, NoKind},
	Float64:         {"float64", 8, 8, NoKind},
	Float80:         {"float80", 16, 16, NoKind},
	Float128:        {"float128", 16, 16, NoKind},
	ComplexFloat16:  {"complex float16", 4, 4, Float16},
	Complex64:       {"complex64", 8, 8, Float32},
	Complex128:      {"complex128", 16, 16, Float64},
	ComplexFloat80:  {"complex float80", 32, 32, Float80},
	ComplexFloat128: {"complex float128", 32, 32, Float128},
}

func (k Kind) String() string { return kinds[k].name }

// Size returns the bytes that one element takes in memory.
func (k Kind) Size() int { return kinds[k].size }

// scalar returns the kind of a complex number's parts, and any other kind itself.
func (k Kind) scalar() Kind {
	if part := kinds[k].part; part != NoKind {
		return part
	}
	return k
}

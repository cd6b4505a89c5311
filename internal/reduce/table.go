package reduce

import (
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/datatype/softfloat"
)

// A row holds the loops of one kind by operation, and none where the standard forbids the pair.
type row [numCodes]loops

var table = newTable()

func newTable() *[datatype.NumKinds]row {
	t := &[datatype.NumKinds]row{
		datatype.Int8: integerRow[int8](), datatype.Uint8: integerRow[uint8](),
		datatype.Int16: integerRow[int16](), datatype.Uint16: integerRow[uint16](),
		datatype.Int32: integerRow[int32](), datatype.Uint32: integerRow[uint32](),
		datatype.Int64: integerRow[int64](), datatype.Uint64: integerRow[uint64](),
		datatype.Int128:   int128Row(),
		datatype.Float16:  softRow(softfloat.Half),
		datatype.Float32:  floatRow[float32](),
		datatype.Float64:  floatRow[float64](),
		datatype.Float80:  softRow(softfloat.Extended),
		datatype.Float128: softRow(softfloat.Quad),
	}
	for kind := range datatype.NumKinds {
		for op, vector := range vectorLoops(kind) {
			t[kind][op].vector = vector
		}
	}
	t[datatype.Long], t[datatype.UnsignedLong] = t[datatype.Int64], t[datatype.Uint64]
	t[datatype.Address] = t[datatype.Int64] // The standard leaves out the logical operations, but programs use them.
	t[datatype.RawByte] = t[datatype.Uint8].only(opBitAnd, opBitOr, opBitXor)
	for logical, integer := range map[datatype.Kind]datatype.Kind{
		datatype.Bool: datatype.Int8, datatype.Logical16: datatype.Int16, datatype.Logical32: datatype.Int32,
		datatype.Logical64: datatype.Int64, datatype.Logical128: datatype.Int128,
	} {
		t[logical] = t[integer].only(opLogicalAnd, opLogicalOr, opLogicalXor)
	}
	t[datatype.ComplexFloat16] = t[datatype.Float16].complex(softComplexProd(softfloat.Half))
	t[datatype.Complex64] = t[datatype.Float32].complex(prod[complex64])
	t[datatype.Complex128] = t[datatype.Float64].complex(prod[complex128])
	t[datatype.ComplexFloat80] = t[datatype.Float80].complex(softComplexProd(softfloat.Extended))
	t[datatype.ComplexFloat128] = t[datatype.Float128].complex(softComplexProd(softfloat.Quad))
	return t
}

func (r *row) only(ops ...code) (subset row) {
	for _, op := range ops {
		subset[op] = r[op]
	}
	return subset
}

// complex returns the row of complex numbers whose parts have row r.
func (r *row) complex(prod loop) row { return row{opSum: r[opSum], opProd: {portable: prod}} }

func integerRow[T integer]() row {
	return row{
		opSum: {portable: sum[T]}, opProd: {portable: prod[T]},
		opMin: {portable: minimum[T]}, opMax: {portable: maximum[T]},
		opLogicalAnd: {portable: logicalAnd[T]}, opBitAnd: {portable: bitAnd[T]},
		opLogicalOr: {portable: logicalOr[T]}, opBitOr: {portable: bitOr[T]},
		opLogicalXor: {portable: logicalXor[T]}, opBitXor: {portable: bitXor[T]},
	}
}

func floatRow[T float]() row {
	return row{
		opSum: {portable: floatSum[T]}, opProd: {portable: floatProd[T]},
		opMin: {portable: floatMin[T]}, opMax: {portable: floatMax[T]},
	}
}

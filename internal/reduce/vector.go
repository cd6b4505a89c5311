package reduce

import (
	"unsafe"

	"golang.org/x/sys/cpu"

	"github.com/muster-mpi/muster/internal/datatype"
)

// vectorLoops returns the loops that this processor has for a machine type, by operation.
func vectorLoops(kind datatype.Kind) map[code]loop {
	if !cpu.X86.HasAVX2 {
		return nil
	}
	integers := func(sum, prod, minimum, maximum loop) map[code]loop {
		return map[code]loop{
			opSum: sum, opProd: prod, opMin: minimum, opMax: maximum,
			opBitAnd: andAVX2, opBitOr: orAVX2, opBitXor: xorAVX2,
		}
	}
	return map[datatype.Kind]map[code]loop{
		datatype.Int8:    integers(sum8AVX2, nil, minInt8AVX2, maxInt8AVX2),
		datatype.Int16:   integers(sum16AVX2, prod16AVX2, minInt16AVX2, maxInt16AVX2),
		datatype.Int32:   integers(sum32AVX2, prod32AVX2, minInt32AVX2, maxInt32AVX2),
		datatype.Int64:   integers(sum64AVX2, nil, minInt64AVX2, maxInt64AVX2),
		datatype.Uint8:   integers(sum8AVX2, nil, minUint8AVX2, maxUint8AVX2),
		datatype.Uint16:  integers(sum16AVX2, prod16AVX2, minUint16AVX2, maxUint16AVX2),
		datatype.Uint32:  integers(sum32AVX2, prod32AVX2, minUint32AVX2, maxUint32AVX2),
		datatype.Uint64:  integers(sum64AVX2, nil, minUint64AVX2, maxUint64AVX2),
		datatype.Float32: {opSum: sumFloat32AVX2, opProd: prodFloat32AVX2, opMin: minFloat32AVX2, opMax: maxFloat32AVX2},
		datatype.Float64: {opSum: sumFloat64AVX2, opProd: prodFloat64AVX2, opMin: minFloat64AVX2, opMax: maxFloat64AVX2},
	}[kind]
}

func sum8AVX2(dst, a, b unsafe.Pointer, size int)
func sum16AVX2(dst, a, b unsafe.Pointer, size int)
func sum32AVX2(dst, a, b unsafe.Pointer, size int)
func sum64AVX2(dst, a, b unsafe.Pointer, size int)
func sumFloat32AVX2(dst, a, b unsafe.Pointer, size int)
func sumFloat64AVX2(dst, a, b unsafe.Pointer, size int)
func prod16AVX2(dst, a, b unsafe.Pointer, size int)
func prod32AVX2(dst, a, b unsafe.Pointer, size int)
func prodFloat32AVX2(dst, a, b unsafe.Pointer, size int)
func prodFloat64AVX2(dst, a, b unsafe.Pointer, size int)
func minInt8AVX2(dst, a, b unsafe.Pointer, size int)
func minInt16AVX2(dst, a, b unsafe.Pointer, size int)
func minInt32AVX2(dst, a, b unsafe.Pointer, size int)
func minUint8AVX2(dst, a, b unsafe.Pointer, size int)
func minUint16AVX2(dst, a, b unsafe.Pointer, size int)
func minUint32AVX2(dst, a, b unsafe.Pointer, size int)
func maxInt8AVX2(dst, a, b unsafe.Pointer, size int)
func maxInt16AVX2(dst, a, b unsafe.Pointer, size int)
func maxInt32AVX2(dst, a, b unsafe.Pointer, size int)
func maxUint8AVX2(dst, a, b unsafe.Pointer, size int)
func maxUint16AVX2(dst, a, b unsafe.Pointer, size int)
func maxUint32AVX2(dst, a, b unsafe.Pointer, size int)
func andAVX2(dst, a, b unsafe.Pointer, size int)
func orAVX2(dst, a, b unsafe.Pointer, size int)
func xorAVX2(dst, a, b unsafe.Pointer, size int)
func minInt64AVX2(dst, a, b unsafe.Pointer, size int)
func maxInt64AVX2(dst, a, b unsafe.Pointer, size int)
func minUint64AVX2(dst, a, b unsafe.Pointer, size int)
func maxUint64AVX2(dst, a, b unsafe.Pointer, size int)
func minFloat32AVX2(dst, a, b unsafe.Pointer, size int)
func maxFloat32AVX2(dst, a, b unsafe.Pointer, size int)
func minFloat64AVX2(dst, a, b unsafe.Pointer, size int)
func maxFloat64AVX2(dst, a, b unsafe.Pointer, size int)

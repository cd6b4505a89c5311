//go:build amd64 || arm64

package reduce

import (
	"runtime"
	"unsafe"

	"golang.org/x/sys/cpu"

	"github.com/muster-mpi/muster/internal/datatype"
)

// vectorLoops returns the loops that this processor has for a machine type, by operation.
func vectorLoops(kind datatype.Kind) map[code]loop {
	if runtime.GOARCH == "amd64" && !cpu.X86.HasAVX2 { // Every arm64 has NEON.
		return nil
	}
	integers := func(sum, prod, minimum, maximum loop) map[code]loop {
		return map[code]loop{
			opSum: sum, opProd: prod, opMin: minimum, opMax: maximum,
			opBitAnd: andVector, opBitOr: orVector, opBitXor: xorVector,
		}
	}
	return map[datatype.Kind]map[code]loop{
		datatype.Int8:    integers(sum8Vector, nil, minInt8Vector, maxInt8Vector),
		datatype.Int16:   integers(sum16Vector, prod16Vector, minInt16Vector, maxInt16Vector),
		datatype.Int32:   integers(sum32Vector, prod32Vector, minInt32Vector, maxInt32Vector),
		datatype.Int64:   integers(sum64Vector, nil, minInt64Vector, maxInt64Vector),
		datatype.Uint8:   integers(sum8Vector, nil, minUint8Vector, maxUint8Vector),
		datatype.Uint16:  integers(sum16Vector, prod16Vector, minUint16Vector, maxUint16Vector),
		datatype.Uint32:  integers(sum32Vector, prod32Vector, minUint32Vector, maxUint32Vector),
		datatype.Uint64:  integers(sum64Vector, nil, minUint64Vector, maxUint64Vector),
		datatype.Float32: {opSum: sumFloat32Vector, opProd: prodFloat32Vector, opMin: minFloat32Vector, opMax: maxFloat32Vector},
		datatype.Float64: {opSum: sumFloat64Vector, opProd: prodFloat64Vector, opMin: minFloat64Vector, opMax: maxFloat64Vector},
	}[kind]
}

func sum8Vector(dst, a, b unsafe.Pointer, size int)
func sum16Vector(dst, a, b unsafe.Pointer, size int)
func sum32Vector(dst, a, b unsafe.Pointer, size int)
func sum64Vector(dst, a, b unsafe.Pointer, size int)
func sumFloat32Vector(dst, a, b unsafe.Pointer, size int)
func sumFloat64Vector(dst, a, b unsafe.Pointer, size int)
func prod16Vector(dst, a, b unsafe.Pointer, size int)
func prod32Vector(dst, a, b unsafe.Pointer, size int)
func prodFloat32Vector(dst, a, b unsafe.Pointer, size int)
func prodFloat64Vector(dst, a, b unsafe.Pointer, size int)
func minInt8Vector(dst, a, b unsafe.Pointer, size int)
func minInt16Vector(dst, a, b unsafe.Pointer, size int)
func minInt32Vector(dst, a, b unsafe.Pointer, size int)
func minUint8Vector(dst, a, b unsafe.Pointer, size int)
func minUint16Vector(dst, a, b unsafe.Pointer, size int)
func minUint32Vector(dst, a, b unsafe.Pointer, size int)
func maxInt8Vector(dst, a, b unsafe.Pointer, size int)
func maxInt16Vector(dst, a, b unsafe.Pointer, size int)
func maxInt32Vector(dst, a, b unsafe.Pointer, size int)
func maxUint8Vector(dst, a, b unsafe.Pointer, size int)
func maxUint16Vector(dst, a, b unsafe.Pointer, size int)
func maxUint32Vector(dst, a, b unsafe.Pointer, size int)
func andVector(dst, a, b unsafe.Pointer, size int)
func orVector(dst, a, b unsafe.Pointer, size int)
func xorVector(dst, a, b unsafe.Pointer, size int)
func minInt64Vector(dst, a, b unsafe.Pointer, size int)
func maxInt64Vector(dst, a, b unsafe.Pointer, size int)
func minUint64Vector(dst, a, b unsafe.Pointer, size int)
func maxUint64Vector(dst, a, b unsafe.Pointer, size int)
func minFloat32Vector(dst, a, b unsafe.Pointer, size int)
func maxFloat32Vector(dst, a, b unsafe.Pointer, size int)
func minFloat64Vector(dst, a, b unsafe.Pointer, size int)
func maxFloat64Vector(dst, a, b unsafe.Pointer, size int)

package reduce

import (
	"math"
	"unsafe"
)

// The loops are written out, since a loop that takes its operation as an argument calls it for
// each element.

type (
	integer interface {
		int | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
	}
	float interface{ float32 | float64 }
)

func operands[T any](dst, a, b unsafe.Pointer, size int) (out, x, y []T) {
	n := size / int(unsafe.Sizeof(*new(T)))
	return unsafe.Slice((*T)(dst), n), unsafe.Slice((*T)(a), n), unsafe.Slice((*T)(b), n)
}

func truth[T integer](b bool) T {
	if b {
		return 1
	}
	return 0
}

func isNaN[T integer | float](x T) bool { return x != x }

// leftNaN returns the right operand to use. Of two NaNs the processor keeps the first, and the
// compiler may swap them, so this puts the left one on both sides.
func leftNaN[T float](x, y T) T {
	if isNaN(x) {
		return x
	}
	return y
}

// canonical replaces every NaN by the one with all bits set, whatever the order of the operands was.
func canonical[T float](x T) T {
	if isNaN(x) {
		return T(math.Float64frombits(math.MaxUint64))
	}
	return x
}

func sum[T integer](dst, a, b unsafe.Pointer, size int) {
	out, x, y := operands[T](dst, a, b, size)
	for i := range out {
		out[i] = x[i] + y[i]
	}
}

func prod[T integer | complex64 | complex128](dst, a, b unsafe.Pointer, size int) {
	out, x, y := operands[T](dst, a, b, size)
	for i := range out {
		out[i] = x[i] * y[i]
	}
}

func minimum[T integer](dst, a, b unsafe.Pointer, size int) {
	out, x, y := operands[T](dst, a, b, size)
	for i := range out {
		out[i] = min(x[i], y[i])
	}
}

func maximum[T integer](dst, a, b unsafe.Pointer, size int) {
	out, x, y := operands[T](dst, a, b, size)
	for i := range out {
		out[i] = max(x[i], y[i])
	}
}

func floatSum[T float](dst, a, b unsafe.Pointer, size int) {
	out, x, y := operands[T](dst, a, b, size)
	for i := range out {
		out[i] = x[i] + leftNaN(x[i], y[i])
	}
}

func floatProd[T float](dst, a, b unsafe.Pointer, size int) {
	out, x, y := operands[T](dst, a, b, size)
	for i := range out {
		out[i] = x[i] * leftNaN(x[i], y[i])
	}
}

func floatMin[T float](dst, a, b unsafe.Pointer, size int) {
	out, x, y := operands[T](dst, a, b, size)
	for i := range out {
		out[i] = canonical(min(x[i], y[i]))
	}
}

func floatMax[T float](dst, a, b unsafe.Pointer, size int) {
	out, x, y := operands[T](dst, a, b, size)
	for i := range out {
		out[i] = canonical(max(x[i], y[i]))
	}
}

func logicalAnd[T integer](dst, a, b unsafe.Pointer, size int) {
	out, x, y := operands[T](dst, a, b, size)
	for i := range out {
		out[i] = truth[T](x[i] != 0) & truth[T](y[i] != 0)
	}
}

func logicalOr[T integer](dst, a, b unsafe.Pointer, size int) {
	out, x, y := operands[T](dst, a, b, size)
	for i := range out {
		out[i] = truth[T](x[i]|y[i] != 0)
	}
}

func logicalXor[T integer](dst, a, b unsafe.Pointer, size int) {
	out, x, y := operands[T](dst, a, b, size)
	for i := range out {
		out[i] = truth[T](x[i] != 0) ^ truth[T](y[i] != 0)
	}
}

func bitAnd[T integer](dst, a, b unsafe.Pointer, size int) {
	out, x, y := operands[T](dst, a, b, size)
	for i := range out {
		out[i] = x[i] & y[i]
	}
}

func bitOr[T integer](dst, a, b unsafe.Pointer, size int) {
	out, x, y := operands[T](dst, a, b, size)
	for i := range out {
		out[i] = x[i] | y[i]
	}
}

func bitXor[T integer](dst, a, b unsafe.Pointer, size int) {
	out, x, y := operands[T](dst, a, b, size)
	for i := range out {
		out[i] = x[i] ^ y[i]
	}
}

func move(dst, src unsafe.Pointer, size int) {
	if dst != src {
		copy(unsafe.Slice((*byte)(dst), size), unsafe.Slice((*byte)(src), size))
	}
}

var (
	keepLeft  = loops{portable: func(dst, a, _ unsafe.Pointer, size int) { move(dst, a, size) }}
	keepRight = loops{portable: func(dst, _, b unsafe.Pointer, size int) { move(dst, b, size) }}
)

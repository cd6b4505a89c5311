package reduce

import (
	"cmp"
	"math/bits"
	"unsafe"

	"github.com/muster-mpi/muster/internal/datatype/softfloat"
)

// This file has the element types that Go lacks.

type int128 struct{ lo, hi uint64 }

func (x int128) compare(y int128) int {
	return cmp.Or(cmp.Compare(int64(x.hi), int64(y.hi)), cmp.Compare(x.lo, y.lo))
}

func int128Row() row {
	each := func(op func(x, y int128) int128) loops {
		return loops{portable: func(dst, a, b unsafe.Pointer, size int) {
			out, x, y := operands[int128](dst, a, b, size)
			for i := range out {
				out[i] = op(x[i], y[i])
			}
		}}
	}
	logical := func(op func(x, y bool) bool) loops {
		return each(func(x, y int128) int128 { return int128{lo: truth[uint64](op(x != int128{}, y != int128{}))} })
	}
	extreme := func(better int) loops {
		return each(func(x, y int128) int128 {
			if y.compare(x) == better {
				return y
			}
			return x
		})
	}
	return row{
		opSum: each(func(x, y int128) int128 {
			lo, carry := bits.Add64(x.lo, y.lo, 0)
			return int128{lo, x.hi + y.hi + carry}
		}),
		opProd: each(func(x, y int128) int128 {
			hi, lo := bits.Mul64(x.lo, y.lo)
			return int128{lo, hi + x.hi*y.lo + x.lo*y.hi}
		}),
		opMin:        extreme(-1),
		opMax:        extreme(1),
		opLogicalAnd: logical(func(x, y bool) bool { return x && y }),
		opLogicalOr:  logical(func(x, y bool) bool { return x || y }),
		opLogicalXor: logical(func(x, y bool) bool { return x != y }),
		opBitAnd:     each(func(x, y int128) int128 { return int128{x.lo & y.lo, x.hi & y.hi} }),
		opBitOr:      each(func(x, y int128) int128 { return int128{x.lo | y.lo, x.hi | y.hi} }),
		opBitXor:     each(func(x, y int128) int128 { return int128{x.lo ^ y.lo, x.hi ^ y.hi} }),
	}
}

func softRow(format *softfloat.Format) row {
	each := func(op func(r softfloat.Rounding, x, y softfloat.Float) softfloat.Float) loops {
		return loops{portable: func(dst, a, b unsafe.Pointer, size int) {
			f := inThreadMode(format)
			out, x, y := operands[byte](dst, a, b, size)
			for i := 0; i < size; i += f.Size {
				f.Store(out[i:], op(f.Rounding, f.Load(x[i:]), f.Load(y[i:])))
			}
		}}
	}
	extreme := func(better int) loops {
		return each(func(_ softfloat.Rounding, x, y softfloat.Float) softfloat.Float {
			if x.IsNaN() || y.IsNaN() {
				return softfloat.Add(x, y)
			}
			if cmp.Or(softfloat.Compare(y, x), truth[int](x.Signbit())-truth[int](y.Signbit())) == better {
				return y
			}
			return x
		})
	}
	mul := func(_ softfloat.Rounding, x, y softfloat.Float) softfloat.Float { return softfloat.Mul(x, y) }
	return row{opSum: each(softfloat.Rounding.Add), opProd: each(mul), opMin: extreme(-1), opMax: extreme(1)}
}

func softComplexProd(format *softfloat.Format) loop {
	return func(dst, a, b unsafe.Pointer, size int) {
		f := inThreadMode(format)
		mul := func(x, y softfloat.Float) softfloat.Float { return f.Round(softfloat.Mul(x, y)) }
		out, x, y := operands[byte](dst, a, b, size)
		for re := 0; re < size; re += 2 * f.Size {
			im := re + f.Size
			xRe, xIm, yRe, yIm := f.Load(x[re:]), f.Load(x[im:]), f.Load(y[re:]), f.Load(y[im:])
			f.Store(out[re:], f.Rounding.Add(mul(xRe, yRe), mul(xIm, yIm).Neg()))
			f.Store(out[im:], f.Rounding.Add(mul(xRe, yIm), mul(xIm, yRe)))
		}
	}
}

package softfloat

import (
	"cmp"
	"math/bits"
)

type uint128 struct{ hi, lo uint64 }

func bit(n int) uint128 { return uint128{lo: 1}.left(n) }

func (a uint128) isZero() bool { return a == uint128{} }

func (a uint128) or(b uint128) uint128 { return uint128{a.hi | b.hi, a.lo | b.lo} }

func (a uint128) left(n int) uint128 {
	if n >= 64 {
		return uint128{hi: a.lo << (n - 64)}
	}
	return uint128{a.hi<<n | a.lo>>(64-n), a.lo << n}
}

func (a uint128) right(n int) uint128 {
	if n >= 64 {
		return uint128{lo: a.hi >> (n - 64)}
	}
	return uint128{a.hi >> n, a.lo>>n | a.hi<<(64-n)}
}

// rightSticky sets the last bit if any that was shifted out was set, so that rounding sees it.
func (a uint128) rightSticky(n int) uint128 {
	shifted := a.right(n)
	if shifted.left(n) != a {
		shifted.lo |= 1
	}
	return shifted
}

// low returns the last n bits.
func (a uint128) low(n int) uint128 { return a.left(128 - n).right(128 - n) }

func (a uint128) length() int {
	if a.hi != 0 {
		return 64 + bits.Len64(a.hi)
	}
	return bits.Len64(a.lo)
}

func (a uint128) compare(b uint128) int {
	return cmp.Or(cmp.Compare(a.hi, b.hi), cmp.Compare(a.lo, b.lo))
}

func (a uint128) add(b uint128) uint128 {
	lo, carry := bits.Add64(a.lo, b.lo, 0)
	return uint128{a.hi + b.hi + carry, lo}
}

func (a uint128) sub(b uint128) uint128 {
	lo, borrow := bits.Sub64(a.lo, b.lo, 0)
	return uint128{a.hi - b.hi - borrow, lo}
}

func mul64(a, b uint64) uint128 {
	hi, lo := bits.Mul64(a, b)
	return uint128{hi, lo}
}

// mulSticky returns the upper half of the product of two numbers below 2^127.
func (a uint128) mulSticky(b uint128) uint128 {
	low := mul64(a.lo, b.lo)
	middle := mul64(a.hi, b.lo).add(mul64(a.lo, b.hi)).add(low.right(64))
	high := mul64(a.hi, b.hi).add(middle.right(64))
	if middle.lo|low.lo != 0 {
		high.lo |= 1
	}
	return high
}

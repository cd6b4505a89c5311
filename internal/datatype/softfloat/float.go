// Package softfloat does IEEE 754 arithmetic in the floating-point formats that C and Fortran
// have and Go lacks, without cgo and without allocating.
package softfloat

import "cmp"

// A Float is a number of any Format. The result of Add or Mul has enough further bits to be rounded
// correctly once, and must be rounded before it is used as an operand.
type Float struct {
	negative bool
	class    class
	exponent int
	mantissa uint128 // of a finite number, with bit top set and worth 2^exponent; or a NaN's payload
}

// top leaves a bit above the mantissa for a carry.
const top = 126

// The classes are ordered by magnitude.
type class uint8

const (
	zero class = iota
	finite
	infinite
	nan
)

var invalid = Float{negative: true, class: nan, mantissa: bit(top - 1)}

func normalized(negative bool, exponent int, mantissa uint128) Float {
	excess := mantissa.length() - 1 - top
	switch {
	case mantissa.isZero():
		return Float{negative: negative}
	case excess > 0:
		mantissa = mantissa.rightSticky(excess)
	default:
		mantissa = mantissa.left(-excess)
	}
	return Float{negative, finite, exponent + excess, mantissa}
}

// IsNaN reports whether x is not a number.
func (x Float) IsNaN() bool { return x.class == nan }

// Signbit reports whether x is negative or negative zero.
func (x Float) Signbit() bool { return x.negative }

// Neg returns -x.
func (x Float) Neg() Float {
	x.negative = !x.negative
	return x
}

// firstNaN returns the first operand that is a NaN, made quiet.
func firstNaN(x, y Float) Float {
	if !x.IsNaN() {
		x = y
	}
	x.mantissa = x.mantissa.or(bit(top - 1))
	return x
}

func compareMagnitudes(x, y Float) int {
	return cmp.Or(cmp.Compare(x.class, y.class), cmp.Compare(x.exponent, y.exponent), x.mantissa.compare(y.mantissa))
}

// Compare orders two numbers that are not NaN. The two zeros are equal.
func Compare(x, y Float) int {
	order := compareMagnitudes(x, y)
	if x.negative != y.negative && (x.class != zero || y.class != zero) {
		order = 1
	}
	if x.negative {
		return -order
	}
	return order
}

// Add returns x + y.
func Add(x, y Float) Float {
	if x.IsNaN() || y.IsNaN() {
		return firstNaN(x, y)
	}
	order := compareMagnitudes(x, y)
	if order < 0 {
		x, y = y, x
	}
	opposite := x.negative != y.negative
	switch {
	case order == 0 && opposite && x.class == infinite:
		return invalid
	case order == 0 && opposite:
		return Float{}
	case x.class == infinite || y.class == zero:
		return x
	}
	aligned := y.mantissa.rightSticky(x.exponent - y.exponent)
	if opposite {
		return normalized(x.negative, x.exponent, x.mantissa.sub(aligned))
	}
	return normalized(x.negative, x.exponent, x.mantissa.add(aligned))
}

// Mul returns x × y.
func Mul(x, y Float) Float {
	negative := x.negative != y.negative
	switch larger, smaller := max(x.class, y.class), min(x.class, y.class); {
	case larger == nan:
		return firstNaN(x, y)
	case larger == infinite && smaller == zero:
		return invalid
	case larger == infinite:
		return Float{negative: negative, class: infinite}
	}
	return normalized(negative, x.exponent+y.exponent+128-top, x.mantissa.mulSticky(y.mantissa))
}

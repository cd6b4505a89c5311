package softfloat

// A Rounding is one of IEEE 754's rounding directions.
type Rounding uint8

// The roundings.
const (
	ToNearest Rounding = iota // ties to even
	Downward
	Upward
	TowardZero
)

// Add is the function Add, for a sum that is to be rounded in this way. That decides the sign of x - x.
func (r Rounding) Add(x, y Float) Float {
	sum := Add(x, y)
	if r == Downward && sum.class == zero {
		sum.negative = x.negative || y.negative
	}
	return sum
}

// truncates reports whether numbers of a sign are rounded toward zero.
func (r Rounding) truncates(negative bool) bool {
	return r == TowardZero || r == Downward && !negative || r == Upward && negative
}

// increments reports whether a significand is rounded away from zero, given its guard and sticky bits.
func (r Rounding) increments(negative, odd bool, rest uint64) bool {
	if r == ToNearest {
		return rest > 2 || rest == 2 && odd
	}
	return rest != 0 && !r.truncates(negative)
}

// Package exact adds floating-point numbers without rounding, by Neal's superaccumulators (arXiv 1505.05571).
package exact

import (
	"math"
	"math/bits"
)

const (
	fractionBits = 52
	implicitBit  = 1 << fractionBits
	fractionMask = implicitBit - 1
	topExponent  = 0x7ff // of the infinities and NaN
	signBit      = 1 << 63

	digitBits = 32
	digitMask = 1<<digitBits - 1
	// The terms reach 2,098 bits. The last digit has the sign, and room for all that could be carried into it.
	digits = 67
	// An addition changes a digit by less than 2^53.
	additionsPerCarry = 1 << 9
)

// After its digits, a State says which terms there have been that no digit shows.
const (
	nans = digits + iota
	positiveInfinities
	negativeInfinities
	negativeZeros
	others // any term but a negative zero
	stateLength
)

// A State is a sum in units of the least float64, in base 2^32. Those of up to 2^30 sums may be added element by element.
type State [stateLength]int64

// A Sum is the small superaccumulator. Its zero value is empty.
type Sum struct {
	state     State
	additions int // since the last carry
}

// Add adds terms.
func (s *Sum) Add(terms []float64) {
	for i := 0; i < len(terms) && s.state[others] == 0; i++ {
		s.noteZero(terms[i])
	}
	if len(terms) >= fewestBinned {
		s.addBinned(terms)
		return
	}
	for _, term := range terms {
		s.add(math.Float64bits(term))
	}
}

// AddProducts adds each x[i]*y[i], rounded to a float64. No addition of floats follows that a compiler could fuse it with.
func (s *Sum) AddProducts(x, y []float64) {
	y = y[:len(x)]
	for i := 0; i < len(x) && s.state[others] == 0; i++ {
		s.noteZero(x[i] * y[i])
	}
	if len(x) >= fewestBinned {
		s.addBinnedProducts(x, y)
		return
	}
	for i := range x {
		s.add(math.Float64bits(x[i] * y[i]))
	}
}

func (s *Sum) noteZero(term float64) {
	if math.Float64bits(term) == signBit {
		s.state[negativeZeros] = 1
	} else {
		s.state[others] = 1
	}
}

func (s *Sum) add(term uint64) {
	exponent, sign := term>>fractionBits&topExponent, int64(term)>>63
	if exponent == topExponent {
		s.addNonFinite(term)
		return
	}
	normal := min(exponent, 1)
	position, magnitude := exponent-normal, int64(term&fractionMask|normal<<fractionBits)
	signed, shift := (magnitude^sign)-sign, position%digitBits
	s.state[position/digitBits] += signed << shift & digitMask
	s.state[position/digitBits+1] += signed >> (digitBits - shift)
	s.countAddition()
}

func (s *Sum) addNonFinite(term uint64) {
	switch {
	case term&fractionMask != 0:
		s.state[nans] = 1
	case term&signBit != 0:
		s.state[negativeInfinities] = 1
	default:
		s.state[positiveInfinities] = 1
	}
}

func (s *Sum) countAddition() {
	s.additions++
	if s.additions == additionsPerCarry {
		s.carry()
	}
}

func (s *Sum) carry() {
	s.state.carry(0, digits-1)
	s.additions = 0
}

// State returns the sum so far.
func (s *Sum) State() (state State) {
	state = s.state
	state.carry(state.span())
	return state
}

// span returns digits outside which all are zero. The high one is zero too, to take a carry, unless it is the last.
// Most sums use only a few, and carrying through all would take as long as adding fifty terms.
func (s *State) span() (low, high int) {
	high = digits - 1
	for high >= 4 && s[high]|s[high-1]|s[high-2]|s[high-3]|s[high-4] == 0 {
		high -= 4
	}
	for low+4 <= high && s[low]|s[low+1]|s[low+2]|s[low+3] == 0 {
		low += 4
	}
	return low, high
}

// carry leaves the digits from low on between 0 and digitMask, and the rest of the sum, with its sign, at high.
func (s *State) carry(low, high int) {
	var carry int64
	for i := low; i < high; i++ {
		carry += s[i]
		s[i] = carry & digitMask
		carry >>= digitBits
	}
	s[high] += carry
}

// Round returns the nearest float64, with ties to even.
func (s State) Round() float64 {
	switch {
	case s[nans] != 0 || s[positiveInfinities] != 0 && s[negativeInfinities] != 0:
		return math.NaN()
	case s[positiveInfinities] != 0:
		return math.Inf(1)
	case s[negativeInfinities] != 0:
		return math.Inf(-1)
	case s[negativeZeros] != 0 && s[others] == 0:
		return math.Float64frombits(signBit)
	}
	low, high := s.span()
	s.carry(low, high)
	if s[high] >= 0 {
		return s.roundMagnitude(low, high)
	}
	for i := low; i <= high; i++ {
		s[i] = -s[i]
	}
	s.carry(low, high)
	return -s.roundMagnitude(low, high)
}

func (s *State) roundMagnitude(low, top int) float64 {
	for top > 1 && s[top] == 0 {
		top--
	}
	dropped := top*digitBits + bits.Len64(uint64(s[top])) - (fractionBits + 1)
	switch {
	case dropped <= 0:
		return math.Float64frombits(uint64(s[1]<<digitBits | s[0]))
	case dropped >= topExponent-1:
		return math.Inf(1)
	}
	// The first dropped bit is half a unit in the last place.
	digit, shift := (dropped-1)/digitBits, (dropped-1)%digitBits
	halves := uint64(s[digit]>>shift | s[digit+1]<<(digitBits-shift) | s[digit+2]<<(2*digitBits-shift))
	rest := s[digit] & (1<<shift - 1)
	for _, lower := range s[min(low, digit):digit] {
		rest |= lower
	}
	significand := halves >> 1
	if halves&1 != 0 && (rest != 0 || significand&1 != 0) {
		significand++
	}
	// The implicit bit adds one to the exponent, and so does rounding up to a power of two, even to infinity.
	return math.Float64frombits(uint64(dropped)<<fractionBits + significand)
}

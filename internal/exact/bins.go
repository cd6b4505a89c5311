package exact

import (
	"math"
	"math/bits"
	"sync"
)

// fewestBinned is how many terms pay for emptying the bins.
const fewestBinned = 32

// bins are the large superaccumulator: a sum of significands for each sign and exponent. They are empty between calls.
type bins struct {
	sums [1 << 12]uint64
	// A term's bits less its offset are its significand, so that zeros and subnormals need no branch. For an infinity or a
	// NaN they have the top bit set, which makes the bin full at once.
	offsets [1 << 12]uint64
	used    uint64 // a bit for each group of sums
}

const (
	full      = 1 << 63
	groupBits = 6
)

var spareBins = sync.Pool{New: func() any {
	b := new(bins)
	for i := range uint64(len(b.offsets)) {
		b.offsets[i] = i << fractionBits
		switch i & topExponent {
		case 0:
		case topExponent:
			b.offsets[i] -= full
		default:
			b.offsets[i] -= implicitBit
		}
	}
	return b
}}

// add returns the bit of the term's group, and whether the term has made its bin full.
func (b *bins) add(term float64) (uint64, bool) {
	word := math.Float64bits(term)
	i := word >> fractionBits
	sum := b.sums[i] + (word - b.offsets[i])
	b.sums[i] = sum
	return 1 << (i >> groupBits), sum >= full
}

// fill returns the index of the first term that makes a bin full, or else their number. Its loop makes no call, so it
// stays in registers.
func (b *bins) fill(terms []float64) (i int) {
	used := b.used
	for ; i < len(terms); i++ {
		group, filled := b.add(terms[i])
		if filled {
			break
		}
		used |= group
	}
	b.used = used
	return i
}

func (b *bins) fillWithProducts(x, y []float64) (i int) {
	used, y := b.used, y[:len(x)]
	for ; i < len(x); i++ {
		group, filled := b.add(x[i] * y[i])
		if filled {
			break
		}
		used |= group
	}
	b.used = used
	return i
}

func (s *Sum) addBinned(terms []float64) {
	b := spareBins.Get().(*bins)
	for i := b.fill(terms); i < len(terms); i = b.fill(terms) {
		s.empty(b, math.Float64bits(terms[i])>>fractionBits)
		terms = terms[i+1:]
	}
	s.release(b)
}

func (s *Sum) addBinnedProducts(x, y []float64) {
	b := spareBins.Get().(*bins)
	for i := b.fillWithProducts(x, y); i < len(x); i = b.fillWithProducts(x, y) {
		s.empty(b, math.Float64bits(x[i]*y[i])>>fractionBits)
		x, y = x[i+1:], y[i+1:]
	}
	s.release(b)
}

func (s *Sum) empty(b *bins, i uint64) {
	sum, exponent := b.sums[i], i&topExponent
	b.sums[i] = 0
	if exponent == topExponent {
		s.addNonFinite(i<<fractionBits | sum&fractionMask)
		return
	}
	position, sign := max(exponent, 1)-1, int64(i<<fractionBits)>>63
	low := ((int64(sum&digitMask) ^ sign) - sign) << (position % digitBits)
	high := ((int64(sum>>digitBits) ^ sign) - sign) << (position % digitBits)
	at := (*[3]int64)(s.state[position/digitBits:])
	at[0] += low & digitMask
	at[1] += low>>digitBits + high&digitMask
	at[2] += high >> digitBits
	s.countAddition()
}

func (s *Sum) release(b *bins) {
	for ; b.used != 0; b.used &= b.used - 1 {
		group := bits.TrailingZeros64(b.used) << groupBits
		for first := group; first < group+1<<groupBits; first += 8 {
			line := (*[8]uint64)(b.sums[first:])
			if line[0]|line[1]|line[2]|line[3]|line[4]|line[5]|line[6]|line[7] == 0 {
				continue
			}
			for i, sum := range line {
				if sum != 0 {
					s.empty(b, uint64(first+i))
				}
			}
		}
	}
	spareBins.Put(b)
}

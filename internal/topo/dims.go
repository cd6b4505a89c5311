package topo

import (
	"math"
	"slices"

	"github.com/muster-mpi/muster/internal/errclass"
)

// FillDims replaces the zeros in dims so that the grid has size ranks. The new lengths descend, and the longest
// and shortest of them differ as little as they can.
func FillDims(size int, dims []int) error {
	if size < 1 || size > math.MaxInt32 {
		return errclass.New(errclass.Arg, "the number of ranks %d is outside 1 to %d", size, math.MaxInt32)
	}
	rest := size
	var open []int
	for i, n := range dims {
		switch {
		case n < 0:
			return errclass.New(errclass.Dims, "dimension %d has length %d", i, n)
		case n == 0:
			open = append(open, i)
		case rest%n != 0:
			return errclass.New(errclass.Dims, "the given lengths in %v do not divide %d ranks", dims, size)
		default:
			rest /= n
		}
	}
	if len(open) == 0 && rest != 1 {
		return errclass.New(errclass.Dims, "the grid %v does not have %d ranks", dims, size)
	}
	s := factorSearch{divisors: divisorsOf(rest), count: len(open), spread: math.MaxInt}
	s.extend(nil, rest)
	for k, i := range open {
		dims[i] = 1
		if k < len(s.best) {
			dims[i] = s.best[k]
		}
	}
	return nil
}

// divisorsOf returns those above 1, in ascending order.
func divisorsOf(n int) []int {
	var divisors []int
	for d := 1; d*d <= n; d++ {
		if n%d == 0 {
			divisors = append(divisors, d, n/d)
		}
	}
	slices.Sort(divisors)
	return slices.Compact(divisors)[1:]
}

// A factorSearch tries descending factors, and keeps those with the least spread. Factors of 1 are left out.
type factorSearch struct {
	divisors []int
	count    int
	best     []int
	spread   int
}

func (s *factorSearch) extend(factors []int, rest int) {
	left := s.count - len(factors)
	if rest == 1 {
		s.consider(factors)
		return
	}
	if left == 0 {
		return
	}
	// The largest of the factors to come is at least their geometric mean, and the smallest at most that.
	const rounding = 1e-6
	mean := math.Pow(float64(rest), 1/float64(left))
	for _, d := range s.divisors {
		if d > rest || len(factors) > 0 && d > factors[len(factors)-1] {
			return
		}
		if rest%d != 0 || float64(d) < mean-rounding {
			continue
		}
		longer := append(factors, d)
		if longer[0]-int(mean+rounding) > s.spread {
			return
		}
		s.extend(longer, rest/d)
	}
}

func (s *factorSearch) consider(factors []int) {
	if len(factors) == 0 {
		return
	}
	shortest := 1
	if len(factors) == s.count {
		shortest = factors[s.count-1]
	}
	if spread := factors[0] - shortest; spread < s.spread || spread == s.spread && moreEven(factors, s.best) {
		s.best, s.spread = slices.Clone(factors), spread
	}
}

// moreEven breaks a tie in favour of the factors whose smallest ones are larger.
func moreEven(a, b []int) bool {
	if len(a) != len(b) {
		return len(a) > len(b)
	}
	for i := range slices.Backward(a) {
		if a[i] != b[i] {
			return a[i] > b[i]
		}
	}
	return false
}

package exact

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"
)

// oracle adds with enough precision never to round.
func oracle(terms []float64) float64 {
	if len(terms) == 0 {
		return 0
	}
	sum, nonFinite := big.NewFloat(math.Copysign(0, -1)).SetPrec(2200), 0.0
	for _, term := range terms {
		if math.IsNaN(term) || math.IsInf(term, 0) {
			nonFinite += term
		} else {
			sum.Add(sum, big.NewFloat(term))
		}
	}
	if nonFinite != 0 {
		return nonFinite
	}
	nearest, _ := sum.Float64()
	return nearest
}

func same(a, b float64) bool {
	return math.Float64bits(a) == math.Float64bits(b) || math.IsNaN(a) && math.IsNaN(b)
}

// check adds terms at once, one by one, as products, and in several sums that are then merged.
func check(t *testing.T, terms []float64) {
	t.Helper()
	var whole, singly, products Sum
	var parts [3]Sum
	whole.Add(terms)
	products.AddProducts(terms, slices.Repeat([]float64{1}, len(terms)))
	for i := range terms {
		singly.Add(terms[i : i+1])
		parts[i%len(parts)].Add(terms[i : i+1])
	}
	var merged State
	for _, part := range parts {
		for i, digit := range part.State() {
			merged[i] += digit
		}
	}
	want := oracle(terms)
	for way, state := range []State{whole.State(), singly.State(), products.State(), merged} {
		if got := state.Round(); !same(got, want) {
			t.Fatalf("way %d: %d terms that start with %x make %x, want %x", way, len(terms), terms[:min(len(terms), 6)], got, want)
		}
	}
}

const most, least = math.MaxFloat64, math.SmallestNonzeroFloat64

var negativeZero = math.Copysign(0, -1)

func TestEveryThreeEdgeValuesAddUpAsInMathBig(t *testing.T) {
	edges := []float64{math.NaN()}
	for _, edge := range []float64{0, least, 0x1p-1022 - least, 0x1p-1022, 0x1p-1021, 0x1p-53, 1, 1 + 0x1p-52, 0x1p970, most, math.Inf(1)} {
		edges = append(edges, edge, -edge)
	}
	check(t, nil)
	for _, a := range edges {
		check(t, slices.Repeat([]float64{a}, 5000))
		for _, b := range edges {
			check(t, append(slices.Repeat([]float64{negativeZero}, fewestBinned), a, b))
			for _, c := range edges {
				check(t, []float64{a, b, c})
			}
		}
	}
}

func TestRandomTermsAddUpAsInMathBig(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 1500 {
		spread := 1 + random.Uint64N(1<<random.IntN(12))%(topExponent-1)
		lowest, kept := random.Uint64N(topExponent-spread+1), ^uint64(0)<<random.IntN(fractionBits+1)
		terms := make([]float64, 1+random.IntN(1<<random.IntN(13)))
		for i := range terms {
			terms[i] = math.Float64frombits(random.Uint64()&kept&(signBit|fractionMask) | (lowest+random.Uint64N(spread))<<fractionBits)
		}
		if random.IntN(2) == 0 { // All but the first cancel.
			for _, term := range terms[1:] {
				terms = append(terms, -term)
			}
		}
		check(t, terms)
	}
}

func TestSumMayOverflowOnItsWay(t *testing.T) {
	check(t, slices.Concat(slices.Repeat([]float64{most}, 40_000), []float64{least}, slices.Repeat([]float64{-most}, 40_000)))
}

func TestEachProductIsRoundedBeforeItIsAdded(t *testing.T) {
	for _, c := range []struct {
		x, y []float64
		want float64
	}{
		{[]float64{1 + 0x1p-30, -1}, []float64{1 - 0x1p-30, 1}, 0}, // Fused, this would be -2^-60.
		{[]float64{least, least}, []float64{0.5, 0.5}, 0},
		{[]float64{most, most}, []float64{2, -1}, math.Inf(1)},
		{[]float64{math.Inf(1)}, []float64{0}, math.NaN()},
		{[]float64{-least}, []float64{least}, negativeZero},
	} {
		for _, copies := range []int{1, fewestBinned} {
			var s Sum
			s.AddProducts(slices.Repeat(c.x, copies), slices.Repeat(c.y, copies))
			if got := s.State().Round(); !same(got, c.want) {
				t.Errorf("%d times %x by %x: got %x, want %x", copies, c.x, c.y, got, c.want)
			}
		}
	}
}

var result float64

//go:noinline
func plainSum(terms []float64) (sum float64) {
	for _, term := range terms {
		sum += term
	}
	return sum
}

//go:noinline
func plainDot(x, y []float64) (sum float64) {
	for i := range x {
		sum += x[i] * y[i]
	}
	return sum
}

// BenchmarkSum includes the rounding. Terms of one exponent make each addition wait for the one before.
func BenchmarkSum(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, data := range []struct {
		name string
		term func() float64
	}{
		{"normal", random.NormFloat64},
		{"one-exponent", func() float64 { return 1 + random.Float64()/4 }},
		{"half-zeros", func() float64 { return float64(random.IntN(2)) * random.NormFloat64() }},
	} {
		for _, n := range []int{100, 1000, 1_000_000} {
			x := make([]float64, n)
			for i := range x {
				x[i] = data.term()
			}
			run := func(way string, sum func() float64) {
				b.Run(fmt.Sprint(data.name, "/", n, "/", way), func(b *testing.B) {
					for b.Loop() {
						result = sum()
					}
					b.ReportMetric(float64(b.Elapsed())/float64(b.N*n), "ns/term")
				})
			}
			run("plain", func() float64 { return plainSum(x) })
			run("exact", func() float64 {
				var s Sum
				s.Add(x)
				return s.State().Round()
			})
			run("plain-dot", func() float64 { return plainDot(x, x) })
			run("exact-dot", func() float64 {
				var s Sum
				s.AddProducts(x, x)
				return s.State().Round()
			})
		}
	}
}

package softfloat

import (
	"math"
	"math/big"
	"math/rand/v2"
	"testing"
)

// randomBits returns an encoding that favours the edges: extreme exponents, and long runs of equal
// bits, which make ties and cancellation.
func randomBits(random *rand.Rand, f *Format) uint128 {
	exponent := []int{0, 1, f.bias(), f.bias() / 2, f.special() - 1, f.special()}[random.IntN(6)]
	exponent = min(max(exponent+random.IntN(2*f.precision)>>random.IntN(8)*(1-2*random.IntN(2)), 0), f.special())
	mantissa := uint128{random.Uint64(), random.Uint64()}
	switch random.IntN(4) {
	case 0:
		mantissa = mantissa.left(random.IntN(f.precision + 1))
	case 1:
		mantissa = bit(random.IntN(f.precision)).sub(bit(random.IntN(f.precision)))
	}
	mantissa = mantissa.low(f.precision - 1)
	if exponent > 0 {
		mantissa = mantissa.or(bit(f.precision - 1))
	}
	head := uint128{lo: uint64(random.IntN(2)<<f.exponentBits | exponent)}
	return head.left(f.fieldBits).or(mantissa.low(f.fieldBits))
}

func TestArithmeticMatchesTheProcessorInBinary64(t *testing.T) {
	double := &Format{8, 53, 11, 52, ToNearest}
	random := rand.New(rand.NewPCG(1, 1))
	for range 200_000 {
		a, b := randomBits(random, double), randomBits(random, double)
		x, y := double.decode(a), double.decode(b)
		u, v := math.Float64frombits(a.lo), math.Float64frombits(b.lo)
		check := func(name string, got Float, want float64) {
			bits := double.encode(got).lo
			if bits != math.Float64bits(want) && (!math.IsNaN(want) || !math.IsNaN(math.Float64frombits(bits))) {
				t.Fatalf("%x %s %x = %x, want %x", u, name, v, math.Float64frombits(bits), want)
			}
		}
		check("+", Add(x, y), u+v)
		check("*", Mul(x, y), u*v)
		if order := Compare(x, y); !x.IsNaN() && !y.IsNaN() && (order < 0 != (u < v) || order > 0 != (u > v)) {
			t.Fatalf("Compare(%x, %x) = %d", u, v, order)
		}
	}
}

func exact(x Float) *big.Float {
	mantissa := new(big.Int).SetUint64(x.mantissa.hi)
	mantissa.Lsh(mantissa, 64).Or(mantissa, new(big.Int).SetUint64(x.mantissa.lo))
	if x.negative {
		mantissa.Neg(mantissa)
	}
	f := new(big.Float).SetInt(mantissa)
	return f.SetMantExp(f, x.exponent-top)
}

func TestEveryFormatRoundsCorrectly(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for _, f := range []*Format{Half, Extended, Quad} {
		for range 50_000 {
			a := randomBits(random, f)
			x, y := f.decode(a), f.decode(randomBits(random, f))
			if f.encode(x) != a {
				t.Fatalf("precision %d: %x does not survive decoding", f.precision, a)
			}
			if x.class != finite || y.class != finite {
				continue
			}
			rounded := func() *big.Float { return new(big.Float).SetPrec(uint(f.precision)) }
			for got, want := range map[Float]*big.Float{
				f.Round(Add(x, y)): rounded().Add(exact(x), exact(y)),
				f.Round(Mul(x, y)): rounded().Mul(exact(x), exact(y)),
			} {
				// big.Float has neither denormals nor overflow.
				if exponent := want.MantExp(nil) - 1; exponent > -f.bias() && exponent <= f.bias() && exact(got).Cmp(want) != 0 {
					t.Fatalf("precision %d: %v and %v give %v, want %v", f.precision, x, y, got, want.Text('p', 0))
				}
			}
		}
	}
}

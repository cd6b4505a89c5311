package softfloat

import "encoding/binary"

// A Format is a way to store a Float in little-endian bytes.
type Format struct {
	Size         int // in bytes, with any padding
	precision    int // bits of the significand, with the leading one
	exponentBits int
	fieldBits    int // bits of the significand that are stored
	Rounding     Rounding
}

// The formats.
var (
	Half     = &Format{2, 11, 5, 10, ToNearest}     // IEEE binary16
	Extended = &Format{16, 64, 15, 64, ToNearest}   // x87, which stores the leading bit; padded with zeros
	Quad     = &Format{16, 113, 15, 112, ToNearest} // IEEE binary128
)

func (f *Format) bias() int { return 1<<(f.exponentBits-1) - 1 }

// special is the exponent field of infinities and NaNs.
func (f *Format) special() int { return 1<<f.exponentBits - 1 }

// Load reads a number from the start of p.
func (f *Format) Load(p []byte) Float {
	var raw [16]byte
	copy(raw[:], p[:f.Size])
	return f.decode(uint128{binary.LittleEndian.Uint64(raw[8:]), binary.LittleEndian.Uint64(raw[:])})
}

// Store rounds x and writes it to the start of p.
func (f *Format) Store(p []byte, x Float) {
	var raw [16]byte
	encoded := f.encode(x)
	binary.LittleEndian.PutUint64(raw[:], encoded.lo)
	binary.LittleEndian.PutUint64(raw[8:], encoded.hi)
	copy(p[:f.Size], raw[:])
}

// Round returns what storing and loading x would.
func (f *Format) Round(x Float) Float { return f.decode(f.encode(x)) }

func (f *Format) decode(raw uint128) Float {
	head := raw.right(f.fieldBits).lo
	exponent := int(head) & f.special()
	x := Float{negative: head>>f.exponentBits&1 != 0}
	spare := top + 1 - f.precision
	if exponent == f.special() {
		x.class, x.mantissa = nan, raw.low(f.precision-1).left(spare)
		if x.mantissa.isZero() {
			x.class = infinite
		}
		return x
	}
	mantissa := raw.low(f.fieldBits)
	if exponent > 0 && f.fieldBits < f.precision {
		mantissa = mantissa.or(bit(f.fieldBits))
	}
	return normalized(x.negative, max(exponent, 1)-f.bias(), mantissa.left(spare))
}

func (f *Format) encode(x Float) uint128 {
	var exponent int
	var mantissa uint128
	if x.class == finite {
		exponent, mantissa = f.round(x)
	}
	switch {
	case x.class == nan:
		exponent, mantissa = f.special(), x.mantissa.or(bit(top)).right(top+1-f.precision)
		if mantissa.low(f.precision - 1).isZero() { // The payload was lost; stay a NaN.
			mantissa = mantissa.or(bit(f.precision - 2))
		}
	case exponent >= f.special() && f.Rounding.truncates(x.negative):
		exponent, mantissa = f.special()-1, bit(f.precision).sub(bit(0))
	case x.class == infinite || exponent >= f.special():
		exponent, mantissa = f.special(), bit(f.precision-1)
	}
	if x.negative {
		exponent |= 1 << f.exponentBits
	}
	return uint128{lo: uint64(exponent)}.left(f.fieldBits).or(mantissa.low(f.fieldBits))
}

// round returns the exponent field and the significand of a finite number.
func (f *Format) round(x Float) (int, uint128) {
	exponent := max(x.exponent+f.bias(), 1)
	denormal := exponent - (x.exponent + f.bias())
	guarded := x.mantissa.rightSticky(top + 1 - f.precision + denormal - 2)
	mantissa := guarded.right(2)
	if f.Rounding.increments(x.negative, mantissa.lo&1 != 0, guarded.lo&3) {
		mantissa = mantissa.add(bit(0))
	}
	switch length := mantissa.length(); {
	case length > f.precision:
		return exponent + 1, mantissa.right(1)
	case length < f.precision:
		return 0, mantissa
	}
	return exponent, mantissa
}

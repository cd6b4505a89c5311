package reduce

// control returns FPCR.
func control() uint64

func setControl(bits uint64)

// Where a Mode's parts lie in FPCR. One bit flushes both operands and results.
const (
	roundingBits = 22
	fzBit        = 24
)

// swapRounding converts between FPCR's numbers and softfloat's, in which upward and downward change places.
func swapRounding(r uint64) uint64 { return r>>1&1 | r&1<<1 }

func modeOf(bits uint64) Mode {
	rounding := Mode(swapRounding(bits >> roundingBits))
	return rounding | rounding<<x87Shift | Mode(bits>>fzBit&1)*(flushResults|flushOperands)
}

func withMode(bits uint64, m Mode) uint64 {
	return bits&^(3<<roundingBits|1<<fzBit) | swapRounding(uint64(m))<<roundingBits | truth[uint64](m&flushResults != 0)<<fzBit
}

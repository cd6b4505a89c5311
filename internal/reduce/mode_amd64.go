package reduce

// control returns MXCSR, and above it the x87 control word.
func control() uint64

func setControl(bits uint64)

// Where a Mode's parts lie in those bits. Both units number the roundings as softfloat does.
const (
	dazBit       = 6
	roundingBits = 13
	ftzBit       = 15
	x87Bits      = 32 + 10
)

func modeOf(bits uint64) Mode {
	return Mode(bits>>roundingBits&3) | Mode(bits>>x87Bits&3)<<x87Shift |
		Mode(bits>>ftzBit&1)*flushResults | Mode(bits>>dazBit&1)*flushOperands
}

func withMode(bits uint64, m Mode) uint64 {
	return bits&^(3<<roundingBits|3<<x87Bits|1<<ftzBit|1<<dazBit) |
		uint64(m&roundingMask)<<roundingBits | uint64(m>>x87Shift&roundingMask)<<x87Bits |
		truth[uint64](m&flushResults != 0)<<ftzBit | truth[uint64](m&flushOperands != 0)<<dazBit
}

#include "textflag.h"

// The loops in NEON. Each is func(dst, a, b unsafe.Pointer, size int), where size is a positive multiple of 32.
// OP(x, y, t) sets register x, which holds a, to a op b, with b in y and t to spare. Each vector is read before it is
// written, so dst may be a or b.

#define KERNEL(OP) \
	MOVD dst+0(FP), R0;                              \
	MOVD a+8(FP), R1;                                \
	MOVD b+16(FP), R2;                               \
	MOVD size+24(FP), R3;                            \
	TBZ  $5, R3, four;                               \
	VLD1.P 32(R1), [V0.B16, V1.B16];                 \
	VLD1.P 32(R2), [V4.B16, V5.B16];                 \
	OP(0, 4, 16);                                    \
	OP(1, 5, 17);                                    \
	VST1.P [V0.B16, V1.B16], 32(R0);                 \
	SUBS $32, R3;                                    \
	BEQ  done;                                       \
four:                                                \
	VLD1.P 64(R1), [V0.B16, V1.B16, V2.B16, V3.B16]; \
	VLD1.P 64(R2), [V4.B16, V5.B16, V6.B16, V7.B16]; \
	OP(0, 4, 16);                                    \
	OP(1, 5, 17);                                    \
	OP(2, 6, 18);                                    \
	OP(3, 7, 19);                                    \
	VST1.P [V0.B16, V1.B16, V2.B16, V3.B16], 64(R0); \
	SUBS $64, R3;                                    \
	BNE  four;                                       \
done:                                                \
	RET

// Go's assembler lacks most of these instructions, so all are encoded here: an opcode for 128 bits, the width of a
// lane, and the registers of d = n op m.
#define NEON(opcode, lane, d, n, m) WORD $((opcode) | (lane)<<22 | (m)<<16 | (n)<<5 | (d))

#define OP_ADD   0x4e208400
#define OP_MUL   0x4e209c00
#define OP_SMIN  0x4e206c00
#define OP_SMAX  0x4e206400
#define OP_UMIN  0x6e206c00
#define OP_UMAX  0x6e206400
#define OP_CMGT  0x4e203400
#define OP_CMHI  0x6e203400
#define OP_AND   0x4e201c00
#define OP_ORR   0x4ea01c00
#define OP_EOR   0x6e201c00
#define OP_ORN   0x4ee01c00
#define OP_BIT   0x6ea01c00
#define OP_BIF   0x6ee01c00
#define OP_FADD  0x4e20d400
#define OP_FMUL  0x6e20dc00
#define OP_FMIN  0x4ea0f400
#define OP_FMAX  0x4e20f400
#define OP_FCMEQ 0x4e20e400

#define BITS    0
#define INT8    0
#define INT16   1
#define INT32   2
#define INT64   3
#define FLOAT32 0
#define FLOAT64 1

// There is no minimum or maximum of 64-bit lanes. BIT takes b where a is above it, and BIF where it is not.
#define CHOOSE(ABOVE, TAKE, x, y, t) NEON(ABOVE, INT64, t, x, y); NEON(TAKE, BITS, x, y, t)

// Of two NaNs the processor prefers a signalling one, and the left one must win. So it goes on both sides.
#define ARITHMETIC(opcode, lane, x, y, t) NEON(OP_FCMEQ, lane, t, x, x); NEON(OP_BIF, BITS, y, x, t); NEON(opcode, lane, x, x, y)

// The instructions order the zeros and keep a NaN, which then gets all its bits set.
#define EXTREME(opcode, lane, x, y, t) NEON(opcode, lane, x, x, y); NEON(OP_FCMEQ, lane, t, x, x); NEON(OP_ORN, BITS, x, x, t)

#define SUM8(x, y, t) NEON(OP_ADD, INT8, x, x, y)
TEXT ·sum8Vector(SB), NOSPLIT, $0-32
	KERNEL(SUM8)

#define SUM16(x, y, t) NEON(OP_ADD, INT16, x, x, y)
TEXT ·sum16Vector(SB), NOSPLIT, $0-32
	KERNEL(SUM16)

#define SUM32(x, y, t) NEON(OP_ADD, INT32, x, x, y)
TEXT ·sum32Vector(SB), NOSPLIT, $0-32
	KERNEL(SUM32)

#define SUM64(x, y, t) NEON(OP_ADD, INT64, x, x, y)
TEXT ·sum64Vector(SB), NOSPLIT, $0-32
	KERNEL(SUM64)

#define PROD16(x, y, t) NEON(OP_MUL, INT16, x, x, y)
TEXT ·prod16Vector(SB), NOSPLIT, $0-32
	KERNEL(PROD16)

#define PROD32(x, y, t) NEON(OP_MUL, INT32, x, x, y)
TEXT ·prod32Vector(SB), NOSPLIT, $0-32
	KERNEL(PROD32)

#define MIN_INT8(x, y, t) NEON(OP_SMIN, INT8, x, x, y)
TEXT ·minInt8Vector(SB), NOSPLIT, $0-32
	KERNEL(MIN_INT8)

#define MIN_INT16(x, y, t) NEON(OP_SMIN, INT16, x, x, y)
TEXT ·minInt16Vector(SB), NOSPLIT, $0-32
	KERNEL(MIN_INT16)

#define MIN_INT32(x, y, t) NEON(OP_SMIN, INT32, x, x, y)
TEXT ·minInt32Vector(SB), NOSPLIT, $0-32
	KERNEL(MIN_INT32)

#define MIN_INT64(x, y, t) CHOOSE(OP_CMGT, OP_BIT, x, y, t)
TEXT ·minInt64Vector(SB), NOSPLIT, $0-32
	KERNEL(MIN_INT64)

#define MIN_UINT8(x, y, t) NEON(OP_UMIN, INT8, x, x, y)
TEXT ·minUint8Vector(SB), NOSPLIT, $0-32
	KERNEL(MIN_UINT8)

#define MIN_UINT16(x, y, t) NEON(OP_UMIN, INT16, x, x, y)
TEXT ·minUint16Vector(SB), NOSPLIT, $0-32
	KERNEL(MIN_UINT16)

#define MIN_UINT32(x, y, t) NEON(OP_UMIN, INT32, x, x, y)
TEXT ·minUint32Vector(SB), NOSPLIT, $0-32
	KERNEL(MIN_UINT32)

#define MIN_UINT64(x, y, t) CHOOSE(OP_CMHI, OP_BIT, x, y, t)
TEXT ·minUint64Vector(SB), NOSPLIT, $0-32
	KERNEL(MIN_UINT64)

#define MAX_INT8(x, y, t) NEON(OP_SMAX, INT8, x, x, y)
TEXT ·maxInt8Vector(SB), NOSPLIT, $0-32
	KERNEL(MAX_INT8)

#define MAX_INT16(x, y, t) NEON(OP_SMAX, INT16, x, x, y)
TEXT ·maxInt16Vector(SB), NOSPLIT, $0-32
	KERNEL(MAX_INT16)

#define MAX_INT32(x, y, t) NEON(OP_SMAX, INT32, x, x, y)
TEXT ·maxInt32Vector(SB), NOSPLIT, $0-32
	KERNEL(MAX_INT32)

#define MAX_INT64(x, y, t) CHOOSE(OP_CMGT, OP_BIF, x, y, t)
TEXT ·maxInt64Vector(SB), NOSPLIT, $0-32
	KERNEL(MAX_INT64)

#define MAX_UINT8(x, y, t) NEON(OP_UMAX, INT8, x, x, y)
TEXT ·maxUint8Vector(SB), NOSPLIT, $0-32
	KERNEL(MAX_UINT8)

#define MAX_UINT16(x, y, t) NEON(OP_UMAX, INT16, x, x, y)
TEXT ·maxUint16Vector(SB), NOSPLIT, $0-32
	KERNEL(MAX_UINT16)

#define MAX_UINT32(x, y, t) NEON(OP_UMAX, INT32, x, x, y)
TEXT ·maxUint32Vector(SB), NOSPLIT, $0-32
	KERNEL(MAX_UINT32)

#define MAX_UINT64(x, y, t) CHOOSE(OP_CMHI, OP_BIF, x, y, t)
TEXT ·maxUint64Vector(SB), NOSPLIT, $0-32
	KERNEL(MAX_UINT64)

#define AND_BITS(x, y, t) NEON(OP_AND, BITS, x, x, y)
TEXT ·andVector(SB), NOSPLIT, $0-32
	KERNEL(AND_BITS)

#define OR_BITS(x, y, t) NEON(OP_ORR, BITS, x, x, y)
TEXT ·orVector(SB), NOSPLIT, $0-32
	KERNEL(OR_BITS)

#define XOR_BITS(x, y, t) NEON(OP_EOR, BITS, x, x, y)
TEXT ·xorVector(SB), NOSPLIT, $0-32
	KERNEL(XOR_BITS)

#define SUM_FLOAT32(x, y, t) ARITHMETIC(OP_FADD, FLOAT32, x, y, t)
TEXT ·sumFloat32Vector(SB), NOSPLIT, $0-32
	KERNEL(SUM_FLOAT32)

#define SUM_FLOAT64(x, y, t) ARITHMETIC(OP_FADD, FLOAT64, x, y, t)
TEXT ·sumFloat64Vector(SB), NOSPLIT, $0-32
	KERNEL(SUM_FLOAT64)

#define PROD_FLOAT32(x, y, t) ARITHMETIC(OP_FMUL, FLOAT32, x, y, t)
TEXT ·prodFloat32Vector(SB), NOSPLIT, $0-32
	KERNEL(PROD_FLOAT32)

#define PROD_FLOAT64(x, y, t) ARITHMETIC(OP_FMUL, FLOAT64, x, y, t)
TEXT ·prodFloat64Vector(SB), NOSPLIT, $0-32
	KERNEL(PROD_FLOAT64)

#define MIN_FLOAT32(x, y, t) EXTREME(OP_FMIN, FLOAT32, x, y, t)
TEXT ·minFloat32Vector(SB), NOSPLIT, $0-32
	KERNEL(MIN_FLOAT32)

#define MIN_FLOAT64(x, y, t) EXTREME(OP_FMIN, FLOAT64, x, y, t)
TEXT ·minFloat64Vector(SB), NOSPLIT, $0-32
	KERNEL(MIN_FLOAT64)

#define MAX_FLOAT32(x, y, t) EXTREME(OP_FMAX, FLOAT32, x, y, t)
TEXT ·maxFloat32Vector(SB), NOSPLIT, $0-32
	KERNEL(MAX_FLOAT32)

#define MAX_FLOAT64(x, y, t) EXTREME(OP_FMAX, FLOAT64, x, y, t)
TEXT ·maxFloat64Vector(SB), NOSPLIT, $0-32
	KERNEL(MAX_FLOAT64)

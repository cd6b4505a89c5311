#include "textflag.h"

// The loops in AVX2. Each is func(dst, a, b unsafe.Pointer, size int), where size is a positive multiple of 32.
// OP sets Y0, which holds a, to a op b, with b in Y1. a is the first source in Intel's order, which
// decides between two NaNs. Each vector is read before it is written, so dst may be a or b.

#define STEP(OP, offset) \
	VMOVDQU offset(SI)(AX*1), Y0; \
	VMOVDQU offset(DX)(AX*1), Y1; \
	OP;                           \
	VMOVDQU Y0, offset(DI)(AX*1)

// The processor's own prefetcher stops at the end of each page. Nothing beyond the operands is fetched: it may be
// what another rank is writing. Fetching dst ahead measures slower.
#define AHEAD(base) PREFETCHT0 2048(base)(AX*1); PREFETCHT0 2112(base)(AX*1)

#define FOUR(OP) STEP(OP, 0); STEP(OP, 32); STEP(OP, 64); STEP(OP, 96); ADDQ $128, AX

#define KERNEL(OP) \
	MOVQ dst+0(FP), DI;   \
	MOVQ a+8(FP), SI;     \
	MOVQ b+16(FP), DX;    \
	MOVQ size+24(FP), CX; \
	XORQ AX, AX;          \
	LEAQ -2176(CX), BX;   \
	JMP  far;             \
	PCALIGN $32;          \
ahead:                    \
	AHEAD(SI);            \
	AHEAD(DX);            \
	FOUR(OP);             \
far:                      \
	CMPQ AX, BX;          \
	JLE  ahead;           \
	LEAQ -128(CX), BX;    \
	JMP  near;            \
four:                     \
	FOUR(OP);             \
near:                     \
	CMPQ AX, BX;          \
	JLE  four;            \
	JMP  check;           \
one:                      \
	STEP(OP, 0);          \
	ADDQ $32, AX;         \
check:                    \
	CMPQ AX, CX;          \
	JB   one;             \
	VZEROUPPER;           \
	RET

// AVX2 compares 64-bit lanes only as signed. An unsigned comparison differs where the signs do,
// and the blend looks at the sign bit alone.
#define ABOVE_INT64 VPCMPGTQ Y1, Y0, Y2
#define ABOVE_UINT64 VPCMPGTQ Y1, Y0, Y2; VPXOR Y0, Y2, Y2; VPXOR Y1, Y2, Y2
#define MIN_INT64 ABOVE_INT64; VBLENDVPD Y2, Y1, Y0, Y0
#define MAX_INT64 ABOVE_INT64; VBLENDVPD Y2, Y0, Y1, Y0
#define MIN_UINT64 ABOVE_UINT64; VBLENDVPD Y2, Y1, Y0, Y0
#define MAX_UINT64 ABOVE_UINT64; VBLENDVPD Y2, Y0, Y1, Y0

// The instructions return their second source for two zeros or a NaN. Merging both orders settles
// the sign of zero, and the mask of unordered lanes is the NaN with all bits set.
#define EXTREME(PICK, MERGE, COMPARE) \
	PICK    Y1, Y0, Y2;     \
	PICK    Y0, Y1, Y3;     \
	COMPARE $3, Y1, Y0, Y0; \
	MERGE   Y3, Y2, Y2;     \
	VORPS   Y2, Y0, Y0

#define MIN_FLOAT32 EXTREME(VMINPS, VORPS, VCMPPS)
#define MAX_FLOAT32 EXTREME(VMAXPS, VANDPS, VCMPPS)
#define MIN_FLOAT64 EXTREME(VMINPD, VORPS, VCMPPD)
#define MAX_FLOAT64 EXTREME(VMAXPD, VANDPS, VCMPPD)

#define ONE(INSTRUCTION) INSTRUCTION Y1, Y0, Y0

TEXT ·sum8Vector(SB), NOSPLIT, $0-32
	KERNEL(ONE(VPADDB))

TEXT ·sum16Vector(SB), NOSPLIT, $0-32
	KERNEL(ONE(VPADDW))

TEXT ·sum32Vector(SB), NOSPLIT, $0-32
	KERNEL(ONE(VPADDD))

TEXT ·sum64Vector(SB), NOSPLIT, $0-32
	KERNEL(ONE(VPADDQ))

TEXT ·sumFloat32Vector(SB), NOSPLIT, $0-32
	KERNEL(ONE(VADDPS))

TEXT ·sumFloat64Vector(SB), NOSPLIT, $0-32
	KERNEL(ONE(VADDPD))

TEXT ·prod16Vector(SB), NOSPLIT, $0-32
	KERNEL(ONE(VPMULLW))

TEXT ·prod32Vector(SB), NOSPLIT, $0-32
	KERNEL(ONE(VPMULLD))

TEXT ·prodFloat32Vector(SB), NOSPLIT, $0-32
	KERNEL(ONE(VMULPS))

TEXT ·prodFloat64Vector(SB), NOSPLIT, $0-32
	KERNEL(ONE(VMULPD))

TEXT ·minInt8Vector(SB), NOSPLIT, $0-32
	KERNEL(ONE(VPMINSB))

TEXT ·minInt16Vector(SB), NOSPLIT, $0-32
	KERNEL(ONE(VPMINSW))

TEXT ·minInt32Vector(SB), NOSPLIT, $0-32
	KERNEL(ONE(VPMINSD))

TEXT ·minUint8Vector(SB), NOSPLIT, $0-32
	KERNEL(ONE(VPMINUB))

TEXT ·minUint16Vector(SB), NOSPLIT, $0-32
	KERNEL(ONE(VPMINUW))

TEXT ·minUint32Vector(SB), NOSPLIT, $0-32
	KERNEL(ONE(VPMINUD))

TEXT ·maxInt8Vector(SB), NOSPLIT, $0-32
	KERNEL(ONE(VPMAXSB))

TEXT ·maxInt16Vector(SB), NOSPLIT, $0-32
	KERNEL(ONE(VPMAXSW))

TEXT ·maxInt32Vector(SB), NOSPLIT, $0-32
	KERNEL(ONE(VPMAXSD))

TEXT ·maxUint8Vector(SB), NOSPLIT, $0-32
	KERNEL(ONE(VPMAXUB))

TEXT ·maxUint16Vector(SB), NOSPLIT, $0-32
	KERNEL(ONE(VPMAXUW))

TEXT ·maxUint32Vector(SB), NOSPLIT, $0-32
	KERNEL(ONE(VPMAXUD))

TEXT ·andVector(SB), NOSPLIT, $0-32
	KERNEL(ONE(VPAND))

TEXT ·orVector(SB), NOSPLIT, $0-32
	KERNEL(ONE(VPOR))

TEXT ·xorVector(SB), NOSPLIT, $0-32
	KERNEL(ONE(VPXOR))

TEXT ·minInt64Vector(SB), NOSPLIT, $0-32
	KERNEL(MIN_INT64)

TEXT ·maxInt64Vector(SB), NOSPLIT, $0-32
	KERNEL(MAX_INT64)

TEXT ·minUint64Vector(SB), NOSPLIT, $0-32
	KERNEL(MIN_UINT64)

TEXT ·maxUint64Vector(SB), NOSPLIT, $0-32
	KERNEL(MAX_UINT64)

TEXT ·minFloat32Vector(SB), NOSPLIT, $0-32
	KERNEL(MIN_FLOAT32)

TEXT ·maxFloat32Vector(SB), NOSPLIT, $0-32
	KERNEL(MAX_FLOAT32)

TEXT ·minFloat64Vector(SB), NOSPLIT, $0-32
	KERNEL(MIN_FLOAT64)

TEXT ·maxFloat64Vector(SB), NOSPLIT, $0-32
	KERNEL(MAX_FLOAT64)

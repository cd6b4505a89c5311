#include "textflag.h"

// func prefetchForWrite(c *cell)
TEXT ·prefetchForWrite(SB), NOSPLIT, $0-8
	MOVQ c+0(FP), AX
	// PREFETCHW (AX), which the assembler has no name for.
	BYTE $0x0f; BYTE $0x0d; BYTE $0x08
	RET

// func prefetchForRead(c *cell)
TEXT ·prefetchForRead(SB), NOSPLIT, $0-8
	MOVQ c+0(FP), AX
	PREFETCHT0 (AX)
	PREFETCHT0 64(AX)
	PREFETCHT0 128(AX)
	PREFETCHT0 192(AX)
	PREFETCHT0 256(AX)
	PREFETCHT0 320(AX)
	PREFETCHT0 384(AX)
	PREFETCHT0 448(AX)
	RET

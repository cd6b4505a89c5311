#include "textflag.h"

// func copyBlocks(dst, src *byte, size int)
TEXT ·copyBlocks(SB), NOSPLIT, $0-24
	MOVQ dst+0(FP), DI
	MOVQ src+8(FP), SI
	MOVQ size+16(FP), CX

loop:
	// The processor's own prefetcher stops at the end of each page.
	PREFETCHT0 2048(SI)
	PREFETCHT0 2112(SI)
	PREFETCHT0 2048(DI)
	PREFETCHT0 2112(DI)
	VMOVDQU    (SI), Y0
	VMOVDQU    32(SI), Y1
	VMOVDQU    64(SI), Y2
	VMOVDQU    96(SI), Y3
	VMOVDQA    Y0, (DI)
	VMOVDQA    Y1, 32(DI)
	VMOVDQA    Y2, 64(DI)
	VMOVDQA    Y3, 96(DI)
	ADDQ       $128, SI
	ADDQ       $128, DI
	SUBQ       $128, CX
	JNZ        loop
	VZEROUPPER
	RET

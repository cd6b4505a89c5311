#include "textflag.h"

// PREFETCHW offset(DI), which the assembler has no name for.
#define PREFETCHW_DI(offset) BYTE $0x0f; BYTE $0x0d; BYTE $0x8f; LONG $offset

// func WillWrite(memory []byte)
TEXT ·WillWrite(SB), NOSPLIT, $0-24
	MOVQ memory_base+0(FP), DI
	MOVQ memory_len+8(FP), CX

line:
	PREFETCHW_DI(0)
	ADDQ $64, DI
	SUBQ $64, CX
	JG   line
	RET

// func copyBlocks(dst, src *byte, size int)
TEXT ·copyBlocks(SB), NOSPLIT, $0-24
	MOVQ dst+0(FP), DI
	MOVQ src+8(FP), SI
	MOVQ size+16(FP), CX

loop:
	// The processor's own prefetcher stops at the end of each page. The target is often a ring that another core has
	// read, and fetching its lines only to read would cost a second exchange for the store.
	PREFETCHT0 2048(SI)
	PREFETCHT0 2112(SI)
	PREFETCHW_DI(2048)
	PREFETCHW_DI(2112)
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

// func streamBlocks(dst, src *byte, size int)
TEXT ·streamBlocks(SB), NOSPLIT, $0-24
	MOVQ dst+0(FP), DI
	MOVQ src+8(FP), SI
	MOVQ size+16(FP), CX

loop:
	PREFETCHT0 2048(SI)
	PREFETCHT0 2112(SI)
	VMOVDQU    (SI), Y0
	VMOVDQU    32(SI), Y1
	VMOVDQU    64(SI), Y2
	VMOVDQU    96(SI), Y3
	VMOVNTDQ   Y0, (DI)
	VMOVNTDQ   Y1, 32(DI)
	VMOVNTDQ   Y2, 64(DI)
	VMOVNTDQ   Y3, 96(DI)
	ADDQ       $128, SI
	ADDQ       $128, DI
	SUBQ       $128, CX
	JNZ        loop

	// Non-temporal stores are not ordered with the store of a flag that follows.
	SFENCE
	VZEROUPPER
	RET

// func WillRead(memory unsafe.Pointer, size int)
TEXT ·WillRead(SB), NOSPLIT, $0-16
	MOVQ memory+0(FP), SI
	MOVQ size+8(FP), CX

line:
	PREFETCHT0 (SI)
	ADDQ       $64, SI
	SUBQ       $64, CX
	JG         line
	RET

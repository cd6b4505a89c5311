#include "textflag.h"

#define GATHER4(offset) \
	VMOVQ       (SI), X0;                \
	VMOVQ       (SI)(DX*2), X1;          \
	VPINSRQ     $1, (SI)(DX*1), X0, X0;  \
	VPINSRQ     $1, (SI)(BX*1), X1, X1;  \
	VINSERTI128 $1, X1, Y0, Y0;          \
	VMOVDQU     Y0, offset(DI);          \
	LEAQ        (SI)(DX*4), SI

// func gatherWords(dst, src unsafe.Pointer, stride, n int)
TEXT ·gatherWords(SB), NOSPLIT, $0-32
	MOVQ dst+0(FP), DI
	MOVQ src+8(FP), SI
	MOVQ stride+16(FP), DX
	MOVQ n+24(FP), CX
	LEAQ (DX)(DX*2), BX
	PCALIGN $32

loop:
	BYTE $0x0f; BYTE $0x0d; BYTE $0x8f; LONG $768 // PREFETCHW 768(DI)
	GATHER4(0)
	GATHER4(32)
	ADDQ $64, DI
	SUBQ $8, CX
	JNZ  loop
	VZEROUPPER
	RET

#include "textflag.h"

// func control() uint64
TEXT ·control(SB), NOSPLIT, $8-8
	STMXCSR 0(SP)
	FSTCW   4(SP)
	MOVL    0(SP), AX
	MOVWLZX 4(SP), BX
	SHLQ    $32, BX
	ORQ     BX, AX
	MOVQ    AX, ret+0(FP)
	RET

// func setControl(bits uint64)
TEXT ·setControl(SB), NOSPLIT, $8-8
	MOVQ    bits+0(FP), AX
	MOVQ    AX, 0(SP)
	LDMXCSR 0(SP)
	FLDCW   4(SP)
	RET

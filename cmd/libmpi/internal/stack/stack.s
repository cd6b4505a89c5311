// Go doubles a stack until the frame fits. The compiler allows no frames this large, and would clear them.

TEXT ·growTo1MiB(SB), 0, $524288-0
	RET

TEXT ·growTo8MiB(SB), 0, $4194304-0
	RET

TEXT ·growTo16MiB(SB), 0, $8388608-0
	RET

TEXT ·growTo64MiB(SB), 0, $33554432-0
	RET

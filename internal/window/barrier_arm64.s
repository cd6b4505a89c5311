#include "textflag.h"

TEXT ·completeBarrier(SB), NOSPLIT|NOFRAME, $0-0
	DMB	$0xb // ISH: all loads and stores, among all cores
	RET

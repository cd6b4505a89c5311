#include "textflag.h"

#define SYS_write 1
#define SYS_getrlimit 97
#define SYS_setrlimit 160
#define SYS_exit_group 231
#define RLIMIT_AS 9
#define MESSAGE_LENGTH 88

DATA message<>+0(SB)/88, $"mpirun: the limit on address space (ulimit -v, RLIMIT_AS) is below the 800 MiB it needs\n"
GLOBL message<>(SB), RODATA, $MESSAGE_LENGTH

GLOBL lowered<>(SB), NOPTR, $16

// This is the program's entry if the linker is told so. address_limit_linux_amd64.go says why.
TEXT start_within_address_limit(SB), NOSPLIT|NOFRAME, $0
	MOVQ $SYS_getrlimit, AX
	MOVQ $RLIMIT_AS, DI
	LEAQ lowered<>(SB), SI
	SYSCALL
	TESTQ AX, AX
	JNE start
	MOVQ (SI), BX
	CMPQ BX, $(800<<20)
	JCS refuse
	CMPQ BX, $(1024<<20)
	JLS start
	CMPQ BX, $(2047<<20)
	JHI start
	MOVQ BX, ·addressLimit(SB)
	MOVQ $(1024<<20), (SI)
	MOVQ $SYS_setrlimit, AX
	SYSCALL

start:
	JMP _rt0_amd64_linux(SB)

refuse:
	MOVQ $SYS_write, AX
	MOVQ $2, DI
	LEAQ message<>(SB), SI
	MOVQ $MESSAGE_LENGTH, DX
	SYSCALL
	MOVQ $SYS_exit_group, AX
	MOVQ $1, DI
	SYSCALL
	INT $3

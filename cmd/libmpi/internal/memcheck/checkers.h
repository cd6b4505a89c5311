// The interfaces of valgrind and AddressSanitizer, so that the build needs the headers of neither.
#pragma once

#include <stddef.h>
#include <stdint.h>

// These are null unless the program has AddressSanitizer.
extern void *__asan_region_is_poisoned(void *start, size_t length) __attribute__((weak, visibility("default")));
extern void __asan_report_error(void *pc, void *bp, void *sp, void *address, int written, size_t length)
	__attribute__((weak, visibility("default")));

enum valgrind_request {
	VALGRIND_RUNS = 0x1001,
	VALGRIND_REGISTER_STACK = 0x1501,
	VALGRIND_CHANGE_MUTING = 0x1801,
	VALGRIND_MAKE_INACCESSIBLE = 0x4d430000,
	VALGRIND_MAKE_DEFINED = 0x4d430002,
	VALGRIND_CHECK_ADDRESSABLE = 0x4d430004,
	VALGRIND_GET_VALIDITY = 0x4d430008,
	VALGRIND_SET_VALIDITY = 0x4d430009,
	VALGRIND_MAKE_DEFINED_IF_ADDRESSABLE = 0x4d43000b,
};

// A request is a run of instructions that valgrind recognizes, and that otherwise does nothing and gives 0.
static inline intptr_t valgrind_ask(enum valgrind_request request, intptr_t a, intptr_t b, intptr_t c) {
	volatile intptr_t words[6] = {request, a, b, c};
#if defined(__x86_64__)
	intptr_t answer = 0;
	__asm__ volatile("rolq $3, %%rdi; rolq $13, %%rdi; rolq $61, %%rdi; rolq $51, %%rdi; xchgq %%rbx, %%rbx"
		: "+d"(answer) : "a"(words) : "cc", "memory");
	return answer;
#elif defined(__aarch64__)
	register intptr_t answer __asm__("x3") = 0;
	register volatile intptr_t *block __asm__("x4") = words;
	__asm__ volatile("ror x12, x12, #3; ror x12, x12, #13; ror x12, x12, #51; ror x12, x12, #61; orr x10, x10, x10"
		: "+r"(answer) : "r"(block) : "cc", "memory");
	return answer;
#else
	(void)words;
	return 0;
#endif
}

// valgrind cannot follow Go's stacks, so a thread is muted while it runs Go. Mutings nest.
static inline void valgrind_mute(void) { valgrind_ask(VALGRIND_CHANGE_MUTING, 1, 0, 0); }
static inline void valgrind_unmute(void) { valgrind_ask(VALGRIND_CHANGE_MUTING, -1, 0, 0); }

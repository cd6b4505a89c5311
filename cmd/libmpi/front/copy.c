// The C form of vector.Copy. From 2 KiB the C library uses REP MOVS, which on AMD's processors is slower than a loop of vectors.

#include "ring.h"

#ifdef __x86_64__
#include <immintrin.h>

__attribute__((target("avx2"))) static void copy_vectors(char *to, const char *from, size_t size) {
	size_t at = -(uintptr_t)to % FAST_LINE_SIZE;
	memcpy(to, from, FAST_LINE_SIZE);
	for (; at + FAST_LINE_SIZE <= size; at += FAST_LINE_SIZE) {
		__m256i low = _mm256_loadu_si256((const __m256i_u *)(from + at)), high = _mm256_loadu_si256((const __m256i_u *)(from + at) + 1);
		_mm256_store_si256((__m256i *)(to + at), low);
		_mm256_store_si256((__m256i *)(to + at) + 1, high);
	}
	memcpy(to + size - FAST_LINE_SIZE, from + size - FAST_LINE_SIZE, FAST_LINE_SIZE);
}
#endif

void muster_copy_long(void *to, const void *from, size_t size) {
#ifdef __x86_64__
	uintptr_t distance = (uintptr_t)to - (uintptr_t)from;
	if (distance >= size && -distance >= size && __builtin_cpu_supports("avx2")) {
		copy_vectors(to, from, size);
		return;
	}
#endif
	memmove(to, from, size);
}

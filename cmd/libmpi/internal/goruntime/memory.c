//go:build cgo && linux

// The runtime's address space, under ulimit -v and valgrind.

#define _GNU_SOURCE
#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "../memcheck/checkers.h"
#include "goruntime.h"

extern __typeof__(mmap) __real_mmap __attribute__((weak));

static rlim_t address_limit(void) {
	struct rlimit limit;
	return getrlimit(RLIMIT_AS, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

void muster_name_address_limit(void) {
	static bool said;
	if (address_limit() != RLIM_INFINITY && !__atomic_exchange_n(&said, true, __ATOMIC_RELAXED)) {
		dprintf(STDERR_FILENO, "MPI is out of address space: the limit (ulimit -v, RLIMIT_AS) is %llu MiB\n",
			(unsigned long long)address_limit() >> 20);
	}
}

// Before its heap, the runtime reserves two tables of 512 MiB, of which it later maps a few pages. A limit counts
// reservations, but also keeps the process's mappings close together. So the tables get unreserved addresses far from those.
static void *distant_range(size_t length) {
	const uintptr_t distance = (uintptr_t)1 << 40;
	static uintptr_t used;
	uintptr_t here = (uintptr_t)&used & ~(uintptr_t)0xffffff;
	bool close_together = address_limit() <= distance / 16;
#ifdef __x86_64__
	if (valgrind_ask(VALGRIND_RUNS, 0, 0, 0) != 0) { // It warns of large reservations, and keeps to low addresses.
		here = 112 * distance;
		close_together = true;
	}
#endif
	if (!close_together || here < 2 * distance) {
		return NULL;
	}
	used += length;
	return (void *)(here - distance - used);
}

void *__wrap_mmap(void *address, size_t length, int protection, int flags, int descriptor, off_t offset) {
	static bool heap_exists;
	if (!heap_exists && protection == PROT_NONE) {
		heap_exists = address != NULL; // Only the heap asks for a place.
		void *range = !heap_exists && length >= 256 << 20 ? distant_range(length) : NULL;
		if (range != NULL) {
			return range;
		}
	}
	void *result = __real_mmap(address, length, protection, flags, descriptor, offset);
	if (result == MAP_FAILED && errno == ENOMEM) {
		muster_name_address_limit();
		errno = ENOMEM;
	}
	if (result == address && protection == PROT_NONE && !(flags & MAP_FIXED)) { // Goroutines' stacks lie in the heap.
		valgrind_ask(VALGRIND_REGISTER_STACK, (intptr_t)result, (intptr_t)result + length - 1, 0);
	}
	return result;
}

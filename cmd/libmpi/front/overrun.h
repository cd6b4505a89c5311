// Calls under AddressSanitizer or valgrind, neither of which sees what the engine does with a buffer. The engine finds a
// buffer that is too short, and the front has it reported, since only from here does the stack lead to the program's line.
#pragma once

#include "../internal/memcheck/checkers.h"
#include "front.h"

static inline bool checker_runs(void) { return __asan_region_is_poisoned != NULL || valgrind_ask(VALGRIND_RUNS, 0, 0, 0) != 0; }

// valgrind takes errors with the same top four frames for one, so this must add none above the program's.
static inline __attribute__((always_inline)) void report_overrun(int entry, intptr_t *frame) {
	struct muster_range range;
	valgrind_mute();
	bool found = muster_engine.find_overrun(entry, W(frame), W(&range));
	valgrind_unmute();
	if (found && __asan_region_is_poisoned == NULL) {
		valgrind_ask(VALGRIND_CHECK_ADDRESSABLE, range.start, range.length, 0);
	} else if (found) {
		void *first = __asan_region_is_poisoned((void *)range.start, (size_t)range.length);
		__asan_report_error(__builtin_return_address(0), __builtin_frame_address(0), &first, first, (int)range.written, (size_t)range.length);
	}
}

static inline int enter_checked(int entry, intptr_t frame, intptr_t upcall) {
	valgrind_mute();
	int result = (__asan_region_is_poisoned != NULL ? muster_engine.enter : muster_engine.enter_under_valgrind)(entry, frame, upcall);
	valgrind_unmute();
	return result;
}

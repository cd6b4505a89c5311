// Threads that make fast calls at the same time.

#include "deferred.h"

// muster_contend waits for another thread's fast call, but not for the engine. It backs off, so that each thread makes
// many calls in a row while the state is in its cache.
bool muster_contend(int32_t *lock) {
	for (int pauses = 64; pauses <= 2048; pauses *= 2) {
		int32_t seen = __atomic_load_n(lock, __ATOMIC_RELAXED);
		if (seen == FAST_WANTED || (seen != FAST_HELD_BY_FRONT && pauses > 128)) {
			break;
		}
		for (int i = 0; i < pauses; i++) {
#if defined(__x86_64__)
			__builtin_ia32_pause();
#elif defined(__aarch64__)
			__asm__ volatile("isb");
#endif
		}
		if (try_lock(lock)) {
			return true;
		}
	}
	return try_lock(lock);
}

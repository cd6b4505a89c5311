// Threads that make fast calls at the same time.

#include "deferred.h"

// muster_contend waits for another thread's call, unless that may be one that blocks. It backs off, so that each thread
// makes many calls in a row while the state is in its cache.
bool muster_contend(struct fast_rank *rank) {
	int32_t *lock = &rank->lock;
	for (int pauses = 64; pauses <= 2048; pauses *= 2) {
		if (__atomic_load_n(lock, __ATOMIC_RELAXED) != FAST_HELD_BY_FRONT && __atomic_load_n(&rank->waiters, __ATOMIC_RELAXED) != 0) {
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

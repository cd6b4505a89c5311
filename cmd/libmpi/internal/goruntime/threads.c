//go:build cgo && linux

// The runtime's own threads, and what it knows of the program's.

#define _GNU_SOURCE
#include <errno.h>
#include <fenv.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "goruntime.h"

// This is never more than live, so the front can tell when the last of the program's threads has ended.
int muster_engine_threads;

static __thread int is_library_thread;

int muster_on_program_thread(void) { return !is_library_thread; }

extern __typeof__(pthread_create) __real_pthread_create __attribute__((weak));

struct start {
	void *(*function)(void *), *argument;
	int is_sysmon, made_by_batch;
};

// Go's sysmon thread wakes every 20 microseconds for a while after each call from C, on the core where the program is
// computing. As a batch thread it never preempts the program, and still runs at once on a core that is idle.
static __thread int is_batch;

static void choose_policy(struct start start) {
	static const struct sched_param none;
	if (start.is_sysmon)
		is_batch = sched_getscheduler(0) == SCHED_OTHER && sched_setscheduler(0, SCHED_BATCH, &none) == 0;
	else if (start.made_by_batch)
		sched_setscheduler(0, SCHED_OTHER, &none);
}

static void *run(void *argument) {
	struct start start = *(struct start *)argument;
	free(argument);
	is_library_thread = 1;
	fesetenv(FE_DFL_ENV); // A thread inherits its creator's rounding mode and traps, and Go expects the defaults.
	muster_mute_thread();
	choose_policy(start);
	prctl(PR_SET_NAME, "muster");
	__atomic_add_fetch(&muster_engine_threads, 1, __ATOMIC_SEQ_CST);
	void *result = start.function(start.argument);
	muster_unmute_thread();
	__atomic_sub_fetch(&muster_engine_threads, 1, __ATOMIC_SEQ_CST);
	return result;
}

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*function)(void *), void *argument) {
	struct start *start = malloc(sizeof *start);
	int failure = EAGAIN;
	if (start != NULL) {
		static int made; // The runtime's first thread makes sysmon before any other.
		int is_sysmon = is_library_thread && !__atomic_exchange_n(&made, 1, __ATOMIC_SEQ_CST);
		*start = (struct start){function, argument, is_sysmon, is_batch};
		failure = __real_pthread_create(thread, attributes, run, start);
	}
	if (failure != 0) {
		free(start);
		muster_name_address_limit();
	}
	return failure;
}

// Go asks for a thread's stack again at each call that comes from outside the one that it knows, as a fiber's does, and
// for the main thread glibc reads /proc to answer. So the stack is said to be all of memory.
int __wrap_pthread_getattr_np(pthread_t thread, pthread_attr_t *attributes) {
	pthread_attr_init(attributes);
	return pthread_attr_setstack(attributes, (void *)4096, (size_t)1 << 62);
}

// Opens the engine, and makes each thread ready to enter it.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <limits.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "../internal/memcheck/checkers.h"
#include "front.h"

enum { MIB = 1 << 20 };

struct muster_engine muster_engine;
static struct muster_state unopened;
const struct muster_state *muster_state = &unopened;

static char folder[PATH_MAX]; // of this library
static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;
static const char *opened_by, *opened_before_fork; // the names of calls
static pthread_key_t thread_exit;

// muster_opened_before_fork returns the call that opened the engine, if that was in a process that forked this one.
const char *muster_opened_before_fork(void) { return opened_before_fork; }

static __attribute__((noreturn, format(printf, 1, 2))) void fail(const char *format, ...) {
	va_list arguments;
	va_start(arguments, format);
	fflush(stdout);
	vdprintf(STDERR_FILENO, format, arguments);
	va_end(arguments);
	_exit(MPI_ERR_OTHER);
}

static rlim_t soft_limit(int resource) {
	struct rlimit limit;
	return getrlimit(resource, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

static void fit_address_limit(const char *function) {
	const size_t needed = 320 * MIB;
	rlim_t limit = soft_limit(RLIMIT_AS);
	if (limit == RLIM_INFINITY) {
		return;
	}
	void *room = mmap(NULL, needed, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (room == MAP_FAILED) {
		fail("%s: MPI needs %zu MiB of address space beside the program's, and the limit (ulimit -v, RLIMIT_AS) is %llu MiB in all\n",
			function, needed / MIB, (unsigned long long)limit / MIB);
	}
	munmap(room, needed);
#ifdef M_ARENA_MAX
	// glibc would reserve an arena of 64 MiB for each of the engine's threads.
	if (limit / MIB < 8 * 1024 && getenv("MALLOC_ARENA_MAX") == NULL) {
		mallopt(M_ARENA_MAX, 1 + (int)(limit / MIB / 1024));
	}
#endif
}

static void *find(void *engine, const char *name) {
	void *symbol = engine != NULL ? dlsym(engine, name) : NULL;
	if (symbol == NULL) {
		fail("%s: cannot open " MUSTER_ENGINE ", which must lie beside the MPI library: %s\n", opened_by, dlerror());
	}
	return symbol;
}

// open_engine runs with all signals blocked, and the engine's threads inherit that mask.
static void open_engine(const char *function) {
	char path[sizeof folder + sizeof MUSTER_ENGINE];
	snprintf(path, sizeof path, "%s/" MUSTER_ENGINE, folder);
	opened_by = function;
	muster_report_other_mpi();
	fit_address_limit(function);
	struct rlimit descriptors;
	getrlimit(RLIMIT_NOFILE, &descriptors);

	void *engine = dlopen(path, RTLD_NOW | RTLD_LOCAL);
	if (*(const uint32_t *)find(engine, "muster_engine_table") != MUSTER_TABLE) {
		fail("%s: %s is from another version of Muster than the MPI library beside it\n", function, path);
	}
	muster_engine = (struct muster_engine){
		.enter = find(engine, "muster_engine_enter"),
		.enter_under_valgrind = find(engine, "muster_engine_enter_under_valgrind"),
		.find_overrun = find(engine, "muster_engine_find_overrun"),
		.refuse_null = find(engine, "muster_engine_refuse_null"),
		.settle = find(engine, "muster_engine_settle"),
		.front = find(engine, "muster_engine_front"),
		.attach = find(engine, "muster_engine_attach"),
		.threads = find(engine, "muster_engine_threads"),
	};
	muster_engine.front->find_caller = muster_find_caller;
	muster_engine.front->hold_thread = muster_hold_thread;
	muster_engine.front->release_thread = muster_release_thread;
	muster_engine.attach(0); // This returns once Go's packages have started.
	setrlimit(RLIMIT_NOFILE, &descriptors); // One of them raises it.
	__atomic_store_n(&muster_state, find(engine, "muster_engine_state"), __ATOMIC_RELEASE);
	muster_catch_signals();
}

// handler_room is the size of this thread's stack, within bounds, since the main thread's may have none.
static size_t handler_room(void) {
	size_t size = 8 * MIB, most = soft_limit(RLIMIT_AS) == RLIM_INFINITY ? 64 * MIB : 8 * MIB;
	pthread_attr_t attributes;
	if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
		pthread_attr_getstacksize(&attributes, &size);
		pthread_attr_destroy(&attributes);
	}
	return size < MIB ? MIB : size > most ? most : size;
}

// Go gives a thread without an alternate stack one of 32 KiB, where a handler with SA_ONSTACK had the thread's whole stack.
static void provide_signal_stack(size_t size) {
	stack_t present;
	if (sigaltstack(NULL, &present) != 0 || !(present.ss_flags & SS_DISABLE)) {
		return;
	}
	void *base = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
	if (base != MAP_FAILED) {
		mprotect(base, (size_t)getpagesize(), PROT_NONE);
		sigaltstack(&(stack_t){.ss_sp = base, .ss_size = size}, NULL);
		muster_thread.signal_stack = base;
		muster_thread.signal_stack_size = size;
	}
}

// Any other handler that interrupts the engine runs on the stack of the thread's goroutine, which attach makes as large as
// the thread's own. Until then no signal may come.
void muster_attach_thread(const char *function) {
	if (muster_thread.attached) {
		return;
	}
	sigset_t all, mask;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &mask);
	valgrind_mute();
	size_t room = handler_room();
	provide_signal_stack(room);
	pthread_mutex_lock(&opening);
	if (opened_by == NULL) {
		open_engine(function);
	}
	pthread_mutex_unlock(&opening);
	muster_engine.attach(W(room));
	valgrind_unmute();
	muster_thread.attached = true;
	pthread_setspecific(thread_exit, &muster_thread);
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
}

static void detach_thread(void *unused) {
	(void)unused;
	stack_t present;
	if (muster_thread.signal_stack != NULL && sigaltstack(NULL, &present) == 0 &&
		(present.ss_sp != muster_thread.signal_stack || sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0)) {
		munmap(muster_thread.signal_stack, muster_thread.signal_stack_size);
	}
	muster_thread = (struct muster_thread){0};
	muster_exit_after_last_thread();
}

static void before_fork(void) { pthread_mutex_lock(&opening); }

static void after_fork(void) { pthread_mutex_unlock(&opening); }

static void in_child(void) {
	opened_before_fork = opened_by;
	muster_thread.direct = false;
	muster_thread.front = NULL;
	pthread_setspecific(thread_exit, &muster_thread); // This is now the main thread.
	after_fork();
}

// The folder is found now, since the loader's path may be relative and the program may change its directory.
__attribute__((constructor)) static void prepare(void) {
	Dl_info self;
	if (dladdr(folder, &self) != 0 && realpath(self.dli_fname, folder) != NULL) {
		*strrchr(folder, '/') = '\0';
	}
	pthread_key_create(&thread_exit, detach_thread);
	pthread_setspecific(thread_exit, &muster_thread); // main may end with pthread_exit and never call MPI itself.
	pthread_atfork(before_fork, after_fork, in_child);
}

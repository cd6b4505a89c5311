//go:build cgo && linux

// Keeps the Go runtime from changing how the host program's signals and output behave.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>

#include "local.h"

// In a program that links this library only through another, the C library comes earlier and nothing comes next.
static void *find_sigaction(void) {
	void *next = dlsym(RTLD_NEXT, "sigaction");
	return next != NULL ? next : dlsym(dlopen(NULL, RTLD_LAZY), "sigaction");
}

// A handler that interrupts Go code must run on the alternate stack that Go gives the thread: a goroutine's stack
// has no room for it. So the library stands between the program and the C library, and adds that flag.
int sigaction(int number, const struct sigaction *action, struct sigaction *previous) {
	static __typeof__(sigaction) *next;
	if (next == NULL) {
		next = (__typeof__(sigaction) *)find_sigaction();
	}
	if (action == NULL) {
		return next(number, NULL, previous);
	}
	struct sigaction safe = *action;
	safe.sa_flags |= SA_ONSTACK;
	return next(number, &safe, previous);
}

// A program that finds the C library's sigaction first has set its handlers without the flag.
void muster_adopt_handlers(void) {
	for (int number = 1; number < NSIG; number++) {
		struct sigaction action;
		if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN &&
			!(action.sa_flags & SA_ONSTACK)) {
			sigaction(number, &action, NULL);
		}
	}
}

static sighandler_t install(int number, sighandler_t handler, int flags) {
	struct sigaction action = {.sa_handler = handler, .sa_flags = flags}, previous;
	return sigaction(number, &action, &previous) == 0 ? previous.sa_handler : SIG_ERR;
}

sighandler_t signal(int number, sighandler_t handler) { return install(number, handler, SA_RESTART); }

// This is what signal means under -std=c99 and the like.
sighandler_t __sysv_signal(int number, sighandler_t handler) { return install(number, handler, SA_RESETHAND | SA_NODEFER); }

static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE};
enum { FAULTS = sizeof faults / sizeof faults[0] };
static struct sigaction host_actions[FAULTS];
static sigset_t host_mask;

static void take_default_action(int number) {
	install(number, SIG_DFL, 0);
	raise(number);
}

// The priority puts this before the Go runtime's constructor.
__attribute__((constructor(101))) static void before_go(void) {
	for (int i = 0; i < FAULTS; i++) {
		sigaction(faults[i], NULL, &host_actions[i]);
	}
	// Go ignores the SIGPIPE of its own sockets and passes the program's on, but only to a handler.
	struct sigaction pipe_action;
	if (sigaction(SIGPIPE, NULL, &pipe_action) == 0 && pipe_action.sa_handler == SIG_DFL) {
		install(SIGPIPE, take_default_action, 0);
	}
	// Go's threads inherit this mask, which leaves the signals sent to the process to the program's threads.
	sigset_t all;
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &host_mask);
}

__attribute__((constructor)) static void after_go(void) {
	pthread_sigmask(SIG_SETMASK, &host_mask, NULL);
	// A fault is the program's, also when Go code meets a bad buffer. GOTRACEBACK asks for Go's report instead.
	for (int i = 0; i < FAULTS && getenv("GOTRACEBACK") == NULL; i++) {
		sigaction(faults[i], &host_actions[i], NULL);
	}
	// Under a launcher the output is a pipe, where whole blocks would be held back, and lost in an abort.
	int unbuffered = __fbufsize(stdout) == 1;
	if ((getenv("PMI_FD") != NULL || getenv("PMI_PORT") != NULL) && !unbuffered) {
		setvbuf(stdout, NULL, _IOLBF, 0);
	}
}

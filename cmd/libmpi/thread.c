//go:build cgo && linux

// The start of the library's own threads. The linker sends the library's calls of pthread_create here, the Go
// runtime's among them, and leaves the program's alone.

#include <errno.h>
#include <fenv.h>
#include <pthread.h>
#include <stdlib.h>

static __thread int is_library_thread;

int muster_on_program_thread(void) { return !is_library_thread; }

struct start {
	void *(*function)(void *);
	void *argument;
};

static void *run_library_thread(void *argument) {
	struct start start = *(struct start *)argument;
	free(argument);
	is_library_thread = 1;
	fesetenv(FE_DFL_ENV); // A thread inherits its creator's rounding mode and traps, and Go expects the defaults.
	return start.function(start.argument);
}

__typeof__(pthread_create) __real_pthread_create;

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*function)(void *), void *argument) {
	struct start *start = malloc(sizeof *start);
	if (start == NULL) {
		return EAGAIN;
	}
	*start = (struct start){function, argument};
	int failure = __real_pthread_create(thread, attributes, run_library_thread, start);
	if (failure != 0) {
		free(start);
	}
	return failure;
}

//go:build cgo && linux

// The ways into Go.

#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "local.h"

// An upcall is an error handler that Go leaves for C to call. With no frame of Go's beneath it, the handler may
// throw or use longjmp.
struct upcall {
	intptr_t function, handle, code;
};

static int finish(int result, const struct upcall *upcall) {
	if (upcall->function != 0) {
		// Handles of all kinds are passed alike.
		MPI_Comm object = (MPI_Comm)upcall->handle;
		int code = (int)upcall->code;
		((MPI_Comm_errhandler_function *)upcall->function)(&object, &code);
		// The handler may change the result, unless the call only served to call it.
		if (code != upcall->code && result != MPI_SUCCESS) {
			return code;
		}
	}
	return result;
}

int muster_call(int entry, intptr_t *frame) {
	struct upcall upcall = {0};
	return finish(muster_enter(entry, W(frame), W(&upcall)), &upcall);
}

int muster_call_refused(const char *function, const char *null_parameter) {
	struct upcall upcall = {0};
	return finish(muster_refuse_null(W(function), W(null_parameter), W(&upcall)), &upcall);
}

struct call {
	int entry, result;
	intptr_t *frame;
};

static void *run_call(void *argument) {
	struct call *call = argument;
	call->result = muster_call(call->entry, call->frame);
	return NULL;
}

static int in_signal_handler(void) {
	stack_t stack;
	return sigaltstack(NULL, &stack) == 0 && stack.ss_flags & SS_ONSTACK;
}

// All of Go stands still if its collector waits for the interrupted thread. A launcher also ends the job for an exit.
static void exit_unless_joined(pthread_t thread, unsigned char status) {
	struct timespec deadline;
	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_sec++;
	if (pthread_timedjoin_np(thread, NULL, &deadline) != 0) {
		dprintf(STDERR_FILENO, "MPI_Abort: a signal handler aborted the job\n");
		_exit(status != 0 ? status : 1);
	}
}

// A thread that a signal has interrupted in Go cannot enter Go again, so another makes the call, which is MPI_Abort.
int muster_call_aside(int entry, intptr_t *frame) {
	struct call call = {.entry = entry, .frame = frame};
	pthread_t thread;
	fflush(stdout); // Only this thread can, if the signal has come inside printf.
	if (pthread_create(&thread, NULL, run_call, &call) != 0) {
		return muster_call(entry, frame);
	}
	if (in_signal_handler()) {
		exit_unless_joined(thread, (unsigned char)frame[1]);
	} else {
		pthread_join(thread, NULL);
	}
	return call.result;
}

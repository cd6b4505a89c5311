// The ways into the engine.

#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "overrun.h"

__thread struct muster_thread muster_thread;

// ThreadSanitizer would see the front copy a message into another thread's buffer, but not the lock that orders it.
extern void __tsan_init(void) __attribute__((weak));

static int finish(int result, const struct muster_upcall *upcall) {
	if (upcall->function != 0) {
		// Handles of all kinds are passed alike.
		MPI_Comm object = (MPI_Comm)upcall->handle;
		// A Fortran handler may read an INTEGER of eight bytes.
		union { intptr_t wide; int narrow; } slot = {upcall->code};
		((MPI_Comm_errhandler_function *)muster_callee(upcall->function))(&object, &slot.narrow);
		int code = slot.narrow;
		// The handler may change the result, unless the call only served to call it.
		if (code != upcall->code && result != MPI_SUCCESS) {
			return code;
		}
	}
	return result;
}

// The anchor describes the caller of the function into which this is inlined.
static inline __attribute__((always_inline)) int enter(int (*way)(int, intptr_t, intptr_t), int entry, intptr_t *frame) {
	struct muster_upcall upcall = {0};
	const struct muster_anchor anchor = {__builtin_return_address(0), __builtin_dwarf_cfa(), *(void **)__builtin_frame_address(0)};
	const struct muster_anchor *outer = muster_thread.anchor;
	muster_thread.anchor = &anchor;
	int result = way(entry, W(frame), W(&upcall));
	muster_thread.anchor = outer;
	return finish(result, &upcall);
}

// refuse_in_child serves a child of a fork, which has none of the engine's threads. It leaves the job alone.
static int refuse_in_child(int entry, const char *function, const intptr_t *frame) {
	char label[24], message[MPI_MAX_ERROR_STRING];
	int length = snprintf(message, sizeof message,
		"called in the child of a fork that came after %s: only the parent can use MPI. Fork before that call, or use exec",
		muster_opened_before_fork());
	if (entry == MUSTER_ENTRY_ErrorString && frame[1] != 0 && frame[2] != 0) {
		strcpy((char *)frame[1], message);
		*(int *)frame[2] = length;
		return MPI_SUCCESS;
	}
	dprintf(STDERR_FILENO, "%s%s: %s\n", muster_rank_label(label), function, message);
	if (entry == MUSTER_ENTRY_Abort) {
		_exit((int)frame[1]);
	}
	// The parent's atexit function may call MPI_Finalize, which must not change the child's exit status.
	if (!muster_state->errors_return && entry != MUSTER_ENTRY_Finalize) {
		_exit(MPI_ERR_OTHER);
	}
	return MPI_ERR_OTHER;
}

static __attribute__((noinline)) int call_slowly(int entry, intptr_t *frame) {
	if (muster_opened_before_fork() != NULL) {
		return refuse_in_child(entry, muster_entry_names[entry], frame);
	}
	muster_attach_thread(muster_entry_names[entry]);
	if (checker_runs()) {
		report_overrun(entry, frame);
		return enter(enter_checked, entry, frame);
	}
	muster_thread.direct = true;
	muster_thread.front = __tsan_init == NULL ? muster_engine.front : NULL;
	return enter(muster_engine.enter, entry, frame);
}

int muster_call(int entry, intptr_t *frame) {
	if (__builtin_expect(!muster_thread.direct, false)) {
		return call_slowly(entry, frame);
	}
	return enter(muster_engine.enter, entry, frame);
}

// muster_settle ends a fast call that has left the engine something to do: for a link, or for a thread that wants the lock.
void muster_settle(struct fast_link *due) { enter(muster_engine.settle, 0, (intptr_t *)due); }

int muster_call_refused(const char *function, const char *null_parameter) {
	if (muster_opened_before_fork() != NULL) {
		return refuse_in_child(-1, function, NULL);
	}
	struct muster_upcall upcall = {0};
	muster_attach_thread(function);
	valgrind_mute();
	int result = muster_engine.refuse_null(W(function), W(null_parameter), W(&upcall));
	valgrind_unmute();
	return finish(result, &upcall);
}

static void *abort_job(void *frame) {
	muster_call(MUSTER_ENTRY_Abort, frame);
	return NULL;
}

// A signal handler may call this. If it has interrupted the engine, which cannot be entered twice, another thread makes
// the call. That one stands still if Go's collector waits for this one, but a launcher also ends the job for an exit.
int muster_abort(intptr_t *frame) {
	pthread_t thread;
	fflush(stdout); // Only this thread can, if the signal has come inside printf.
	if (muster_thread.anchor == NULL || muster_opened_before_fork() != NULL) {
		return muster_call(MUSTER_ENTRY_Abort, frame);
	}
	if (pthread_create(&thread, NULL, abort_job, frame) == 0) {
		for (struct timespec left = {.tv_sec = 1}; nanosleep(&left, &left) != 0;) {
		}
	}
	dprintf(STDERR_FILENO, "MPI_Abort: a signal handler aborted the job\n");
	_exit((unsigned char)frame[1] != 0 ? (int)frame[1] : 1);
}

// Holds a thread that is computing for a moment, so that the engine can read its stack for a report.
//
// The signal comes from a timer on the thread's own processor time, which ends only as the thread returns to user mode,
// so no system call is interrupted.

#define _GNU_SOURCE
#include <errno.h>
#include <sys/syscall.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#include "front.h"

enum { HOLDING = -1, HELD = -2 };

// The engine holds one thread at a time.
static struct {
	int state; // the id of the thread that is wanted, or one of the above, or zero
	struct muster_registers at, entered;
} hold;

static void nap(void) { syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 500000}, NULL); } // It is no cancellation point.

void muster_find_caller(struct muster_registers *caller) {
	const struct muster_anchor *anchor = muster_thread.anchor;
	*caller = anchor != NULL ? (struct muster_registers){W(anchor->pc), W(anchor->sp), W(anchor->fp), 0} : (struct muster_registers){0};
}

static struct muster_registers registers_of(const mcontext_t *m) {
#if defined(__x86_64__)
	return (struct muster_registers){m->gregs[REG_RIP], m->gregs[REG_RSP], m->gregs[REG_RBP], 0};
#elif defined(__aarch64__)
	return (struct muster_registers){m->pc, m->sp, m->regs[29], m->regs[30]};
#else
	(void)m;
	return (struct muster_registers){0};
#endif
}

// muster_answer_hold reports whether a signal was the timer's.
bool muster_answer_hold(const siginfo_t *info, void *context) {
	enum { MOST_NAPS = 400 };
	if (info->si_code != SI_TIMER || info->si_value.sival_ptr != &hold) {
		return false;
	}
	int saved = errno, self = (int)syscall(SYS_gettid);
	if (__atomic_compare_exchange_n(&hold.state, &self, HOLDING, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) {
		hold.at = registers_of(&((ucontext_t *)context)->uc_mcontext);
		muster_find_caller(&hold.entered);
		__atomic_store_n(&hold.state, HELD, __ATOMIC_SEQ_CST);
		for (int naps = 0; naps < MOST_NAPS && __atomic_load_n(&hold.state, __ATOMIC_SEQ_CST) == HELD; naps++) {
			nap();
		}
	}
	errno = saved;
	return true;
}

bool muster_hold_thread(int thread, uint64_t blocked, struct muster_registers found[2]) {
	enum { MOST_NAPS = 20 };
	struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = muster_own_signal(blocked), .sigev_value.sival_ptr = &hold};
	event._sigev_un._tid = thread;
	int timer, clock = (int)(~(unsigned)thread << 3 | 6); // what pthread_getcpuclockid would give
	bool timed = event.sigev_signo != 0 && syscall(SYS_timer_create, clock, &event, &timer) == 0;
	__atomic_store_n(&hold.state, thread, __ATOMIC_SEQ_CST);
	if (timed) {
		syscall(SYS_timer_settime, timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1000}, NULL);
	}
	for (int naps = 0; naps < MOST_NAPS && __atomic_load_n(&hold.state, __ATOMIC_SEQ_CST) == thread; naps++) {
		nap();
	}
	if (timed) {
		syscall(SYS_timer_delete, timer);
	}
	if (__atomic_compare_exchange_n(&hold.state, &thread, 0, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) {
		return false;
	}
	while (__atomic_load_n(&hold.state, __ATOMIC_SEQ_CST) != HELD) {
		nap();
	}
	found[0] = hold.at, found[1] = hold.entered;
	return true;
}

void muster_release_thread(void) { __atomic_store_n(&hold.state, 0, __ATOMIC_SEQ_CST); }

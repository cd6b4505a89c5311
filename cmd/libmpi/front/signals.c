// The three things that the front does with signals, each only where the program has left the default action.

#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>

#include "front.h"

static void take_default_action(int number) {
	sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
	raise(number);
}

// A handler of the program's may pass the signal on to the one that it has replaced, or put that one back without its flags.
static bool is_caught_by(int number, void (*handler)(int, siginfo_t *, void *)) {
	struct sigaction present;
	return sigaction(number, NULL, &present) == 0 && present.sa_sigaction == handler && present.sa_flags & SA_SIGINFO;
}

// A peer that hangs up is an error for the engine to report.
static void on_broken_pipe(int number, siginfo_t *info, void *context) {
	(void)info, (void)context;
	if (muster_thread.anchor == NULL) {
		take_default_action(number);
	}
}

static const struct crash {
	int number;
	const char *name;
} crashes[] = {
	{SIGSEGV, "segmentation fault (SIGSEGV)"},
	{SIGBUS, "bus error (SIGBUS)"},
	{SIGFPE, "arithmetic exception (SIGFPE)"},
	{SIGILL, "illegal instruction (SIGILL)"},
	{SIGABRT, "abort (SIGABRT)"},
};

static void on_crash(int number, siginfo_t *info, void *context) {
	if (is_caught_by(number, on_crash)) {
		const struct crash *crash = crashes;
		while (crash->number != number) {
			crash++;
		}
		char label[24], address[40] = "";
		if (info->si_code > 0 && (number == SIGSEGV || number == SIGBUS)) {
			snprintf(address, sizeof address, " at address %#zx", (size_t)info->si_addr);
		}
		muster_print_line("%s%s%s", muster_rank_label(label), crash->name, address);
		muster_print_backtrace(context);
	}
	take_default_action(number);
}

// A program may put a handler of its own round any call for SIGPIPE or a fault, and would then get the timer's signal.
// So this is one without a meaning. Programs count theirs up from SIGRTMIN, and the last two serve valgrind.
#define HOLD_SIGNAL (SIGRTMAX - 2)

static void on_hold(int number, siginfo_t *info, void *context) {
	if (is_caught_by(number, on_hold) && !muster_answer_hold(info, context)) {
		take_default_action(number);
	}
}

// muster_own_signal returns zero if the program has taken the signal, or it is in a thread's mask.
int muster_own_signal(uint64_t blocked) {
	return !(blocked >> (HOLD_SIGNAL - 1) & 1) && is_caught_by(HOLD_SIGNAL, on_hold) ? HOLD_SIGNAL : 0;
}

static void catch_if_default(int number, void (*handler)(int, siginfo_t *, void *)) {
	struct sigaction action;
	if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_DFL) {
		action = (struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
		sigfillset(&action.sa_mask);
		sigaction(number, &action, NULL);
	}
}

void muster_catch_signals(void) {
	muster_prepare_backtrace();
	for (size_t i = 0; i < sizeof crashes / sizeof crashes[0]; i++) {
		catch_if_default(crashes[i].number, on_crash);
	}
	catch_if_default(SIGPIPE, on_broken_pipe);
	catch_if_default(HOLD_SIGNAL, on_hold);
}

// The front is the library that a program links. It answers what it knows, and passes the other calls to the engine,
// a second library that holds the Go runtime, and that it opens at the first of them.
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>

#include "../engine/local.h"

#pragma GCC visibility push(hidden)

#define ENTER(entry, ...) return muster_call(entry, (intptr_t[]){__VA_ARGS__})

// The MPI_ name is weak, so that a profiling library can replace it and call the PMPI_ name.
#define PROFILED(name) extern __typeof__(P##name) name __attribute__((weak, alias("P" #name)))

// The engine's entries, which enter.go defines.
extern struct muster_engine {
	int (*enter)(int entry, intptr_t frame, intptr_t upcall);
	int (*enter_under_valgrind)(int entry, intptr_t frame, intptr_t upcall);
	int (*find_overrun)(int entry, intptr_t frame, intptr_t range);
	int (*refuse_null)(intptr_t function, intptr_t parameter, intptr_t upcall);
	int (*settle)(int unused, intptr_t link, intptr_t upcall);
	void (*attach)(intptr_t stack_size);
	struct muster_front *front;
	const int *threads; // how many of the process's threads are the engine's; null until it is open
} muster_engine;

// This is all zeros until the engine is open.
extern const struct muster_state *muster_state;

// An anchor is where a thread left C for the engine, through which C's unwinder cannot find its way.
struct muster_anchor {
	void *pc, *sp, *fp;
};

extern __thread struct muster_thread {
	bool direct; // Calls go straight to the engine.
	bool attached;
	struct muster_front *front; // null unless the thread may make fast calls
	const struct muster_anchor *anchor; // null outside the engine
	void *signal_stack;
	size_t signal_stack_size;
} muster_thread __attribute__((tls_model("initial-exec")));

// backtrace.c
void muster_prepare_backtrace(void);
void muster_print_backtrace(void *context);
void muster_print_line(const char *format, ...) __attribute__((format(printf, 1, 2)));

// call.c
int muster_call(int entry, intptr_t *frame);
int muster_call_refused(const char *function, const char *null_parameter);
int muster_abort(intptr_t *frame);
void muster_settle(struct fast_link *due);

// contend.c
bool muster_contend(struct fast_rank *rank);

// engine.c
void muster_attach_thread(const char *function);
const char *muster_opened_before_fork(void);

// gen_entries.c
extern const char *const muster_entry_names[];

// hold.c
void muster_find_caller(struct muster_registers *caller);
bool muster_hold_thread(int thread, uint64_t blocked, struct muster_registers found[2]);
void muster_release_thread(void);
bool muster_answer_hold(const siginfo_t *info, void *context);

// others.c
void muster_report_other_mpi(void);

// process.c
void muster_exit_after_last_thread(void);
const char *muster_rank_label(char room[static 24]);

// signals.c
void muster_catch_signals(void);
int muster_own_signal(uint64_t blocked);

#pragma GCC visibility pop

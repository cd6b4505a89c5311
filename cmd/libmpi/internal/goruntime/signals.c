//go:build cgo && linux

// Go would set handlers, add SA_ONSTACK to the program's, and unblock SIGCHLD, SIGPROF and SIGRTMIN on its own threads,
// whose stacks have no room for a handler. It has no setting for any of that, but reads it all from one table,
// runtime.sigtable. So the table is edited before the runtime starts. Its symbol is local: it is found by its contents.

#define _GNU_SOURCE
#include <link.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../memcheck/checkers.h"
#include "goruntime.h"

struct row {
	int32_t flags;
	const char *name;
	size_t name_length;
};

enum { NOTIFY = 1, PANIC = 8, LEAVE_ALONE = 16, UNBLOCK = 128, IGNORE = 256, ROWS = 65 };

extern const ElfW(Ehdr) __ehdr_start __attribute__((weak, visibility("hidden"))); // The linker defines it.

static struct row *find_table(void) {
	static const char name[] = "SIGCHLD: child status has changed";
	char *base = (char *)&__ehdr_start;
	const ElfW(Phdr) *segments = (const void *)(base + __ehdr_start.e_phoff);
	for (const ElfW(Phdr) *s = segments; s < segments + __ehdr_start.e_phnum; s++) {
		if (s->p_type != PT_LOAD || !(s->p_flags & PF_W)) {
			continue;
		}
		char *start = base + s->p_vaddr, *end = start + s->p_filesz;
		for (char *at = start + (-s->p_vaddr & 7); at + sizeof(struct row) <= end; at += 8) {
			struct row *row = (struct row *)at;
			if (row->flags == (NOTIFY | UNBLOCK | IGNORE) && row->name_length == sizeof name - 1 && row->name > base &&
				row->name < end && memcmp(row->name, name, sizeof name - 1) == 0) {
				return row - SIGCHLD;
			}
		}
	}
	return NULL;
}

static bool is_fault(int number) {
	return number == SIGSEGV || number == SIGBUS || number == SIGFPE || number == SIGILL || number == SIGTRAP;
}

void muster_adapt_signals(void) {
	struct row *table = find_table();
	if (table == NULL) {
		dprintf(STDERR_FILENO, "Muster's C library was built with a version of Go that it does not know: use the one in its go.mod\n");
		_exit(1);
	}
	bool go_reports_faults = getenv("GOTRACEBACK") != NULL;
	for (int number = 1; number < ROWS; number++) {
		bool of_libc = number >= __SIGRTMIN && number < SIGRTMIN; // for setuid and pthread_cancel
		if (!of_libc && !(go_reports_faults && table[number].flags & PANIC)) {
			table[number].flags = LEAVE_ALONE | (is_fault(number) ? UNBLOCK : 0);
		}
	}
	if (valgrind_ask(VALGRIND_RUNS, 0, 0, 0) != 0) {
		table[MUSTER_UNMUTE_SIGNAL].flags |= UNBLOCK;
	}
}

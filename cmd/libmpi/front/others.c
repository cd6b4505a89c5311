// Tells a process that it has loaded another MPI's library too. Which of the two a call reaches then depends on the
// order of loading.

#define _GNU_SOURCE
#include <fnmatch.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "front.h"
#include "note.h"

MUSTER_NOTE;

static bool is_ours(const struct dl_phdr_info *library) {
	for (const ElfW(Phdr) *segment = library->dlpi_phdr; segment < library->dlpi_phdr + library->dlpi_phnum; segment++) {
		if (segment->p_type == PT_NOTE && memmem((void *)(library->dlpi_addr + segment->p_vaddr), segment->p_memsz, &note, sizeof note)) {
			return true;
		}
	}
	return false;
}

static bool is_mpi(const char *file) {
	static const char *const patterns[] = {"libmpi.so*", "libmpi-*.so*", "libmpich.so*", "libmpi_abi.so*"};
	for (size_t i = 0; i < sizeof patterns / sizeof patterns[0]; i++) {
		if (fnmatch(patterns[i], file, 0) == 0) {
			return true;
		}
	}
	return false;
}

static int report_if_other(struct dl_phdr_info *library, size_t size, void *unused) {
	(void)size, (void)unused;
	if (!is_mpi(basename(library->dlpi_name)) || is_ours(library)) {
		return false;
	}
	char label[24];
	dprintf(STDERR_FILENO, "%sthis process has loaded two MPIs, Muster and %s, and a call may reach either: "
		"use mpirun --drop-in, or build all its parts with one\n", muster_rank_label(label), library->dlpi_name);
	return true;
}

// The other library may come before this one, take all the calls, or be opened later.
__attribute__((constructor, destructor)) void muster_report_other_mpi(void) {
	static bool reported;
	reported = reported || (muster_opened_before_fork() == NULL && dl_iterate_phdr(report_if_other, NULL));
}

// An ELF note, by which front/others.c tells Muster's libraries from those of another MPI with the same names.
#pragma once

#include <stdint.h>

#define MUSTER_NOTE_OWNER "Muster"
#define MUSTER_NOTE \
	__attribute__((section(".note.muster"), aligned(4), used)) static const struct { \
		uint32_t owner_size, content_size, type; \
		char owner[8]; \
	} note = {sizeof MUSTER_NOTE_OWNER, 0, 0, MUSTER_NOTE_OWNER}

// Errors, memory that lasts for one call, and arrays whose elements have another size in C.

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "binding.h"

void muster_refuse(struct call *call, int class, const char *format, ...) {
	if (call->code != MPI_SUCCESS) {
		return;
	}
	char cause[MPI_MAX_ERROR_STRING];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(cause, sizeof cause, format, arguments);
	va_end(arguments);
	PMPIX_Fortran_raise(call->name, call->kind, call->owner, class, cause);
	call->code = class;
}

void *muster_allocate(struct call *call, size_t size) {
	void *memory = malloc(size);
	if (memory == NULL) {
		muster_refuse(call, MPI_ERR_NO_MEM, "there is no memory for a copy of %zu bytes", size);
	}
	return memory;
}

struct scratch {
	struct scratch *next;
	max_align_t memory[];
};

void *muster_scratch(struct call *call, size_t size) {
	struct scratch *scratch = muster_allocate(call, sizeof *scratch + size);
	if (scratch == NULL) {
		return NULL;
	}
	scratch->next = call->scratch;
	call->scratch = scratch;
	return scratch->memory;
}

void muster_free_scratch(struct scratch *scratch) {
	while (scratch != NULL) {
		struct scratch *next = scratch->next;
		free(scratch);
		scratch = next;
	}
}

// A null name says that the array may hold anything.
int *muster_ints(struct call *call, const fint *array, MPI_Count n, const char *name) {
	int *ints = call->code == MPI_SUCCESS ? muster_scratch(call, n > 0 ? n * sizeof *ints : 0) : NULL;
	for (MPI_Count i = 0; ints != NULL && i < n; i++) {
		ints[i] = name != NULL ? narrow(call, array[i], name) : (int)array[i];
	}
	return ints;
}

void muster_put_detached(void **address) {
	if (*address == MPI_BUFFER_AUTOMATIC) {
		*address = FORTRAN_BUFFER_AUTOMATIC;
	}
}

// A status is the same integers in all three interfaces.
int muster_copy_status(const fint *from, fint *to) {
	memmove(to, from, MPI_F_STATUS_SIZE * sizeof(fint));
	return MPI_SUCCESS;
}

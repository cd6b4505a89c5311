// What the library's C and Go halves share.
#pragma once

#include "include/mpi.h"

// Arguments cross as integers: handles and MPI_IN_PLACE are tiny pointers, which Go's stacks must never hold.
#define W(argument) (intptr_t)(argument)
#define ENTER(entry, ...) return muster_call(entry, (intptr_t[]){__VA_ARGS__})
#define ENTER_ASIDE(entry, ...) return muster_call_aside(entry, (intptr_t[]){__VA_ARGS__})

// The MPI_ name is weak, so that a profiling library can replace it and call the PMPI_ name.
#define PROFILED(name) extern __typeof__(P##name) name __attribute__((weak, alias("P" #name)))

int muster_call(int entry, intptr_t *frame);
int muster_call_aside(int entry, intptr_t *frame);
int muster_call_refused(const char *function, const char *null_parameter);
void muster_adopt_handlers(void);

// These two are Go's.
int muster_enter(int entry, intptr_t frame, intptr_t upcall);
int muster_refuse_null(intptr_t function, intptr_t parameter, intptr_t upcall);

// How far MPI_Init and MPI_Finalize have come. Go writes it.
enum { MUSTER_UNSTARTED, MUSTER_INITIALIZED, MUSTER_FINALIZED };
extern int32_t muster_phase;

// Programs ask for the size or extent of a predefined type in their inner loops, so C keeps them. Go writes them.
struct muster_layout {
	int32_t size, extent;
};
enum { MUSTER_PREDEFINED = 1024 };
extern struct muster_layout muster_layouts[MUSTER_PREDEFINED];

static inline int muster_knows(MPI_Datatype type) {
	return __atomic_load_n(&muster_phase, __ATOMIC_ACQUIRE) == MUSTER_INITIALIZED &&
		(uintptr_t)type < MUSTER_PREDEFINED && muster_layouts[W(type)].size != 0;
}

#define QUICK_TypeSize(type, bytes) \
	if (bytes && muster_knows(type)) return *bytes = muster_layouts[W(type)].size, MPI_SUCCESS
#define QUICK_TypeGetExtent(type, lb, length) \
	if (lb && length && muster_knows(type)) return *lb = 0, *length = muster_layouts[W(type)].extent, MPI_SUCCESS

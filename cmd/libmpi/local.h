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

// These two are Go's.
int muster_enter(int entry, intptr_t frame, intptr_t upcall);
int muster_refuse_null(intptr_t function, intptr_t parameter, intptr_t upcall);

// How far MPI_Init and MPI_Finalize have come. Go writes it.
enum { MUSTER_UNSTARTED, MUSTER_INITIALIZED, MUSTER_FINALIZED };
extern int32_t muster_phase;

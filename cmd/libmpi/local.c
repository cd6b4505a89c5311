//go:build cgo && linux

// The functions that C answers without entering Go. They also work in the child of a fork.

#include <time.h>

#include "local.h"

int32_t muster_phase;
struct muster_layout muster_layouts[MUSTER_PREDEFINED];

#define STORE(function, pointer, value) \
	(pointer ? (*pointer = (value), MPI_SUCCESS) : muster_call_refused(function, #pointer))

static int32_t phase(void) { return __atomic_load_n(&muster_phase, __ATOMIC_ACQUIRE); }

int PMPI_Initialized(int *flag) { return STORE("MPI_Initialized", flag, phase() != MUSTER_UNSTARTED); }
PROFILED(MPI_Initialized);

int PMPI_Finalized(int *flag) { return STORE("MPI_Finalized", flag, phase() == MUSTER_FINALIZED); }
PROFILED(MPI_Finalized);

int PMPI_Get_address(const void *location, MPI_Aint *address) { return STORE("MPI_Get_address", address, W(location)); }
PROFILED(MPI_Get_address);

int PMPI_Address(void *location, MPI_Aint *address) { return STORE("MPI_Address", address, W(location)); }
PROFILED(MPI_Address);

MPI_Aint PMPI_Aint_add(MPI_Aint base, MPI_Aint disp) { return (MPI_Aint)((uintptr_t)base + (uintptr_t)disp); }
PROFILED(MPI_Aint_add);

MPI_Aint PMPI_Aint_diff(MPI_Aint addr1, MPI_Aint addr2) { return (MPI_Aint)((uintptr_t)addr1 - (uintptr_t)addr2); }
PROFILED(MPI_Aint_diff);

static double seconds(int (*ask)(clockid_t, struct timespec *)) {
	struct timespec t;
	ask(CLOCK_MONOTONIC, &t);
	return (double)t.tv_sec + 1e-9 * (double)t.tv_nsec;
}

double PMPI_Wtime(void) { return seconds(clock_gettime); }
PROFILED(MPI_Wtime);

double PMPI_Wtick(void) { return seconds(clock_getres); }
PROFILED(MPI_Wtick);

// Only a profiling library gives the levels a meaning.
int PMPI_Pcontrol(const int level, ...) {
	(void)level;
	return MPI_SUCCESS;
}
PROFILED(MPI_Pcontrol);

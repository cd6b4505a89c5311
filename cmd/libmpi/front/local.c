// The functions that need no engine, unless an argument is null. They also work in the child of a fork.

#include <string.h>
#include <sys/utsname.h>
#include <time.h>

#include "quick.h"

#define STORE(function, pointer, value) \
	(pointer ? (*pointer = (value), MPI_SUCCESS) : muster_call_refused(function, #pointer))

static int32_t phase(void) { return __atomic_load_n(&state()->phase, __ATOMIC_ACQUIRE); }

int PMPI_Initialized(int *flag) { return STORE("MPI_Initialized", flag, phase() != MUSTER_UNSTARTED); }
PROFILED(MPI_Initialized);

int PMPI_Finalized(int *flag) { return STORE("MPI_Finalized", flag, phase() == MUSTER_FINALIZED); }
PROFILED(MPI_Finalized);

int PMPI_Get_version(int *version, int *subversion) {
	int result = STORE("MPI_Get_version", version, MPI_VERSION);
	return version ? STORE("MPI_Get_version", subversion, MPI_SUBVERSION) : result;
}
PROFILED(MPI_Get_version);

int PMPI_Abi_get_version(int *abi_major, int *abi_minor) {
	int result = STORE("MPI_Abi_get_version", abi_major, MPI_ABI_VERSION);
	return abi_major ? STORE("MPI_Abi_get_version", abi_minor, MPI_ABI_SUBVERSION) : result;
}
PROFILED(MPI_Abi_get_version);

#define STORE_TEXT(function, to, text) \
	(to ? STORE(function, resultlen, (int)strlen(strcpy(to, text))) : muster_call_refused(function, #to))

int PMPI_Get_library_version(char version[], int *resultlen) {
	return STORE_TEXT("MPI_Get_library_version", version, MUSTER_LIBRARY_VERSION);
}
PROFILED(MPI_Get_library_version);

int PMPI_Get_processor_name(char name[], int *resultlen) {
	struct utsname host;
	uname(&host);
	return STORE_TEXT("MPI_Get_processor_name", name, host.nodename);
}
PROFILED(MPI_Get_processor_name);

// A status is the same eight integers in C and in both forms of Fortran.
#define STATUS_CONVERSION(name, From, from, To, to) \
	int P##name(const From *from, To *to) { \
		if (from == NULL || to == NULL) { \
			return muster_call_refused(#name, from == NULL ? #from : #to); \
		} \
		memmove(to, from, sizeof(MPI_Status)); \
		return MPI_SUCCESS; \
	} \
	PROFILED(name)

STATUS_CONVERSION(MPI_Status_c2f, MPI_Status, c_status, MPI_Fint, f_status);
STATUS_CONVERSION(MPI_Status_c2f08, MPI_Status, c_status, MPI_F08_status, f08_status);
STATUS_CONVERSION(MPI_Status_f082c, MPI_F08_status, f08_status, MPI_Status, c_status);
STATUS_CONVERSION(MPI_Status_f082f, MPI_F08_status, f08_status, MPI_Fint, f_status);
STATUS_CONVERSION(MPI_Status_f2c, MPI_Fint, f_status, MPI_Status, c_status);
STATUS_CONVERSION(MPI_Status_f2f08, MPI_Fint, f_status, MPI_F08_status, f08_status);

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

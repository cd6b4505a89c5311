// What Open MPI's libraries export beside the standard's functions and the rows of their table.

#include "translate.h"

ENTRY(int, MPIX_Query_cuda_support, void) { return false; }
ALSO_NAMED(MPIX_Query_cuda_support, MPIX_Query_rocm_support);

// Open MPI 4's own C++ library refers to these, and uses them only with functions that are missing.
EXPORT int ompi_errcode_intern_lastused;
EXPORT char ompi_errcodes_intern[120], ompi_registered_datareps[64];

// Open MPI 4's mpi.h has inline C++ classes, which make any C++ program import these four. They serve where that library
// is not installed.

struct cxx_object {
	void *virtual_functions, *handle;
};

EXPORT void construct_comm(struct cxx_object *comm) __asm__("_ZN3MPI4CommC2Ev");
void construct_comm(struct cxx_object *comm) { comm->handle = (void *)PEER_MPI_COMM_NULL; }

int peer_MPI_Type_free(void **datatype) __asm__("PMPI_Type_free");
EXPORT void free_datatype(struct cxx_object *datatype) __asm__("_ZN3MPI8Datatype4FreeEv");
void free_datatype(struct cxx_object *datatype) { peer_MPI_Type_free(&datatype->handle); }

int peer_MPI_Win_free(void **win) __asm__("PMPI_Win_free");
EXPORT void free_win(struct cxx_object *win) __asm__("_ZN3MPI3Win4FreeEv");
void free_win(struct cxx_object *win) { peer_MPI_Win_free(&win->handle); }

MISSING(ompi_mpi_cxx_op_intercept);

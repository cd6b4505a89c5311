// All that the Fortran library takes from the ABI of the C library beneath it. Constants have the same values in both
// languages, and a status is the same integers. binding.h includes this.
#pragma once

#include "../../include/mpi.h"

// A kind is the name of a handle's type without MPI_, such as Comm.
#define TO_FORTRAN(kind, handle) ((fint)(intptr_t)(handle))
#define FROM_FORTRAN(kind, handle) ((MPI_##kind)(intptr_t)(handle))

// CALLBACK gives C the function of an operation or an error handler, which must be called with Fortran's handles.
#define CALLBACK(function) (function)

// OWNER gives the arguments kind and object of the MPIX_Fortran functions, for a null handle and a handle of Fortran's.
#define OWNER(kind, null, handle) (int)(intptr_t)(null), (int)(handle)

// sentinels.c defines these. mpi.h declares those for statuses.
EXPORT extern fint muster_bottom_, muster_in_place_, muster_buffer_automatic_;
EXPORT extern fint muster_errcodes_ignore_, muster_unweighted_, muster_weights_empty_;
EXPORT extern char muster_argv_null_, muster_argvs_null_;

#define IS_BOTTOM(address) ((address) == &muster_bottom_)
#define IS_IN_PLACE(address) ((address) == &muster_in_place_)
#define IS_BUFFER_AUTOMATIC(address) ((address) == &muster_buffer_automatic_)
#define IS_ERRCODES_IGNORE(address) ((address) == &muster_errcodes_ignore_)
#define IS_UNWEIGHTED(address) ((address) == &muster_unweighted_)
#define IS_WEIGHTS_EMPTY(address) ((address) == &muster_weights_empty_)
#define IS_ARGV_NULL(address) ((address) == &muster_argv_null_)
#define IS_ARGVS_NULL(address) ((address) == &muster_argvs_null_)
#define FORTRAN_BUFFER_AUTOMATIC (&muster_buffer_automatic_)

// Programs pass either sentinel for either purpose.
INLINE bool is_status_ignore(const char *address) {
	return address == muster_status_ignore_ || address == muster_f08_status_ignore || address == muster_statuses_ignore_ ||
		address == muster_f08_statuses_ignore;
}

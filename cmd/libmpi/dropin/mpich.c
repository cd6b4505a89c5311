// What MPICH's library exports beside the standard's functions and the rows of its table.

#include "translate.h"

// Programs read these, so they can have the standard's values.
#undef MPI_UNWEIGHTED
#undef MPI_WEIGHTS_EMPTY
#undef MPI_T_PVAR_ALL_HANDLES
EXPORT int *const MPI_UNWEIGHTED = (int *)PEER_MPI_UNWEIGHTED, *const MPI_WEIGHTS_EMPTY = (int *)PEER_MPI_WEIGHTS_EMPTY;
EXPORT const MPI_T_pvar_handle MPI_T_PVAR_ALL_HANDLES = (MPI_T_pvar_handle)PEER_MPI_T_PVAR_ALL_HANDLES;

ENTRY(int, MPIX_Query_cuda_support, void) { return false; }
ALSO_NAMED(MPIX_Query_cuda_support, MPIX_Query_hip_support);
ALSO_NAMED(MPIX_Query_cuda_support, MPIX_Query_ze_support);

ENTRY(int, MPIX_GPU_query_support, int gpu_type, int *is_supported) {
	(void)gpu_type;
	*is_supported = false;
	return MPI_SUCCESS;
}

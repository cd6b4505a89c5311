// A profiling library: it counts the calls of a few functions, some of which the library might be tempted to use.
#include <mpi.h>
#include <stdio.h>

static int reductions, others;

int MPI_Allreduce(const void *send, void *recv, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
	reductions++;
	return PMPI_Allreduce(send, recv, count, type, op, comm);
}

int MPI_Barrier(MPI_Comm comm) {
	others++;
	return PMPI_Barrier(comm);
}

int MPI_Wait(MPI_Request *request, MPI_Status *status) {
	others++;
	return PMPI_Wait(request, status);
}

int MPI_Finalize(void) {
	int result = PMPI_Finalize();
	printf("profile: %d reductions, %d others\n", reductions, others);
	return result;
}

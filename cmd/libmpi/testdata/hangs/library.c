#include <mpi.h>

int barriers;

void barrier_in_library(void) {
	MPI_Barrier(MPI_COMM_WORLD);
	barriers++;
}

// The C turn of pingpong.F90.
#include <mpi.h>

void from_c_(const int *own_rank, const int *trips) {
	const int rank = *own_rank;
	static double x;
	for (int i = *trips; i > 0; i--) {
		if (rank == 0) {
			MPI_Send(&x, 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
		}
		MPI_Recv(&x, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		if (rank == 1) {
			MPI_Send(&x, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
		}
	}
}

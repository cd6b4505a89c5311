/* Passes a large message round the ranks, sums their numbers, and says where it ran. With "abort" or "kill", the
 * last rank ends in that way while the others wait for it. With "hang", every rank waits for the next. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

enum { COUNT = 1 << 18 };

int main(int argc, char **argv) {
	static int sent[COUNT], received[COUNT];
	char host[MPI_MAX_PROCESSOR_NAME];
	int rank, size, sum, length;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	if (argc > 1) {
		MPI_Barrier(MPI_COMM_WORLD);
		if (strcmp(argv[1], "hang") == 0)
			MPI_Recv(&sum, 1, MPI_INT, (rank + 1) % size, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		if (rank == size - 1 && strcmp(argv[1], "abort") == 0)
			MPI_Abort(MPI_COMM_WORLD, 42);
		if (rank == size - 1)
			raise(SIGKILL);
	}
	int left = (rank + size - 1) % size;
	for (int i = 0; i < COUNT; i++)
		sent[i] = rank + i;
	MPI_Sendrecv(sent, COUNT, MPI_INT, (rank + 1) % size, 0, received, COUNT, MPI_INT, left, 0, MPI_COMM_WORLD,
		     MPI_STATUS_IGNORE);
	for (int i = 0; i < COUNT; i++)
		if (received[i] != left + i)
			MPI_Abort(MPI_COMM_WORLD, 3);
	MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	MPI_Get_processor_name(host, &length);
	printf("rank %d of %d on %s: sum %d\n", rank, size, host, sum);
	return MPI_Finalize();
}

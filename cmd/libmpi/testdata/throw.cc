#include <mpi.h>

#include <cstdio>

static void raise_error(MPI_Comm *, int *code, ...) { throw *code; }

int main() {
	MPI_Errhandler handler;
	MPI_Init(nullptr, nullptr);
	MPI_Comm_create_errhandler(raise_error, &handler);
	MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
	try {
		MPI_Send(nullptr, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
	} catch (int code) {
		std::printf("caught %d\n", code);
	}
	return MPI_Finalize();
}

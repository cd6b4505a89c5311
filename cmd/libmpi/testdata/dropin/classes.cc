// With CLASSES this uses the MPI:: classes. Without, it only imports what Open MPI 4's header makes it.
#include <mpi.h>

#include <cstdio>

int main() {
	int size;
	MPI_Init(nullptr, nullptr);
#ifdef CLASSES
	size = MPI::COMM_WORLD.Dup().Get_size();
#else
	MPI_Comm_size(MPI_COMM_WORLD, &size);
#endif
	std::printf("%d ranks\n", size);
	return MPI_Finalize();
}

// The C half of mixed.f90.
#include <assert.h>
#include <mpi.h>

int duplicate_in_c(MPI_Fint fortran_comm, int key, MPI_Fint *request, MPI_F08_status *ignore) {
	static const double half = 0.5;
	MPI_Comm comm;
	MPI_Request sending;
	MPI_Aint *value;
	int found, rank;
	assert(ignore == MPI_F08_STATUS_IGNORE);
	MPI_Comm_dup(MPI_Comm_f2c(fortran_comm), &comm);
	MPI_Comm_get_attr(comm, key, &value, &found);
	assert(found);
	MPI_Comm_set_attr(comm, key, (void *)(*value + 1));
	MPI_Comm_rank(comm, &rank);
	MPI_Isend(&half, 1, MPI_DOUBLE, rank, 3, comm, &sending);
	*request = MPI_Request_c2f(sending);
	return MPI_Comm_toint(comm);
}

extern int allgathers_in_c;

int MPI_Allgather(const void *out, int out_count, MPI_Datatype out_type, void *in, int in_count, MPI_Datatype in_type, MPI_Comm comm) {
	allgathers_in_c += out == MPI_IN_PLACE;
	return PMPI_Allgather(out, out_count, out_type, in, in_count, in_type, comm);
}

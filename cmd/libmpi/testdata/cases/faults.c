#include "case.h"

#include <mpi-ext.h>
#include <signal.h>

static int size_of(MPI_Group group) {
	int n;
	MPI_Group_size(group, &n);
	MPI_Group_free(&group);
	return n;
}

CASE(revocation_is_reported_on_completion, 2) {
	MPI_Comm comm, shrunk;
	MPI_Request request;
	int flag;
	return_errors();
	MPI_Comm_dup(WORLD, &comm);
	if (rank == 0) {
		EQUAL(MPIX_Comm_revoke(comm), MPI_SUCCESS);
	}
	EQUAL(MPI_Barrier(comm), MPIX_ERR_REVOKED);
	EQUAL(MPI_Isend(&flag, 1, MPI_INT, 0, 0, comm, &request), MPI_SUCCESS);
	EQUAL(MPI_Wait(&request, IGNORE), MPIX_ERR_REVOKED);
	CHECK(request == MPI_REQUEST_NULL);
	MPIX_Comm_is_revoked(comm, &flag);
	CHECK(flag);
	EQUAL(MPIX_Comm_ishrink(comm, &shrunk, &request), MPI_SUCCESS);
	EQUAL(MPI_Wait(&request, IGNORE), MPI_SUCCESS);
	flag = rank == 0 ? -2 : -3;
	EQUAL(MPIX_Comm_iagree(shrunk, &flag, &request), MPI_SUCCESS);
	EQUAL(MPI_Wait(&request, IGNORE), MPI_SUCCESS);
	EQUAL(flag, -4);
	EQUAL(MPI_Comm_free(&comm), MPI_SUCCESS);
}

// Only the duplicate returns errors, so an error that is raised anywhere else ends the job.
SCENARIO(survivors) {
	MPI_Comm comm, shrunk;
	MPI_Group group;
	MPI_Request requests[2];
	MPI_Status statuses[2];
	int value = 0, flag = 1, n;
	start();
	MPI_Comm_dup(WORLD, &comm);
	MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
	MPIX_Comm_agree(comm, &flag);
	if (rank == 1) {
		raise(SIGKILL);
	}
	MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, &requests[0]);
	MPI_Irecv(&n, 1, MPI_INT, 1, 1, comm, &requests[1]);
	EQUAL(MPI_Waitall(2, requests, statuses), MPI_ERR_IN_STATUS);
	EQUAL(statuses[0].MPI_ERROR, MPIX_ERR_PROC_FAILED_PENDING);
	EQUAL(statuses[1].MPI_ERROR, MPIX_ERR_PROC_FAILED);
	EQUAL(MPI_Wait(&requests[0], IGNORE), MPIX_ERR_PROC_FAILED_PENDING);
	EQUAL(MPI_Testall(2, requests, &flag, statuses), MPIX_ERR_PROC_FAILED_PENDING);
	EQUAL(MPI_Waitany(2, requests, &n, IGNORE), MPIX_ERR_PROC_FAILED_PENDING);
	CHECK(!flag && n == 0 && requests[0] != MPI_REQUEST_NULL && requests[1] == MPI_REQUEST_NULL);

	MPIX_Comm_get_failed(comm, &group);
	EQUAL(size_of(group), 1);
	MPIX_Comm_failure_get_acked(comm, &group);
	EQUAL(size_of(group), 0);
	EQUAL(MPIX_Comm_agree(comm, &flag), MPIX_ERR_PROC_FAILED);
	MPIX_Comm_failure_ack(comm);
	MPIX_Comm_ack_failed(comm, 0, &n);
	EQUAL(n, 1);
	EQUAL(MPI_Send(&rank, 1, MPI_INT, 2 - rank, 0, comm), MPI_SUCCESS);
	EQUAL(MPI_Wait(&requests[0], IGNORE), MPI_SUCCESS);
	EQUAL(value, 2 - rank);

	EQUAL(MPIX_Comm_shrink(comm, &shrunk), MPI_SUCCESS);
	EQUAL(MPI_Allreduce(&rank, &value, 1, MPI_INT, MPI_SUM, shrunk), MPI_SUCCESS);
	EQUAL(MPI_Finalize(), MPI_SUCCESS);
	printf("rank %d has the sum %d\n", rank, value);
}

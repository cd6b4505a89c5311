#include "case.h"

PROGRAM(session_refuses_an_unknown_thread_level, 1) {
	MPI_Session session;
	MPI_Info info;
	MPI_Info_create(&info);
	MPI_Info_set(info, "thread_level", "MPI_THREAD_MANY");
	EQUAL(MPI_Session_init(info, MPI_ERRORS_RETURN, &session), MPI_ERR_INFO_VALUE);
	MPI_Info_set(info, "thread_level", "mpi_thread_funneled");
	EQUAL(MPI_Session_init(info, MPI_ERRORS_RETURN, &session), MPI_SUCCESS);
	MPI_Info_free(&info);
	MPI_Session_finalize(&session);
}

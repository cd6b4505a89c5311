#include "case.h"

#include <pthread.h>

static int value;

static void receive(void) { MPI_Recv(&value, 1, MPI_INT, 1 - rank, 7, WORLD, IGNORE); }

SCENARIO(deadlock_on_a_tag) {
	start();
	printf("rank %d has begun\n", rank);
	if (rank == 0) {
		MPI_Request request;
		MPI_Irecv(&value, 1, MPI_INT, 1, 7, WORLD, &request);
		MPI_Waitall(1, &request, MPI_STATUSES_IGNORE);
	} else {
		MPI_Send(&value, 1, MPI_INT, 0, 8, WORLD);
	}
	MPI_Finalize();
}

SCENARIO(slow_sender) {
	start();
	if (rank == 0) {
		receive();
	} else {
		for (double begun = MPI_Wtime(); MPI_Wtime() - begun < 0.3;) {
		}
		sleep(1);
		MPI_Send(&value, 1, MPI_INT, 0, 7, WORLD);
	}
	MPI_Finalize();
}

SCENARIO(both_send_first) {
	start();
	MPI_Send(&rank, 1, MPI_INT, 1 - rank, 7, WORLD);
	receive();
	MPI_Finalize();
}

static void *send_late(void *unused) {
	sleep(2);
	MPI_Send(&rank, 1, MPI_INT, 1 - rank, 7, WORLD);
	return unused;
}

SCENARIO(late_thread) {
	pthread_t thread;
	MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &value);
	MPI_Comm_rank(WORLD, &rank);
	pthread_create(&thread, NULL, send_late, NULL);
	receive();
	pthread_join(thread, NULL);
	MPI_Finalize();
}

SCENARIO(deadlock_with_a_port) {
	char port[MPI_MAX_PORT_NAME];
	MPI_Info info;
	start();
	MPI_Info_create(&info);
	MPI_Info_set(info, "local", "true");
	MPI_Open_port(info, port);
	receive();
}

SCENARIO(peer_has_exited) {
	MPI_Session session;
	MPI_Group group;
	MPI_Comm comm;
	MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
	MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
	MPI_Group_rank(group, &rank);
	if (rank == 1) {
		MPI_Comm_create_from_group(group, "all", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
	}
	MPI_Group_free(&group);
	MPI_Session_finalize(&session);
}

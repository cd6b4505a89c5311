#include "case.h"

#include <stdlib.h>

/* Ranks 1 and 2 send their ranks, the second late. Rank 0 relies on that order if RELIES is set. */
static void race(void (*collect)(int order[2])) {
	start();
	if (rank == 0) {
		int order[2];
		collect(order);
		if (order[0] + order[1] != 3 || (getenv("RELIES") && order[0] != 1)) {
			printf("rank %d came first\n", order[0]);
			MPI_Abort(WORLD, 9);
		}
	} else {
		usleep(50000 * (rank - 1));
		MPI_Send(&rank, 1, MPI_INT, 0, 0, WORLD);
	}
	MPI_Finalize();
}

static void by_wildcard(int order[2]) {
	for (int i = 0; i < 2; i++) {
		MPI_Request request;
		MPI_Irecv(&order[i], 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &request);
		for (int done = 0; !done;) {
			MPI_Test(&request, &done, IGNORE);
		}
	}
}

static void by_waitany(int order[2]) {
	int got[2], index;
	MPI_Request requests[2];
	for (int i = 0; i < 2; i++) {
		MPI_Irecv(&got[i], 1, MPI_INT, 1 + i, 0, WORLD, &requests[i]);
	}
	for (int i = 0; i < 2; i++) {
		MPI_Waitany(2, requests, &index, IGNORE);
		order[i] = got[index];
	}
}

SCENARIO(wildcard_race) { race(by_wildcard); }

SCENARIO(waitany_race) { race(by_waitany); }

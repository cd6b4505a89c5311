// Correct and faulty uses of buffers, for AddressSanitizer and valgrind, on two ranks. The argument names the scenarios.
// A checker must report each line that ends in a comment with the name of one of them, and no other.
#include <mpi.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD

enum { SMALL = 10, LARGE = 100000 };
static int rank;
static volatile int sink;

static int *fresh(int n) { return malloc(n * sizeof(int)); }

static int *filled(int n) { return memset(fresh(n), 1, n * sizeof(int)); }

// USE branches on a value, which valgrind reports if it is undefined.
#define USE(value) if ((value) == 12345) sink++

static void use_and_free(int *data, int n) {
	for (int i = 0; i < n; i++) {
		USE(data[i]);
	}
	free(data);
}

static void add(void *in, void *inout, int *n, MPI_Datatype *type) {
	for (int i = 0; i < *n; i++) {
		((int *)inout)[i] += ((int *)in)[i];
	}
}

static void messages(int n) {
	int *out = filled(n), *in[4] = {fresh(n), fresh(n), fresh(n), fresh(n)}, index[2], done;
	MPI_Request requests[2];
	MPI_Sendrecv(out, n, MPI_INT, 1 - rank, 0, in[0], n, MPI_INT, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
	MPI_Irecv(in[1], n, MPI_INT, 1 - rank, 0, WORLD, &requests[0]);
	MPI_Send(out, n, MPI_INT, 1 - rank, 0, WORLD);
	for (done = 0; !done; MPI_Request_get_status(requests[0], &done, MPI_STATUS_IGNORE)) {
	}
	USE(in[1][n - 1]);
	MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
	MPI_Recv_init(in[2], n, MPI_INT, 1 - rank, 0, WORLD, &requests[1]);
	for (int round = 0; round < 2; round++) {
		in[2][0] = 0;
		MPI_Start(&requests[1]);
		MPI_Send(out, n, MPI_INT, 1 - rank, 0, WORLD);
		MPI_Waitsome(2, requests, &done, index, MPI_STATUSES_IGNORE);
	}
	MPI_Request_free(&requests[1]);
	MPI_Recv(out, n + 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, MPI_STATUS_IGNORE);
	MPI_Op op;
	MPI_Op_create(add, 1, &op);
	MPI_Iallreduce(out, in[3], n, MPI_INT, op, WORLD, &requests[0]);
	MPI_Waitall(1, requests, MPI_STATUSES_IGNORE);
	MPI_Op_free(&op);
	for (int i = 0; i < 4; i++) {
		use_and_free(in[i], n);
	}
	free(out);
}

static void collectives(int n) {
	int *out = filled(2 * n), *gathered = fresh(rank == 0 ? 2 * n : 1), *part = fresh(n), *copy = rank == 0 ? filled(n) : fresh(n);
	MPI_Request request;
	MPI_Gatherv(out, n, MPI_INT, gathered, (int[]){n, n}, (int[]){n, 0}, MPI_INT, 0, WORLD);
	MPI_Reduce_scatter(out, part, (int[]){n, n}, MPI_INT, MPI_MAX, WORLD);
	MPI_Ibcast(copy, n, MPI_INT, 0, WORLD, &request);
	USE(rank == 0 ? copy[0] : 0);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	use_and_free(gathered, rank == 0 ? 2 * n : 0);
	use_and_free(part, n);
	use_and_free(copy, n);
	free(out);
}

static void window(int n) {
	int *exposed = fresh(n), *out = filled(n), *got = fresh(n);
	MPI_Win win;
	MPI_Win_create(exposed, n * sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &win);
	MPI_Win_fence(0, win);
	MPI_Put(out, n, MPI_INT, 1 - rank, 0, n, MPI_INT, win);
	MPI_Win_fence(0, win);
	MPI_Get(got, n, MPI_INT, 1 - rank, 0, n, MPI_INT, win);
	MPI_Win_fence(0, win);
	MPI_Win_free(&win);
	use_and_free(exposed, n);
	use_and_free(got, n);
	free(out);
}

static void *correct(void *unused) {
	for (int n = SMALL; n <= LARGE; n *= LARGE / SMALL) {
		messages(n);
		collectives(n);
		window(n);
	}
	return NULL;
}

static void short_receive(void) {
	int *out = filled(SMALL), *in = fresh(SMALL - 1);
	MPI_Sendrecv(out, 1, MPI_INT, 1 - rank, 0, in, SMALL, MPI_INT, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE); // short_receive
}

static void short_strided_send(void) {
	MPI_Datatype every_other;
	MPI_Type_vector(SMALL, 1, 2, MPI_INT, &every_other);
	MPI_Type_commit(&every_other);
	int *out = filled(2 * SMALL - 2), *in = fresh(SMALL);
	MPI_Sendrecv(out, 1, every_other, 1 - rank, 0, in, SMALL, MPI_INT, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE); // short_strided_send
}

static void short_collective(void) {
	int *out = filled(2 * SMALL - 1), *in = fresh(2 * SMALL);
	MPI_Alltoall(out, SMALL, MPI_INT, in, SMALL, MPI_INT, WORLD); // short_collective
}

static void early_use(void) {
	int *in = fresh(3), *blocking = fresh(2);
	MPI_Request request;
	in[2] = 0;
	MPI_Irecv(in, 3, MPI_INT, 1 - rank, 0, WORLD, &request);
	sink = in[0]; // early_use
	MPI_Send(&rank, 1, MPI_INT, 1 - rank, 0, WORLD);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	USE(in[0]);
	USE(in[1]); // early_use
	USE(in[2]);
	MPI_Sendrecv(&rank, 1, MPI_INT, 1 - rank, 0, blocking, 2, MPI_INT, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
	USE(blocking[0]);
	USE(blocking[1]); // early_use
}

int main(int argc, char **argv) {
	MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &rank);
	MPI_Comm_rank(WORLD, &rank);
	if (strcmp(argv[1], "correct") == 0) {
		pthread_t thread;
		pthread_create(&thread, NULL, correct, NULL);
		pthread_join(thread, NULL);
	}
#define SCENARIO(name) if (strstr(argv[1], #name) != NULL) name()
	SCENARIO(short_receive);
	SCENARIO(short_strided_send);
	SCENARIO(short_collective);
	SCENARIO(early_use);
	return MPI_Finalize();
}

// On which thread the program's functions run.
#define _GNU_SOURCE
#include <pthread.h>

#include "case.h"

static pthread_t main_thread;
static int calls;
static volatile int computing;

__attribute__((constructor)) static void note_main_thread(void) { main_thread = pthread_self(); }

static void check_thread(void) {
	CHECK(pthread_equal(pthread_self(), main_thread) && !computing);
	calls++;
}

// compute leaves the library's threads time to take over the polling.
static void compute(int milliseconds) {
	computing = 1;
	usleep(milliseconds * 1000);
	computing = 0;
}

static void add(void *in, void *inout, int *count, MPI_Datatype *type) {
	check_thread();
	for (int i = 0; i < *count; i++) {
		((int *)inout)[i] += ((int *)in)[i];
	}
}

static MPI_Op addition(MPI_User_function *function) {
	MPI_Op op;
	MPI_Op_create(function, 1, &op);
	return op;
}

CASE(user_operation_runs_only_inside_the_programs_calls, 3) {
	MPI_Op op = addition(add);
	int one = 1, sums[3];
	MPI_Request requests[2];
	MPI_Allreduce_init(&one, &sums[0], 1, MPI_INT, op, WORLD, MPI_INFO_NULL, &requests[0]);
	for (int late = 0; late < size; late++) {
		compute(rank == late ? 10 : 0);
		MPI_Start(&requests[0]);
		MPI_Iscan(&one, &sums[1], 1, MPI_INT, op, WORLD, &requests[1]);
		compute(30);
		MPI_Allreduce(&one, &sums[2], 1, MPI_INT, op, WORLD);
		MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
		SAME_INTS(sums, size, rank + 1, size);
	}
	MPI_Request_free(&requests[0]);
}

enum { RECEIVE, PROBE, TEST, BARRIER, ACCEPT, WAYS };

static void meet(int way, const char *port) {
	int flag = 0, last = size - 1;
	MPI_Request request;
	MPI_Comm other;
	if (way == BARRIER) {
		MPI_Barrier(WORLD);
	} else if (way == ACCEPT && (rank == 0 || rank == last)) {
		(rank == 0 ? MPI_Comm_accept : MPI_Comm_connect)(port, MPI_INFO_NULL, 0, SELF, &other);
		MPI_Comm_disconnect(&other);
	} else if (rank == last) {
		MPI_Send(NULL, 0, MPI_INT, 0, 0, WORLD);
	} else if (rank == 0) {
		while (way == PROBE && !flag) {
			MPI_Iprobe(last, 0, WORLD, &flag, IGNORE);
		}
		MPI_Irecv(NULL, 0, MPI_INT, last, 0, WORLD, &request);
		while (way == TEST && !flag) {
			MPI_Test(&request, &flag, IGNORE);
		}
		MPI_Wait(&request, IGNORE);
	}
}

// The last rank needs rank 0 to add, before it does what rank 0 waits for.
CASE(any_wait_or_test_advances_a_user_operation, 4) {
	MPI_Op op = addition(add);
	char port[MPI_MAX_PORT_NAME] = "";
	if (rank == 0) {
		MPI_Open_port(MPI_INFO_NULL, port);
	}
	MPI_Bcast(port, sizeof port, MPI_CHAR, 0, WORLD);
	for (int way = 0; way < WAYS; way++) {
		int one = 1, sum = 0;
		MPI_Request reduction;
		compute(rank == 0 ? 0 : 20); // Rank 0 falls asleep.
		MPI_Iallreduce(&one, &sum, 1, MPI_INT, op, WORLD, &reduction);
		if (rank != 0) {
			MPI_Wait(&reduction, IGNORE);
		}
		meet(way, port);
		MPI_Wait(&reduction, IGNORE);
		EQUAL(sum, size);
	}
}

static __thread int is_ours;

static void add_on_any_of_our_threads(void *in, void *inout, int *count, MPI_Datatype *type) {
	CHECK(is_ours);
	*(int *)inout += *(int *)in;
}

static void *receive_from_last(void *unused) {
	is_ours = 1;
	MPI_Recv(NULL, 0, MPI_INT, size - 1, 0, WORLD, IGNORE);
	return NULL;
}

PROGRAM(another_of_the_programs_threads_advances_a_user_operation, 4) {
	int level, one = 1, sum = 0;
	MPI_Request reduction;
	pthread_t thread;
	is_ours = 1;
	MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
	MPI_Comm_rank(WORLD, &rank);
	MPI_Comm_size(WORLD, &size);
	usleep(rank == 0 ? 0 : 20000);
	MPI_Iallreduce(&one, &sum, 1, MPI_INT, addition(add_on_any_of_our_threads), WORLD, &reduction);
	if (rank == 0) {
		pthread_create(&thread, NULL, receive_from_last, NULL);
		pthread_join(thread, NULL);
	}
	MPI_Wait(&reduction, IGNORE);
	if (rank == size - 1) {
		MPI_Send(NULL, 0, MPI_INT, 0, 0, WORLD);
	}
	EQUAL(sum, size);
	MPI_Finalize();
}

static int four_bytes(MPI_Datatype type, MPI_Aint *extent, void *state) {
	check_thread();
	*extent = sizeof(int);
	return MPI_SUCCESS;
}

static int load(void *user, MPI_Datatype type, int count, void *stored, MPI_Offset position, void *state) {
	check_thread();
	memcpy((int *)user + position, stored, count * sizeof(int));
	return MPI_SUCCESS;
}

static int store(void *user, MPI_Datatype type, int count, void *stored, MPI_Offset position, void *state) {
	check_thread();
	memcpy(stored, (int *)user + position, count * sizeof(int));
	return MPI_SUCCESS;
}

CASE(conversions_of_nonblocking_file_accesses_run_inside_the_programs_calls, 2) {
	char path[] = "/tmp/muster-callbacks-XXXXXX";
	int value = rank + 7, back = 0, flag = 0;
	MPI_File file;
	MPI_Request request;
	if (rank == 0) {
		close(mkstemp(path));
	}
	MPI_Bcast(path, sizeof path, MPI_CHAR, 0, WORLD);
	MPI_Register_datarep("copied", load, store, four_bytes, NULL);
	EQUAL(MPI_File_open(WORLD, path, MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file), MPI_SUCCESS);
	MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "copied", MPI_INFO_NULL);
	MPI_File_iwrite_at_all(file, rank, &value, 1, MPI_INT, &request);
	compute(20);
	if (rank == 0) { // Rank 1's write needs this rank's part, and so its conversion.
		MPI_Recv(NULL, 0, MPI_INT, 1, 0, WORLD, IGNORE);
	}
	MPI_Wait(&request, IGNORE);
	if (rank == 1) {
		MPI_Send(NULL, 0, MPI_INT, 0, 0, WORLD);
	}
	MPI_File_iread_at(file, rank, &back, 1, MPI_INT, &request);
	compute(20);
	while (!flag) {
		MPI_Test(&request, &flag, IGNORE);
	}
	EQUAL(back, value);
	MPI_File_iwrite_at(file, rank, &value, 1, MPI_INT, &request);
	MPI_Request_free(&request);
	compute(20);
	EQUAL(MPI_File_close(&file), MPI_SUCCESS);
}

static int copy_attribute(MPI_Comm comm, int key, void *state, void *in, void *out, int *keep) {
	check_thread();
	*keep = 0;
	return MPI_SUCCESS;
}

static int query(void *state, MPI_Status *status) {
	check_thread();
	return MPI_SUCCESS;
}

static int release(void *state) {
	check_thread();
	return MPI_SUCCESS;
}

static void handle_error(MPI_Comm *comm, int *code, ...) { check_thread(); }

CASE(other_callbacks_of_nonblocking_calls_run_inside_the_programs_calls, 2) {
	int key, two[2] = {0};
	MPI_Comm duplicate;
	MPI_Errhandler handler;
	MPI_Request requests[3];
	MPI_Comm_create_keyval(copy_attribute, MPI_COMM_NULL_DELETE_FN, &key, NULL);
	MPI_Comm_set_attr(WORLD, key, NULL);
	MPI_Comm_create_errhandler(handle_error, &handler);
	MPI_Comm_set_errhandler(WORLD, handler);
	compute(rank * 10);
	MPI_Comm_idup(WORLD, &duplicate, &requests[0]);
	MPI_Grequest_start(query, release, NULL, NULL, &requests[1]);
	MPI_Grequest_complete(requests[1]);
	MPI_Irecv(two, 1, MPI_INT, 1 - rank, 0, WORLD, &requests[2]);
	MPI_Send((int[]){1, 2}, 2, MPI_INT, 1 - rank, 0, WORLD);
	compute(30);
	EQUAL(MPI_Waitall(3, requests, MPI_STATUSES_IGNORE), MPI_ERR_IN_STATUS);
	EQUAL(calls, 4);
}

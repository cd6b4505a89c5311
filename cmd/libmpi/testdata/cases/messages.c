// These run over each transport.

#include <pthread.h>

#include "case.h"

static void check_from_null_process(const MPI_Status *status) {
	EQUAL(status->MPI_SOURCE, MPI_PROC_NULL);
	EQUAL(status->MPI_TAG, MPI_ANY_TAG);
	EQUAL(count_of(status, MPI_INT), 0);
}

CASE(synchronous_send_to_self_can_be_cancelled, 1) {
	MPI_Request request;
	MPI_Status status;
	MPI_Issend(&rank, 1, MPI_INT, 0, 0, WORLD, &request);
	MPI_Cancel(&request);
	MPI_Wait(&request, &status);
	CHECK(cancelled(&status));
	CHECK(request == MPI_REQUEST_NULL);
}

CASE(cancelled_large_send_is_delivered_whole_or_never, 2) {
	static int data[1 << 16];
	int withdrawn, found;
	if (rank == 0) {
		MPI_Request request;
		MPI_Status status;
		data[(1 << 16) - 1] = 7;
		MPI_Isend(data, 1 << 16, MPI_INT, 1, 0, WORLD, &request);
		MPI_Cancel(&request);
		MPI_Wait(&request, &status);
		withdrawn = cancelled(&status);
		MPI_Send(&withdrawn, 1, MPI_INT, 1, 1, WORLD);
		return;
	}
	usleep(100000);
	MPI_Recv(&withdrawn, 1, MPI_INT, 0, 1, WORLD, IGNORE);
	MPI_Iprobe(0, 0, WORLD, &found, IGNORE);
	EQUAL(found, !withdrawn);
	if (found) {
		MPI_Recv(data, 1 << 16, MPI_INT, 0, 0, WORLD, IGNORE);
		EQUAL(data[(1 << 16) - 1], 7);
	}
}

CASE(cancelled_wildcard_receive_leaves_the_message_to_the_next, 2) {
	int first = -1, second = -1;
	MPI_Request request;
	MPI_Status status;
	MPI_Irecv(&first, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &request);
	MPI_Cancel(&request);
	MPI_Wait(&request, &status);
	CHECK(cancelled(&status));
	MPI_Barrier(WORLD);
	MPI_Sendrecv(&rank, 1, MPI_INT, !rank, 0, &second, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, IGNORE);
	EQUAL(first, -1);
	EQUAL(second, !rank);
}

CASE(cancelled_persistent_receive_starts_again, 2) {
	int got = -1;
	MPI_Request request;
	MPI_Status status;
	MPI_Recv_init(&got, 1, MPI_INT, !rank, 0, WORLD, &request);
	MPI_Start(&request);
	MPI_Cancel(&request);
	MPI_Wait(&request, &status);
	CHECK(cancelled(&status));
	MPI_Barrier(WORLD);
	MPI_Start(&request);
	MPI_Send(&rank, 1, MPI_INT, !rank, 0, WORLD);
	MPI_Wait(&request, &status);
	CHECK(!cancelled(&status));
	EQUAL(got, !rank);
	MPI_Request_free(&request);
}

CASE(inactive_request_gives_an_empty_status_and_stays_valid, 1) {
	MPI_Request request;
	MPI_Status status;
	int index;
	memset(&status, 1, sizeof status);
	MPI_Recv_init(&index, 1, MPI_INT, 0, 0, WORLD, &request);
	MPI_Wait(&request, &status);
	EQUAL(status.MPI_SOURCE, MPI_ANY_SOURCE);
	EQUAL(status.MPI_TAG, MPI_ANY_TAG);
	EQUAL(status.MPI_ERROR, MPI_SUCCESS);
	EQUAL(count_of(&status, MPI_INT), 0);
	CHECK(!cancelled(&status));
	MPI_Waitany(1, &request, &index, IGNORE);
	EQUAL(index, MPI_UNDEFINED);
	MPI_Request_free(&request);
	CHECK(request == MPI_REQUEST_NULL);
}

CASE(persistent_requests_with_the_null_process_complete_at_every_start, 1) {
	MPI_Request requests[5];
	MPI_Status statuses[5];
	int value = 3, done;
	MPI_Send_init(&value, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[0]);
	MPI_Ssend_init(&value, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[1]);
	MPI_Bsend_init(&value, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[2]);
	MPI_Rsend_init(&value, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[3]);
	MPI_Recv_init(&value, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[4]);
	for (int round = 0; round < 3; round++) {
		MPI_Startall(5, requests);
		MPI_Testall(5, requests, &done, statuses);
		CHECK(done);
		check_from_null_process(&statuses[4]);
	}
}

CASE(receive_from_the_null_process_has_its_status_in_every_completion_call, 1) {
	for (int call = 0; call < 12; call++) {
		MPI_Request r;
		MPI_Status s = {0};
		int value = 3, flag, index, n;
		MPI_Irecv(&value, 1, MPI_INT, MPI_PROC_NULL, 5, WORLD, &r);
		switch (call) {
		case 0: MPI_Wait(&r, &s); break;
		case 1: MPI_Waitall(1, &r, &s); break;
		case 2: MPI_Waitany(1, &r, &index, &s); break;
		case 3: MPI_Waitsome(1, &r, &n, &index, &s); break;
		case 4: MPI_Test(&r, &flag, &s); break;
		case 5: MPI_Testall(1, &r, &flag, &s); break;
		case 6: MPI_Testany(1, &r, &index, &flag, &s); break;
		case 7: MPI_Testsome(1, &r, &n, &index, &s); break;
		case 8: MPI_Request_get_status(r, &flag, &s); break;
		case 9: MPI_Request_get_status_all(1, &r, &flag, &s); break;
		case 10: MPI_Request_get_status_any(1, &r, &index, &flag, &s); break;
		case 11: MPI_Request_get_status_some(1, &r, &n, &index, &s); break;
		}
		check_from_null_process(&s);
		EQUAL(value, 3);
		EQUAL(r == MPI_REQUEST_NULL, call < 8);
	}
}

CASE(exchange_with_the_null_process_on_both_sides_succeeds, 1) {
	const int none = MPI_PROC_NULL;
	int out = 1, in = 2;
	MPI_Request requests[2];
	MPI_Status statuses[4] = {0};
	MPI_Sendrecv(&out, 1, MPI_INT, none, 0, &in, 1, MPI_INT, none, 0, WORLD, &statuses[0]);
	MPI_Sendrecv_replace(&in, 1, MPI_INT, none, 0, none, 0, WORLD, &statuses[1]);
	MPI_Isendrecv(&out, 1, MPI_INT, none, 0, &in, 1, MPI_INT, none, 0, WORLD, &requests[0]);
	MPI_Isendrecv_replace(&out, 1, MPI_INT, none, 0, none, 0, WORLD, &requests[1]);
	MPI_Waitall(2, requests, &statuses[2]);
	for (int i = 0; i < 4; i++) {
		check_from_null_process(&statuses[i]);
	}
	EQUAL(in, 2);
}

CASE(freed_partitioned_receive_takes_no_partner, 2) {
	int data[2] = {rank, rank + 10}, arrived = 0;
	MPI_Request request;
	MPI_Parrived(MPI_REQUEST_NULL, 0, &arrived);
	CHECK(arrived);
	if (rank == 0) {
		MPI_Psend_init(data, 2, 1, MPI_INT, 1, 0, WORLD, MPI_INFO_NULL, &request);
		MPI_Start(&request);
		MPI_Pready_range(0, 1, request);
	} else {
		MPI_Precv_init(data, 2, 1, MPI_INT, 0, 0, WORLD, MPI_INFO_NULL, &request);
		MPI_Parrived(request, 1, &arrived);
		CHECK(arrived);
		MPI_Request_free(&request);
		MPI_Precv_init(data, 2, 1, MPI_INT, 0, 0, WORLD, MPI_INFO_NULL, &request);
		MPI_Start(&request);
	}
	MPI_Wait(&request, IGNORE);
	MPI_Request_free(&request);
	SAME_INTS(data, 0, 10);
}

CASE(freeing_a_send_never_cancels_it, 2) {
	static int values[2] = {1, 6};
	int got[2];
	MPI_Request request;
	MPI_Isend(&values[0], 1, MPI_INT, !rank, 0, WORLD, &request);
	MPI_Request_free(&request);
	MPI_Isend(&values[1], 1, MPI_INT, !rank, 0, WORLD, &request);
	MPI_Recv(&got[0], 1, MPI_INT, !rank, 0, WORLD, IGNORE);
	MPI_Recv(&got[1], 1, MPI_INT, !rank, 0, WORLD, IGNORE);
	MPI_Wait(&request, IGNORE);
	SAME_INTS(got, 1, 6);
}

CASE(finalize_finishes_a_freed_send, 2) {
	static char data[4 << 20];
	if (rank == 0) {
		MPI_Request request;
		memset(data, 9, sizeof data);
		MPI_Isend(data, sizeof data, MPI_CHAR, 1, 0, WORLD, &request);
		MPI_Request_free(&request);
		return;
	}
	usleep(200000);
	MPI_Recv(data, sizeof data, MPI_CHAR, 0, 0, WORLD, IGNORE);
	CHECK(memchr(data, 0, sizeof data) == NULL);
}

enum { THREADS = 4, EACH = 200 };
static _Atomic int deliveries[THREADS * EACH];

static void *claim_messages(void *unused) {
	int is_main, value;
	MPI_Is_thread_main(&is_main);
	CHECK(!is_main);
	for (int i = 0; i < EACH; i++) {
		MPI_Message message;
		MPI_Mprobe(0, 0, WORLD, &message, IGNORE);
		MPI_Mrecv(&value, 1, MPI_INT, &message, IGNORE);
		CHECK(message == MPI_MESSAGE_NULL);
		deliveries[value]++;
	}
	return unused;
}

PROGRAM(threads_get_each_probed_message_once, 2) {
	int provided;
	pthread_t threads[THREADS];
	MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
	MPI_Comm_rank(WORLD, &rank);
	for (int i = 0; rank == 0 && i < THREADS * EACH; i++) {
		MPI_Send(&i, 1, MPI_INT, 1, 0, WORLD);
	}
	for (int i = 0; rank == 1 && i < THREADS; i++) {
		pthread_create(&threads[i], NULL, claim_messages, NULL);
	}
	for (int i = 0; rank == 1 && i < THREADS; i++) {
		pthread_join(threads[i], NULL);
	}
	for (int i = 0; i < THREADS * EACH; i++) {
		EQUAL(deliveries[i], rank);
	}
	MPI_Finalize();
}

CASE(matched_probe_of_the_null_process_gives_its_own_handle, 1) {
	MPI_Message message;
	MPI_Status status = {0};
	MPI_Mprobe(MPI_PROC_NULL, 0, WORLD, &message, IGNORE);
	CHECK(message == MPI_MESSAGE_NO_PROC);
	MPI_Mrecv(&size, 1, MPI_INT, &message, &status);
	CHECK(message == MPI_MESSAGE_NULL);
	check_from_null_process(&status);
}

CASE(probing_alone_finds_a_message_and_at_once_if_it_has_arrived, 2) {
	int found = 0, value;
	MPI_Send(&rank, 1, MPI_INT, !rank, 1, WORLD);
	MPI_Send(&rank, 1, MPI_INT, !rank, 2, WORLD);
	while (!found) {
		MPI_Iprobe(!rank, 2, WORLD, &found, IGNORE);
	}
	MPI_Iprobe(!rank, 1, WORLD, &found, IGNORE);
	CHECK(found);
	MPI_Recv(&value, 1, MPI_INT, !rank, 1, WORLD, IGNORE);
	MPI_Recv(&value, 1, MPI_INT, !rank, 2, WORLD, IGNORE);
}

CASE(buffered_sends_need_an_attached_buffer, 1) {
	char room[MPI_BSEND_OVERHEAD + sizeof(int)];
	void *detached = room;
	int value = 5, length;
	return_errors();
	EQUAL(MPI_Bsend(&value, 1, MPI_INT, 0, 0, WORLD), MPI_ERR_BUFFER);
	MPI_Buffer_detach(&detached, &length);
	CHECK(detached == NULL && length == 0);
	MPI_Buffer_attach(room, sizeof room);
	EQUAL(MPI_Bsend(&value, 1, MPI_INT, 0, 0, WORLD), MPI_SUCCESS);
	MPI_Recv(&length, 1, MPI_INT, 0, 0, WORLD, IGNORE);
	EQUAL(length, 5);
	MPI_Buffer_detach(&detached, &length);
	CHECK(detached == room && length == sizeof room);
	MPI_Comm_attach_buffer(WORLD, MPI_BUFFER_AUTOMATIC, 0);
	MPI_Comm_detach_buffer(WORLD, &detached, &length);
	CHECK(detached == MPI_BUFFER_AUTOMATIC);
}

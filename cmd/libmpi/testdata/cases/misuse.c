// Programs that are faulty if FAULTY is set, and what the library does about some mistakes.
#include "case.h"

static int faulty(void) { return getenv("FAULTY") != NULL; }

SCENARIO(two_roots) {
	int value = 0;
	start();
	MPI_Bcast(&value, 1, MPI_INT, faulty() ? rank : 0, WORLD);
	MPI_Finalize();
}

SCENARIO(wrong_type) {
	float values[4] = {0};
	char packed[sizeof values];
	int position = 0;
	start();
	return_errors();
	if (rank == 0) {
		MPI_Pack(values, 4, MPI_FLOAT, packed, sizeof packed, &position, WORLD);
		MPI_Send(packed, position, MPI_PACKED, 1, 5, WORLD);
		MPI_Send(values, 4, MPI_FLOAT, 1, 6, WORLD);
		MPI_Send(values, 2, MPI_FLOAT, 1, 7, WORLD);
	} else {
		MPI_Recv(values, 4, MPI_FLOAT, 0, 5, WORLD, IGNORE);
		MPI_Recv(packed, sizeof packed, MPI_BYTE, 0, 6, WORLD, IGNORE);
		printf("so far so good");
		MPI_Recv(values, 4, faulty() ? MPI_INT : MPI_FLOAT, 0, 7, WORLD, IGNORE);
	}
	MPI_Finalize();
}

SCENARIO(leaked_request) {
	MPI_Request request;
	start();
	return_errors();
	MPI_Ibarrier(WORLD, &request);
	if (!faulty() || rank == 0) {
		MPI_Wait(&request, IGNORE);
	}
	MPI_Finalize();
}

SCENARIO(relies_on_buffering) {
	int out = 0, in, receives_first;
	start();
	receives_first = rank == 1 && !faulty();
	if (receives_first) {
		MPI_Recv(&in, 1, MPI_INT, 0, 7, WORLD, IGNORE);
	}
	MPI_Send(&out, 1, MPI_INT, 1 - rank, 7, WORLD);
	if (!receives_first) {
		MPI_Recv(&in, 1, MPI_INT, 1 - rank, 7, WORLD, IGNORE);
	}
	MPI_Finalize();
}

SCENARIO(conflicting_puts) {
	int value = 1, *memory;
	MPI_Win win;
	start();
	MPI_Win_allocate(2 * sizeof value, sizeof value, MPI_INFO_NULL, WORLD, &memory, &win);
	MPI_Win_fence(0, win);
	MPI_Put(&value, 1, MPI_INT, 0, faulty() ? 0 : rank, 1, MPI_INT, win);
	MPI_Win_fence(0, win);
	MPI_Win_free(&win);
	MPI_Finalize();
}

SCENARIO(changed_origin) {
	int value = 1, *memory;
	MPI_Win win;
	start();
	MPI_Win_allocate(sizeof value, sizeof value, MPI_INFO_NULL, WORLD, &memory, &win);
	MPI_Win_lock_all(0, win);
	MPI_Put(&value, 1, MPI_INT, 1 - rank, 0, 1, MPI_INT, win);
	value += faulty();
	MPI_Win_flush(1 - rank, win);
	value++;
	MPI_Win_unlock_all(win);
	MPI_Win_free(&win);
	MPI_Finalize();
}

static MPI_File open_scratch(void) {
	MPI_File file;
	start();
	EQUAL(MPI_File_open(WORLD, getenv("SCRATCH"), MPI_MODE_RDWR | MPI_MODE_CREATE, MPI_INFO_NULL, &file), MPI_SUCCESS);
	return file;
}

SCENARIO(overlapping_writes) {
	int values[2] = {0};
	MPI_File file = open_scratch();
	MPI_File_write_at(file, rank * (faulty() ? 4 : 8), values, 2, MPI_INT, IGNORE);
	MPI_File_close(&file);
	MPI_Finalize();
}

SCENARIO(changed_split_buffer) {
	int value = 0;
	MPI_File file = open_scratch();
	MPI_File_write_at_all_begin(file, rank * 4, &value, 1, MPI_INT);
	value += faulty();
	MPI_File_write_at_all_end(file, &value, IGNORE);
	value++;
	MPI_File_close(&file);
	MPI_Finalize();
}

static int handled;

static void forgive(MPI_Comm *comm, int *code, ...) {
	handled++;
	*code = MPI_SUCCESS;
}

CASE(call_returns_the_code_that_its_handler_leaves, 1) {
	MPI_Errhandler handler;
	MPI_Group group;
	MPI_Comm_create_errhandler(forgive, &handler);
	MPI_Comm_group(WORLD, &group);
	EQUAL(MPI_Comm_create_from_group(group, "tag", MPI_INFO_NULL, handler, NULL), MPI_SUCCESS);
	EQUAL(handled, 1);
}

CASE(root_whose_block_has_two_sizes_fails_the_others_too, 3) {
	int send[3] = {0}, recv[2], class;
	return_errors();
	MPI_Error_class(MPI_Scatter(send, 1, MPI_INT, recv, 2, MPI_INT, 0, WORLD), &class);
	EQUAL(class, MPI_ERR_COUNT);
	EQUAL(MPI_Barrier(WORLD), MPI_SUCCESS);
}

CASE(exscan_refuses_one_buffer_for_both_at_every_rank, 2) {
	int value = 0;
	return_errors();
	CHECK(MPI_Exscan(&value, &value, 1, MPI_INT, MPI_SUM, WORLD) != MPI_SUCCESS);
}

CASE(message_must_not_end_within_a_scattered_element, 1) {
	int ints[4] = {0}, class;
	MPI_Datatype spaced;
	MPI_Request request;
	MPI_Type_vector(2, 1, 2, MPI_INT, &spaced);
	return_errors();
	for (int bytes = 3; bytes <= 4; bytes++) {
		MPI_Isend("abc", bytes, MPI_BYTE, 0, 0, WORLD, &request);
		MPI_Error_class(MPI_Recv(ints, 1, committed(spaced), 0, 0, WORLD, IGNORE), &class);
		EQUAL(class, bytes == 3 ? MPI_ERR_TYPE : MPI_SUCCESS);
		MPI_Wait(&request, IGNORE);
	}
}

CASE(probe_that_finds_nothing_leaves_the_status_alone, 1) {
	MPI_Status status = {.MPI_SOURCE = 5, .MPI_ERROR = MPI_ERR_DIMS};
	MPI_Message message;
	int found;
	MPI_Iprobe(0, 0, WORLD, &found, &status);
	MPI_Improbe(0, 0, WORLD, &found, &message, &status);
	EQUAL(status.MPI_SOURCE, 5);
	EQUAL(status.MPI_ERROR, MPI_ERR_DIMS);
}

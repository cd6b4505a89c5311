#include <setjmp.h>

#include "case.h"

static MPI_Comm raised_on;
static int raised;

static void note(MPI_Comm *comm, int *code, ...) {
	raised_on = *comm;
	raised = *code;
}

static void note_file(MPI_File *file, int *code, ...) { raised = *file == MPI_FILE_NULL ? *code : -1; }
static void note_session(MPI_Session *session, int *code, ...) { raised = *code; }

CASE(bad_arguments_have_the_standards_classes, 1) {
	MPI_Datatype open, type = MPI_INT;
	MPI_Comm world = WORLD;
	MPI_Request request;
	MPI_Info info;
	int x[2] = {0}, position = 0;
	return_errors();
	MPI_Type_contiguous(1, MPI_INT, &open);
	MPI_Info_create(&info);
	EQUAL(MPI_Send(NULL, 1, MPI_INT, 0, 0, WORLD), MPI_ERR_BUFFER);
	EQUAL(MPI_Send(MPI_IN_PLACE, 1, MPI_INT, 0, 0, WORLD), MPI_ERR_BUFFER);
	EQUAL(MPI_Send(x, -1, MPI_INT, 0, 0, WORLD), MPI_ERR_COUNT);
	EQUAL(MPI_Send_c(x, 1L << 62, MPI_INT, 0, 0, WORLD), MPI_ERR_COUNT);
	EQUAL(MPI_Send(x, 1, MPI_DATATYPE_NULL, 0, 0, WORLD), MPI_ERR_TYPE);
	EQUAL(MPI_Send(x, 1, open, 0, 0, WORLD), MPI_ERR_TYPE);
	EQUAL(MPI_Send(x, 1, MPI_INT, 1, 0, WORLD), MPI_ERR_RANK);
	EQUAL(MPI_Send(x, 1, MPI_INT, 0, -5, WORLD), MPI_ERR_TAG);
	EQUAL(MPI_Send(x, 1, MPI_INT, 0, 0, MPI_COMM_NULL), MPI_ERR_COMM);
	EQUAL(MPI_Send(x, 1, MPI_INT, 0, 0, (MPI_Comm)x), MPI_ERR_COMM);
	EQUAL(MPI_Isend(x, 1, MPI_INT, 0, 0, WORLD, NULL), MPI_ERR_ARG);
	EQUAL(MPI_Irecv(x, 1, MPI_INT, 9, 0, WORLD, &request), MPI_ERR_RANK);
	EQUAL(MPI_Start(&request), MPI_ERR_REQUEST);
	EQUAL(MPI_Waitall(-1, &request, MPI_STATUSES_IGNORE), MPI_ERR_COUNT);
	EQUAL(MPI_Bcast(x, 1, MPI_INT, 1, WORLD), MPI_ERR_ROOT);
	EQUAL(MPI_Allreduce(x, x, 1, MPI_INT, MPI_SUM, WORLD), MPI_ERR_BUFFER);
	EQUAL(MPI_Allreduce(x, x + 1, 1, MPI_FLOAT, MPI_BAND, WORLD), MPI_ERR_OP);
	EQUAL(MPI_Allgatherv(x, 1, MPI_INT, x + 1, NULL, NULL, MPI_INT, WORLD), MPI_ERR_ARG);
	EQUAL(MPI_Pack(x, 2, MPI_INT, x, 4, &position, WORLD), MPI_ERR_TRUNCATE);
	EQUAL(MPI_Type_free(&type), MPI_ERR_TYPE);
	EQUAL(MPI_Comm_free(&world), MPI_ERR_COMM);
	EQUAL(MPI_Comm_set_attr(WORLD, MPI_TAG_UB, x), MPI_ERR_KEYVAL);
	EQUAL(MPI_Group_size(MPI_GROUP_NULL, x), MPI_ERR_GROUP);
	EQUAL(MPI_Cart_rank(WORLD, x, x), MPI_ERR_TOPOLOGY);
	EQUAL(MPI_Info_delete(info, "absent"), MPI_ERR_INFO_NOKEY);
	EQUAL(MPI_Initialized(NULL), MPI_ERR_ARG);
	EQUAL(MPI_Init(NULL, NULL), MPI_ERR_OTHER);
}

CASE(freed_handle_is_refused_even_when_its_slot_is_in_use_again, 1) {
	MPI_Comm first, stale, second;
	return_errors();
	MPI_Comm_dup(WORLD, &first);
	stale = first;
	MPI_Comm_free(&first);
	MPI_Comm_dup(WORLD, &second);
	EQUAL(MPI_Barrier(stale), MPI_ERR_COMM);
	EQUAL(MPI_Barrier(MPI_Comm_fromint(MPI_Comm_toint(second))), MPI_SUCCESS);
}

CASE(error_of_a_request_goes_to_the_inherited_handler_of_its_communicator, 1) {
	MPI_Errhandler handler;
	MPI_Comm parent, child;
	MPI_Request requests[2];
	MPI_Status statuses[2];
	int two[2] = {0}, one;
	MPI_Comm_dup(WORLD, &parent);
	MPI_Comm_create_errhandler(note, &handler);
	MPI_Comm_set_errhandler(parent, handler);
	MPI_Errhandler_free(&handler);
	MPI_Comm_split(parent, 0, 0, &child);
	MPI_Comm_free(&parent);
	MPI_Isend(two, 2, MPI_INT, 0, 0, child, &requests[0]);
	MPI_Irecv(&one, 1, MPI_INT, 0, 0, child, &requests[1]);
	EQUAL(MPI_Waitall(2, requests, statuses), MPI_ERR_IN_STATUS);
	CHECK(raised_on == child && raised == MPI_ERR_TRUNCATE);
	EQUAL(statuses[0].MPI_ERROR, MPI_SUCCESS);
	EQUAL(statuses[1].MPI_ERROR, MPI_ERR_TRUNCATE);
}

CASE(error_of_no_object_goes_to_self_once_that_has_a_handler, 1) {
	MPI_Errhandler handler;
	MPI_Comm_create_errhandler(note, &handler);
	MPI_Comm_set_errhandler(WORLD, handler);
	MPI_Type_size(MPI_DATATYPE_NULL, &size);
	CHECK(raised_on == WORLD && raised == MPI_ERR_TYPE);
	MPI_Comm_set_errhandler(SELF, handler);
	MPI_Type_size(MPI_DATATYPE_NULL, &size);
	CHECK(raised_on == SELF);
}

static jmp_buf escape;

static void jump(MPI_Comm *comm, int *code, ...) { longjmp(escape, *code); }

CASE(handler_need_not_return, 2) {
	MPI_Errhandler handler;
	MPI_Comm_create_errhandler(jump, &handler);
	MPI_Comm_set_errhandler(WORLD, handler);
	for (volatile int i = 0; i < 1000; i++) {
		if (setjmp(escape) == 0) {
			MPI_Send(&rank, 1, MPI_INT, 2, 0, WORLD);
			CHECK(!"the call returned");
		}
	}
	EQUAL(MPI_Barrier(WORLD), MPI_SUCCESS);
}

CASE(files_and_sessions_have_handlers_of_their_own_kind, 1) {
	MPI_Errhandler handler;
	MPI_Session session;
	MPI_Group group;
	return_errors();
	MPI_File_create_errhandler(note_file, &handler);
	EQUAL(MPI_Comm_set_errhandler(WORLD, handler), MPI_ERR_ERRHANDLER);
	MPI_File_set_errhandler(MPI_FILE_NULL, handler);
	MPI_File_call_errhandler(MPI_FILE_NULL, MPI_ERR_IO);
	EQUAL(raised, MPI_ERR_IO);
	MPI_Session_create_errhandler(note_session, &handler);
	MPI_Session_init(MPI_INFO_NULL, handler, &session);
	MPI_Group_from_session_pset(session, "mpi://NOBODY", &group);
	EQUAL(raised, MPI_ERR_ARG);
	MPI_Session_finalize(&session);
}

CASE(user_error_codes_have_classes_and_strings, 1) {
	int class, code, got, *last;
	char text[MPI_MAX_ERROR_STRING];
	return_errors();
	MPI_Add_error_class(&class);
	MPI_Add_error_code(class, &code);
	MPI_Add_error_string(code, "mesh is torn");
	MPI_Error_class(code, &got);
	EQUAL(got, class);
	MPI_Error_string(code, text, &got);
	CHECK(strcmp(text, "mesh is torn") == 0 && got == 12);
	MPI_Comm_get_attr(WORLD, MPI_LASTUSEDCODE, &last, &got);
	CHECK(class > MPI_ERR_LASTCODE && *last >= class);
	EQUAL(MPI_Remove_error_class(class), MPI_ERR_ARG);
	EQUAL(MPI_Remove_error_string(code) | MPI_Remove_error_code(code) | MPI_Remove_error_class(class), MPI_SUCCESS);
	EQUAL(MPI_Error_class(code, &got), MPI_ERR_ARG);
}

CASE(error_string_tells_the_latest_cause, 1) {
	char text[MPI_MAX_ERROR_STRING];
	return_errors();
	MPI_Error_string(MPI_Send(&rank, 1, MPI_INT, 4, 0, WORLD), text, &size);
	CHECK(strstr(text, "MPI_Send to rank 4") != NULL);
}

SCENARIO(truncation) {
	int data[4] = {0};
	MPI_Request request;
	start();
	if (rank == 0) {
		MPI_Send(data, 4, MPI_INT, 1, 7, WORLD);
	} else {
		printf("unfinished line");
		MPI_Irecv(data, 1, MPI_INT, 0, 7, WORLD, &request);
		MPI_Wait(&request, IGNORE);
	}
	MPI_Finalize();
}

SCENARIO(world_handler_set_after_a_dup) {
	MPI_Comm dup;
	start();
	MPI_Comm_dup(WORLD, &dup);
	MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
	EQUAL(MPI_Send(&rank, 1, MPI_INT, 0, -5, dup), MPI_ERR_TAG);
	MPI_Comm_set_errhandler(dup, MPI_ERRORS_ARE_FATAL);
	MPI_Send(&rank, 1, MPI_INT, 9, 0, dup);
}

SCENARIO(early_call) { MPI_Barrier(WORLD); }

SCENARIO(late_call) {
	start();
	MPI_Finalize();
	MPI_Comm_rank(WORLD, &rank);
}

SCENARIO(uncommitted_type) {
	MPI_Datatype open;
	start();
	MPI_Type_contiguous(1, MPI_INT, &open);
	MPI_Send(&rank, 1, open, MPI_PROC_NULL, 0, WORLD);
	MPI_Finalize();
}

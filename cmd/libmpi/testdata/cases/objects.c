#include "case.h"

static int order[4], deletions;

static int add_one(MPI_Comm comm, int key, void *state, void *in, void *out, int *keep) {
	*(intptr_t *)out = (intptr_t)in + 1;
	*keep = 1;
	return *(int *)state;
}

static int record(MPI_Comm comm, int key, void *value, void *state) {
	int finalized;
	MPI_Finalized(&finalized);
	CHECK(!finalized);
	order[deletions++] = (intptr_t)value;
	return MPI_Barrier(comm);
}

CASE(attribute_callbacks_run_and_their_errors_come_back, 1) {
	int key, found, verdict = MPI_SUCCESS;
	intptr_t value;
	MPI_Comm first, second;
	return_errors();
	MPI_Comm_create_keyval(add_one, record, &key, &verdict);
	MPI_Comm_dup(WORLD, &first);
	MPI_Comm_set_attr(first, key, (void *)1);
	MPI_Comm_dup(first, &second);
	MPI_Comm_get_attr(second, key, &value, &found);
	CHECK(found && value == 2);
	MPI_Comm_free_keyval(&key);
	MPI_Comm_free(&second);
	verdict = MPI_ERR_SIZE;
	EQUAL(MPI_Comm_dup(first, &second), MPI_ERR_SIZE);
	CHECK(second == MPI_COMM_NULL);
	MPI_Comm_free(&first);
	SAME_INTS(order, 2, 1, 0);
}

PROGRAM(finalize_first_deletes_the_attributes_of_self_newest_first, 2) {
	int key, finalized;
	start();
	for (intptr_t value = 1; value <= 2; value++) {
		MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, record, &key, NULL);
		MPI_Comm_set_attr(SELF, key, (void *)value);
	}
	MPI_Finalize();
	MPI_Finalized(&finalized);
	CHECK(finalized);
	SAME_INTS(order, 2, 1, 0);
}

CASE(datatype_attributes_follow_a_duplicate, 1) {
	int key, found;
	void *value;
	MPI_Datatype copy;
	return_errors();
	MPI_Type_create_keyval(MPI_TYPE_DUP_FN, MPI_TYPE_NULL_DELETE_FN, &key, NULL);
	MPI_Type_set_attr(MPI_INT, key, &key);
	MPI_Type_dup(MPI_INT, &copy);
	MPI_Type_get_attr(copy, key, &value, &found);
	CHECK(found && value == &key);
	EQUAL(MPI_Comm_set_attr(WORLD, key, NULL), MPI_ERR_KEYVAL);
}

static int describe(void *state, MPI_Status *status) { return MPI_Status_set_elements(status, MPI_INT, 3); }

static int count_free(void *state) {
	++*(int *)state;
	return MPI_SUCCESS;
}

CASE(generalized_request_can_be_completed_after_it_is_freed, 1) {
	int frees = 0;
	MPI_Request request, copy;
	MPI_Status status;
	MPI_Grequest_start(describe, count_free, NULL, &frees, &request);
	MPI_Grequest_complete(request);
	MPI_Wait(&request, &status);
	EQUAL(count_of(&status, MPI_INT), 3);
	MPI_Grequest_start(describe, count_free, NULL, &frees, &request);
	copy = request;
	MPI_Request_free(&request);
	EQUAL(frees, 1);
	MPI_Grequest_complete(copy);
	EQUAL(frees, 2);
}

PROGRAM(sessions_work_without_init_and_one_after_another, 3) {
	for (int round = 0; round < 2; round++) {
		MPI_Session session;
		MPI_Group group;
		MPI_Comm comm;
		int sum = 1;
		MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
		MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
		MPI_Comm_create_from_group(group, "all", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm);
		MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comm);
		EQUAL(sum, 3);
		MPI_Comm_disconnect(&comm);
		MPI_Session_finalize(&session);
	}
}

static int keys_of_environment(void) {
	MPI_Info info;
	int keys;
	MPI_Info_create_env(0, NULL, &info);
	MPI_Info_get_nkeys(info, &keys);
	MPI_Info_free(&info);
	return keys;
}

PROGRAM(environment_info_is_the_same_before_and_after_init, 1) {
	int before = keys_of_environment();
	CHECK(before > 0);
	start();
	EQUAL(keys_of_environment(), before);
	MPI_Finalize();
	EQUAL(keys_of_environment(), before);
}

PROGRAM(info_values_are_cut_to_the_room_given, 1) {
	MPI_Info info;
	char value[] = "xxxxx";
	int room = 3, found;
	MPI_Info_create(&info);
	MPI_Info_set(info, "key", "value");
	MPI_Info_get_string(info, "key", &room, value, &found);
	CHECK(found && room == 6 && memcmp(value, "va\0xx", 5) == 0);
}

SCENARIO(thread_level) {
	int provided, asked;
	MPI_Init_thread(NULL, NULL, atoi(getenv("LEVEL")), &provided);
	MPI_Query_thread(&asked);
	printf("%d %d\n", provided, asked);
	MPI_Finalize();
}

// Its partner is either itself or goRank.
SCENARIO(sum_and_greet) {
	char library[MPI_MAX_LIBRARY_VERSION_STRING];
	int sum, got, length;
	MPI_Comm copy;
	start();
	MPI_Comm_dup(WORLD, &copy);
	MPI_Allreduce((int[]){rank + 1}, &sum, 1, MPI_INT, MPI_SUM, copy);
	MPI_Sendrecv(&rank, 1, MPI_INT, !rank, 3, &got, 1, MPI_INT, !rank, 3, copy, IGNORE);
	MPI_Get_library_version(library, &length);
	printf("rank %d on %.5s: sum %d, got %d\n", rank, library, sum, got);
	MPI_Finalize();
}

CASE(small_blocks_of_memory_outnumber_the_mappings_of_a_process, 2) {
	enum { BLOCKS = 70000 };
	static int *blocks[BLOCKS];
	for (int i = 0; i < BLOCKS; i++) {
		MPI_Alloc_mem(sizeof(int), MPI_INFO_NULL, &blocks[i]);
		*blocks[i] = i;
	}
	for (int i = 0; i < BLOCKS; i++) {
		EQUAL(*blocks[i], i);
		MPI_Free_mem(blocks[i]);
	}
	return_errors();
	EQUAL(MPI_Free_mem(blocks[0]), MPI_ERR_BASE);
}

// Cases for what only the drop-in libraries do. A peer's own mpicc builds them, so they keep to MPI 3.1.

#include "../cases/case.h"

static int class_of(int code) {
	MPI_Error_class(code, &code);
	return code;
}

SCENARIO(sum_and_greet) {
	char library[MPI_MAX_LIBRARY_VERSION_STRING];
	int sum, length;
	MPI_Comm copy;
	MPI_Status status;
	start();
	MPI_Comm_dup(WORLD, &copy);
	MPI_Allreduce((int[]){rank + 1}, &sum, 1, MPI_INT, MPI_SUM, copy);
	int got = rank;
	MPI_Sendrecv_replace(&got, 1, MPI_INT, !rank, 3, MPI_ANY_SOURCE, MPI_ANY_TAG, copy, &status);
	MPI_Get_library_version(library, &length);
	printf("rank %d on %.5s: sum %d, got %d from %d\n", rank, library, sum, got, status.MPI_SOURCE);
	MPI_Finalize();
}

SCENARIO(spawn_a_copy) {
	char self[4096] = "", library[MPI_MAX_LIBRARY_VERSION_STRING];
	int length, codes[2] = {-1, -1};
	MPI_Comm other;
	start();
	MPI_Comm_get_parent(&other);
	if (other == MPI_COMM_NULL) {
		CHECK(readlink("/proc/self/exe", self, sizeof self - 1) > 0);
		MPI_Comm_spawn(self, (char *[]){"spawn_a_copy", NULL}, 1, MPI_INFO_NULL, 0, WORLD, &other, codes);
		SAME_INTS(codes, MPI_SUCCESS, -1);
	} else {
		MPI_Get_library_version(library, &length);
		printf("child on %.6s, %s\n", library, getenv("REMOTE") != NULL ? "remote" : "local");
	}
	MPI_Comm_disconnect(&other);
	MPI_Finalize();
}

CASE(arguments_that_a_call_ignores_may_hold_anything, 2) {
	MPI_Datatype rubbish;
	memset(&rubbish, 0x5a, sizeof rubbish);
	int values[2] = {10 * rank, 10 * rank + 1};
	MPI_Datatype types[2] = {MPI_INT, MPI_INT};
	MPI_Alltoallw(MPI_IN_PLACE, NULL, NULL, (MPI_Datatype *)0x7000, values, (int[]){1, 1}, (int[]){0, sizeof(int)}, types, WORLD);
	SAME_INTS(values, rank, 10 + rank);
	MPI_Gather((int[]){rank}, 1, MPI_INT, values, 1, rank == 0 ? MPI_INT : rubbish, 0, WORLD);
	EQUAL(values[1], rank == 0 ? 1 : 11);
}

CASE(a_value_that_has_a_name_only_in_the_standard_abi_is_refused, 1) {
	return_errors();
	for (int bad = -1; bad >= -4; bad--) {
		int code = MPI_Send(NULL, 0, MPI_INT, bad, 0, WORLD);
		EQUAL(class_of(code), bad == MPI_PROC_NULL ? MPI_SUCCESS : MPI_ERR_RANK);
	}
	int found;
	EQUAL(class_of(MPI_Iprobe(0, -2, WORLD, &found, IGNORE)), MPI_ERR_TAG);
	EQUAL(class_of(MPI_Barrier((MPI_Comm)0x100)), MPI_ERR_COMM);
}

CASE(strings_are_cut_to_the_peers_lengths, 1) {
	struct {
		char text[MPI_MAX_OBJECT_NAME], after;
	} name = {"", '!'};
	char longer[128] = "";
	int length;
	MPI_Comm_set_name(WORLD, memset(longer, 'n', sizeof longer - 1));
	MPI_Comm_get_name(WORLD, name.text, &length);
	EQUAL(length, MPI_MAX_OBJECT_NAME - 1);
	EQUAL(strlen(name.text), length);
	EQUAL(name.after, '!');
}

CASE(every_listed_hint_can_be_read, 1) {
	char key[MPI_MAX_INFO_KEY], value[MPI_MAX_INFO_VAL + 1];
	int n, found;
	MPI_Info hints;
	MPI_Info_create(&hints);
	MPI_Info_set(hints, "mpi_assert_strict_persistent_collective_ordering", "true");
	MPI_Info_set(hints, "short", "true");
	MPI_Info_get_nkeys(hints, &n);
	EQUAL(n, MPI_MAX_INFO_KEY > 48 ? 2 : 1);
	for (int i = 0; i < n; i++) {
		MPI_Info_get_nthkey(hints, i, key);
		MPI_Info_get(hints, key, MPI_MAX_INFO_VAL, value, &found);
		CHECK(found);
	}
}

CASE(named_values_inside_results_are_the_peers, 1) {
	int integers[8], found, *value, added;
	MPI_Datatype type, old;
	MPI_Type_create_darray(1, 0, 1, (int[]){4}, (int[]){MPI_DISTRIBUTE_CYCLIC}, (int[]){MPI_DISTRIBUTE_DFLT_DARG}, (int[]){1},
		MPI_ORDER_FORTRAN, MPI_INT, &type);
	MPI_Type_get_contents(type, 8, 0, 1, integers, NULL, &old);
	SAME_INTS(integers, 1, 0, 1, 4, MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_DFLT_DARG, 1, MPI_ORDER_FORTRAN);
	CHECK(old == MPI_INT);

	MPI_Comm_get_attr(WORLD, MPI_IO, &value, &found);
	EQUAL(*value, MPI_ANY_SOURCE);
	MPI_Add_error_class(&added);
	MPI_Comm_get_attr(WORLD, MPI_LASTUSEDCODE, &value, &found);
	CHECK(added > MPI_ERR_LASTCODE);
	EQUAL(*value, added);

	MPI_Win win;
	MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &win);
	MPI_Win_get_attr(win, MPI_WIN_CREATE_FLAVOR, &value, &found);
	EQUAL(*value, MPI_WIN_FLAVOR_DYNAMIC);
	MPI_Win_free(&win);
}

CASE(arrays_may_be_longer_than_the_room_on_the_stack, 1) {
	enum { N = 1000 };
	static MPI_Request requests[N];
	static MPI_Status statuses[N];
	for (int i = 0; i < N; i += 2) {
		MPI_Irecv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &requests[i]);
		MPI_Isend(NULL, 0, MPI_INT, 0, i, WORLD, &requests[i + 1]);
	}
	MPI_Waitall(N, requests, statuses);
	EQUAL(statuses[N - 2].MPI_TAG, N - 2);
	CHECK(requests[N - 1] == MPI_REQUEST_NULL);
}

CASE(handles_survive_a_visit_to_fortran, 1) {
	MPI_Comm copy;
	MPI_Comm_dup(WORLD, &copy);
	CHECK(MPI_Comm_f2c(MPI_Comm_c2f(copy)) == copy);
	CHECK(MPI_Comm_f2c(MPI_Comm_c2f(SELF)) == SELF);
	CHECK(MPI_File_f2c(MPI_File_c2f(MPI_FILE_NULL)) == MPI_FILE_NULL);
	CHECK(MPI_Type_f2c(MPI_Type_c2f(MPI_DOUBLE_INT)) == MPI_DOUBLE_INT);
}

#ifdef MPICH
CASE(markers_set_the_bounds_of_a_struct, 1) {
	MPI_Datatype type;
	MPI_Aint lb, extent;
	MPI_Type_create_struct(3, (int[]){1, 1, 1}, (MPI_Aint[]){-8, 0, 24}, (MPI_Datatype[]){MPI_LB, MPI_INT, MPI_UB}, &type);
	MPI_Type_get_extent(type, &lb, &extent);
	EQUAL(lb, -8);
	EQUAL(extent, 32);
}
#define EXTENSION MPIX_Grequest_class_allocate
#define CALL_EXTENSION EXTENSION(0, NULL, NULL)
#else
CASE(every_kind_of_hardware_gives_a_communicator, 3) {
	for (int kind = OMPI_COMM_TYPE_HWTHREAD; kind <= OMPI_COMM_TYPE_HOST; kind++) {
		MPI_Comm part;
		int members;
		MPI_Comm_split_type(WORLD, rank == 2 ? MPI_UNDEFINED : kind, 0, MPI_INFO_NULL, &part);
		EQUAL(part == MPI_COMM_NULL, rank == 2);
		if (rank != 2) {
			MPI_Allreduce((int[]){1}, &members, 1, MPI_INT, MPI_SUM, part);
			CHECK(members == 2 || (members == 1 && kind < OMPI_COMM_TYPE_BOARD));
			MPI_Comm_free(&part);
		}
	}
}

int OMPI_Affinity_str(void);
#define EXTENSION OMPI_Affinity_str
#define CALL_EXTENSION EXTENSION()
#endif

#define TEXT(name) #name
#define NAME_OF(name) TEXT(name)

CASE(an_extension_that_is_missing_names_itself, 1) {
	char message[MPI_MAX_ERROR_STRING];
	int length;
	return_errors();
	int code = CALL_EXTENSION;
	EQUAL(class_of(code), MPI_ERR_UNSUPPORTED_OPERATION);
	MPI_Error_string(code, message, &length);
	CHECK(strstr(message, NAME_OF(EXTENSION)) != NULL);
}

// The standard forbids this order, but the peers allow it and mpi4py relies on it.
CASE(barrier_overtakes_a_nonblocking_collective, 2) {
	int sum = 1;
	MPI_Request request;
	if (rank == 0) {
		MPI_Barrier(WORLD);
	}
	MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, WORLD, &request);
	if (rank == 1) {
		MPI_Barrier(WORLD);
	}
	MPI_Wait(&request, IGNORE);
	EQUAL(sum, 2);
}

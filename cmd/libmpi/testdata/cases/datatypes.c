#include <wchar.h>

#include "case.h"

static const int a[] = {0, 1, 2, 3, 4};

static const int *sent(const void *base, int count, MPI_Datatype type) {
	static int got[8];
	MPI_Sendrecv(base, count, committed(type), 0, 0, got, 8, MPI_INT, 0, 0, SELF, IGNORE);
	return got;
}

static void check_bounds(MPI_Datatype type, int want_size, MPI_Aint want_lb, MPI_Aint want_extent) {
	int bytes;
	MPI_Aint lb, extent;
	MPI_Type_size(type, &bytes);
	MPI_Type_get_extent(type, &lb, &extent);
	EQUAL(bytes, want_size);
	EQUAL(lb, want_lb);
	EQUAL(extent, want_extent);
}

CASE(type_resized_below_its_data_overlaps_on_sending, 1) {
	MPI_Datatype three, sliding;
	MPI_Type_contiguous(3, MPI_INT, &three);
	MPI_Type_create_resized(three, 0, sizeof(int), &sliding);
	SAME_INTS(sent(a, 2, sliding), 0, 1, 2, 1, 2, 3);
}

CASE(negative_extent_gives_the_standards_bounds, 1) {
	MPI_Datatype backwards, three;
	MPI_Aint lb, extent;
	MPI_Type_create_resized(MPI_INT, 6, -9, &backwards);
	MPI_Type_contiguous(3, backwards, &three);
	check_bounds(three, 12, -12, 9);
	MPI_Type_get_true_extent(three, &lb, &extent);
	EQUAL(lb, -18);
	EQUAL(extent, 22);
}

CASE(vector_of_stride_zero_repeats_inside_a_struct, 1) {
	MPI_Datatype parts[] = {MPI_DATATYPE_NULL, MPI_INT}, both;
	MPI_Type_vector(3, 1, 0, MPI_INT, &parts[0]);
	MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 12}, parts, &both);
	SAME_INTS(sent(a, 1, both), 0, 0, 0, 3);
}

CASE(negative_stride_packs_backwards, 1) {
	MPI_Datatype backwards;
	int packed[3], position = 0;
	MPI_Type_vector(3, 1, -2, MPI_INT, &backwards);
	check_bounds(backwards, 12, -16, 20);
	MPI_Pack(&a[4], 1, committed(backwards), packed, sizeof packed, &position, WORLD);
	EQUAL(position, 12);
	SAME_INTS(packed, 4, 2, 0);
}

CASE(empty_types_and_blocks_have_no_bounds, 1) {
	MPI_Datatype type;
	MPI_Type_create_struct(0, NULL, NULL, NULL, &type);
	check_bounds(type, 0, 0, 0);
	MPI_Type_indexed(0, NULL, NULL, MPI_INT, &type);
	check_bounds(type, 0, 0, 0);
	MPI_Type_indexed(3, (int[]){0, 1, 0}, (int[]){-5, 1, 9}, MPI_INT, &type);
	check_bounds(type, 4, 4, 4);
}

CASE(bottom_takes_absolute_addresses, 1) {
	int local = 7;
	MPI_Aint addresses[2];
	MPI_Datatype scattered;
	MPI_Get_address(&local, &addresses[0]);
	MPI_Get_address(a, &addresses[1]);
	addresses[1] = MPI_Aint_add(addresses[1], 2 * sizeof(int));
	MPI_Type_create_hindexed_block(2, 1, addresses, MPI_INT, &scattered);
	SAME_INTS(sent(MPI_BOTTOM, 1, scattered), 7, 2);
}

#define CHECK_PAIR(type, value) \
	do { \
		struct { value v; int i; } pair; \
		check_bounds(type, sizeof pair.v + sizeof pair.i, 0, sizeof pair); \
	} while (0)
#define CHECK_BASIC(type, c) check_bounds(type, sizeof(c), 0, sizeof(c))

CASE(predefined_types_match_the_compilers, 1) {
	CHECK_BASIC(MPI_LONG, long);
	CHECK_BASIC(MPI_WCHAR, wchar_t);
	CHECK_BASIC(MPI_C_BOOL, _Bool);
	CHECK_BASIC(MPI_AINT, MPI_Aint);
	CHECK_BASIC(MPI_LONG_DOUBLE, long double);
	CHECK_BASIC(MPI_C_LONG_DOUBLE_COMPLEX, long double _Complex);
	CHECK_BASIC(MPI_INTEGER16, __int128);
	CHECK_PAIR(MPI_SHORT_INT, short);
	CHECK_PAIR(MPI_DOUBLE_INT, double);
	CHECK_PAIR(MPI_LONG_DOUBLE_INT, long double);
}

CASE(contents_come_back_in_the_form_that_made_the_type, 1) {
	MPI_Datatype small, large, inner;
	MPI_Count counts[3];
	MPI_Aint stride;
	int ints[2];
	return_errors();
	MPI_Type_create_hvector(2, 3, 40, MPI_INT, &small);
	MPI_Type_create_hvector_c(4, 5, 1L << 40, small, &large);
	MPI_Type_free(&small);
	EQUAL(MPI_Type_get_contents(large, 2, 1, 1, ints, &stride, &inner), MPI_ERR_TYPE);
	EQUAL(MPI_Type_get_contents_c(large, 0, 0, 3, 1, NULL, NULL, counts, &inner), MPI_SUCCESS);
	CHECK(counts[0] == 4 && counts[1] == 5 && counts[2] == 1L << 40);
	EQUAL(MPI_Type_get_contents(inner, 2, 1, 1, ints, &stride, &small), MPI_SUCCESS);
	CHECK(ints[0] == 2 && ints[1] == 3 && stride == 40 && small == MPI_INT);
	EQUAL(MPI_Type_free(&inner), MPI_SUCCESS);
}

CASE(removed_names_still_work, 1) {
	MPI_Datatype type;
	MPI_Errhandler handler;
	MPI_Aint lb, ub, extent;
	MPI_Type_struct(1, (int[]){2}, (MPI_Aint[]){4}, (MPI_Datatype[]){MPI_INT}, &type);
	MPI_Type_lb(type, &lb);
	MPI_Type_ub(type, &ub);
	MPI_Type_extent(type, &extent);
	CHECK(lb == 4 && ub == 12 && extent == 8);
	MPI_Errhandler_set(WORLD, MPI_ERRORS_RETURN);
	MPI_Errhandler_get(WORLD, &handler);
	CHECK(handler == MPI_ERRORS_RETURN);
	CHECK(MPI_Type_f2c(MPI_Type_c2f(type)) == type);
}

CASE(synonyms_have_the_older_name, 1) {
	char name[MPI_MAX_OBJECT_NAME];
	MPI_Type_get_name(MPI_C_FLOAT_COMPLEX, name, &size);
	CHECK(strcmp(name, "MPI_C_COMPLEX") == 0);
	MPI_Type_get_name(MPI_LONG_LONG, name, &size);
	CHECK(strcmp(name, "MPI_LONG_LONG_INT") == 0);
}

CASE(freed_handle_is_refused_until_the_next_type_gets_it, 1) {
	MPI_Datatype type, copy;
	return_errors();
	MPI_Type_dup(MPI_INT, &type);
	copy = type;
	MPI_Type_free(&type);
	EQUAL(MPI_Type_size(copy, &size), MPI_ERR_TYPE);
	MPI_Type_dup(MPI_INT, &type);
	CHECK(type == copy);
}

#include <complex.h>

#include "case.h"

CASE(allgatherv_in_place_finds_its_block_by_displacement, 3) {
	int counts[] = {1, 2, 1}, displs[] = {6, 3, 0}, data[7] = {0};
	for (int i = 0; i < counts[rank]; i++) {
		data[displs[rank] + i] = rank + 1;
	}
	MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, data, counts, displs, MPI_INT, WORLD);
	SAME_INTS(data, 3, 0, 0, 2, 2, 0, 1);
}

// The blocks change from round to round. Some are empty, and at times one rank has its own in descending order.
CASE(v_forms_take_changing_counts, 3) {
	enum { ROOM = 4, ALL = 3 * ROOM };
	for (int round = 0; round < 300; round++) {
		int counts[3], displs[3], out[ALL], in[ALL], gathers = round % 2;
		MPI_Count wide_counts[3];
		MPI_Aint wide_displs[3];
		MPI_Request request;
		for (int peer = 0; peer < 3; peer++) {
			wide_counts[peer] = counts[peer] = (round / 2 + peer + (gathers ? 0 : rank)) % ROOM;
			wide_displs[peer] = displs[peer] = ROOM * (round % 7 == rank ? 2 - peer : peer);
			for (int i = 0; i < ROOM; i++) {
				out[displs[peer] + i] = 1000 * round + 100 * rank + 10 * peer + i, in[displs[peer] + i] = -1;
			}
		}
		if (gathers) {
			MPI_Allgatherv(out + displs[rank], counts[rank], MPI_INT, in, counts, displs, MPI_INT, WORLD);
		} else if (round % 3 == 0) {
			MPI_Alltoallv(out, counts, displs, MPI_INT, in, counts, displs, MPI_INT, WORLD);
		} else {
			MPI_Ialltoallv_c(out, wide_counts, wide_displs, MPI_INT, in, wide_counts, wide_displs, MPI_INT, WORLD, &request);
			MPI_Wait(&request, IGNORE);
		}
		for (int peer = 0; peer < 3; peer++) {
			for (int i = 0; i < ROOM; i++) {
				EQUAL(in[displs[peer] + i], i < counts[peer] ? 1000 * round + 100 * peer + 10 * (gathers ? peer : rank) + i : -1);
			}
		}
	}
	int data[3] = {0}, got[3], places[] = {0, 1, 2}, ones[] = {1, 1, 1}, negative[] = {1, -1, 1}, class;
	MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
	MPI_Error_class(MPI_Alltoallv(data, negative, places, MPI_INT, got, ones, places, MPI_INT, WORLD), &class);
	EQUAL(class, MPI_ERR_COUNT);
	MPI_Error_class(MPI_Allgatherv(data, 1, MPI_INT, got, ones, NULL, MPI_INT, WORLD), &class);
	EQUAL(class, MPI_ERR_ARG);
}

CASE(alltoalls_in_place_ignore_the_send_arguments, 2) {
	int ones[] = {1, 1}, displs[] = {0, 1}, bytes[] = {0, sizeof(int)};
	int a[] = {10 * rank, 10 * rank + 1}, b[] = {a[0], a[1]}, c[] = {a[0], a[1]};
	MPI_Datatype types[] = {MPI_INT, MPI_INT};
	MPI_Request r[3];
	MPI_Ialltoall(MPI_IN_PLACE, -1, MPI_DATATYPE_NULL, a, 1, MPI_INT, WORLD, &r[0]);
	MPI_Ialltoallv(MPI_IN_PLACE, NULL, NULL, MPI_DATATYPE_NULL, b, ones, displs, MPI_INT, WORLD, &r[1]);
	MPI_Ialltoallw(MPI_IN_PLACE, NULL, NULL, NULL, c, ones, bytes, types, WORLD, &r[2]);
	MPI_Waitall(3, r, MPI_STATUSES_IGNORE);
	SAME_INTS(a, rank, 10 + rank);
	SAME_INTS(b, rank, 10 + rank);
	SAME_INTS(c, rank, 10 + rank);
}

CASE(every_collective_in_place_on_self_leaves_the_data, 1) {
	const MPI_Datatype none = MPI_DATATYPE_NULL, t = MPI_INT;
	const int two = 2, zero = 0;
	int a[] = {4, 5};
	MPI_Request request;
	MPI_Gather(MPI_IN_PLACE, 0, none, a, 2, t, 0, SELF);
	MPI_Gatherv(MPI_IN_PLACE, 0, none, a, &two, &zero, t, 0, SELF);
	MPI_Scatter(a, 2, t, MPI_IN_PLACE, 0, none, 0, SELF);
	MPI_Scatterv(a, &two, &zero, t, MPI_IN_PLACE, 0, none, 0, SELF);
	MPI_Allgather(MPI_IN_PLACE, 0, none, a, 2, t, SELF);
	MPI_Allgatherv(MPI_IN_PLACE, 0, none, a, &two, &zero, t, SELF);
	MPI_Alltoall(MPI_IN_PLACE, 0, none, a, 2, t, SELF);
	MPI_Alltoallv(MPI_IN_PLACE, NULL, NULL, none, a, &two, &zero, t, SELF);
	MPI_Alltoallw(MPI_IN_PLACE, NULL, NULL, NULL, a, &two, &zero, &t, SELF);
	MPI_Reduce(MPI_IN_PLACE, a, 2, t, MPI_SUM, 0, SELF);
	MPI_Allreduce(MPI_IN_PLACE, a, 2, t, MPI_SUM, SELF);
	MPI_Scan(MPI_IN_PLACE, a, 2, t, MPI_SUM, SELF);
	MPI_Exscan(MPI_IN_PLACE, a, 2, t, MPI_SUM, SELF);
	MPI_Reduce_scatter_block(MPI_IN_PLACE, a, 2, t, MPI_SUM, SELF);
	MPI_Ireduce_scatter(MPI_IN_PLACE, a, &two, t, MPI_SUM, SELF, &request);
	MPI_Wait(&request, IGNORE);
	SAME_INTS(a, 4, 5);
}

CASE(alltoallv_takes_idle_ranks_and_negative_lower_bounds, 3) {
	MPI_Datatype before;
	MPI_Type_create_hindexed_block(1, 1, (MPI_Aint[]){-(MPI_Aint)sizeof(int)}, MPI_INT, &before);
	int busy = rank != 2, counts[] = {busy, busy, 0}, displs[] = {0, 1, 2};
	int data[] = {10 * rank, 10 * rank + 1, -1}, want[] = {data[0], data[1], -1};
	for (int peer = 0; busy && peer < 2; peer++) {
		MPI_Sendrecv_replace(&want[peer], 1, MPI_INT, peer, 0, peer, 0, WORLD, IGNORE);
	}
	MPI_Alltoallv(MPI_IN_PLACE, NULL, NULL, MPI_INT, data + 1, counts, displs, committed(before), WORLD);
	SAME_INTS(data, want[0], want[1], -1);
}

CASE(arguments_that_matter_only_at_the_root_are_ignored_elsewhere, 2) {
	MPI_Count counts[] = {1, 1};
	MPI_Aint displs[] = {1, 0};
	int all[2];
	if (rank == 1) {
		MPI_Gatherv_c(&rank, 1, MPI_INT, NULL, NULL, NULL, MPI_DATATYPE_NULL, 0, WORLD);
		MPI_Reduce(&rank, MPI_IN_PLACE, 1, MPI_INT, MPI_SUM, 0, WORLD);
		return;
	}
	MPI_Gatherv_c(&rank, 1, MPI_INT, all, counts, displs, MPI_INT, 0, WORLD);
	SAME_INTS(all, 1, 0);
	MPI_Reduce(MPI_IN_PLACE, all, 1, MPI_INT, MPI_SUM, 0, WORLD);
	EQUAL(all[0], 2);
}

CASE(persistent_collective_reads_its_buffer_at_each_start, 3) {
	int own = 0, sum;
	MPI_Request request;
	MPI_Allreduce_init(&own, &sum, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &request);
	for (own = 0; own < 3; own++) {
		MPI_Start(&request);
		MPI_Wait(&request, IGNORE);
		EQUAL(sum, 3 * own);
	}
	MPI_Request_free(&request);
}

static void append_digits(void *in, void *inout, int *count, MPI_Datatype *type) {
	int bytes;
	MPI_Type_size(*type, &bytes);
	for (int i = 0; i < *count * bytes / (int)sizeof(int); i++) {
		((int *)inout)[i] += 10 * ((int *)in)[i];
	}
}

CASE(user_operation_keeps_order_and_outlives_its_handles, 2) {
	int own[] = {rank + 1, rank + 3}, got[2];
	MPI_Datatype pair;
	MPI_Op op;
	MPI_Request request;
	MPI_Type_contiguous(2, MPI_INT, &pair);
	MPI_Op_create(append_digits, 0, &op);
	if (rank == 1) {
		MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, IGNORE);
	}
	MPI_Iallreduce(own, got, 1, committed(pair), op, WORLD, &request);
	MPI_Type_free(&pair);
	MPI_Op_free(&op);
	if (rank == 0) {
		MPI_Send(NULL, 0, MPI_INT, 1, 0, WORLD);
	}
	MPI_Wait(&request, IGNORE);
	SAME_INTS(got, 12, 34);
}

CASE(long_double_complex_and_pair_types_reduce, 2) {
	long double wide = 1 + rank * 0x1p-60L;
	long double complex z = CMPLXL(1, rank + 1);
	struct {
		long double value;
		int index;
	} best = {wide, rank};
	MPI_Allreduce(MPI_IN_PLACE, &wide, 1, MPI_LONG_DOUBLE, MPI_SUM, WORLD);
	MPI_Allreduce(MPI_IN_PLACE, &z, 1, MPI_C_LONG_DOUBLE_COMPLEX, MPI_PROD, WORLD);
	MPI_Allreduce(MPI_IN_PLACE, &best, 1, MPI_LONG_DOUBLE_INT, MPI_MAXLOC, WORLD);
	CHECK(wide == 2 + 0x1p-60L);
	CHECK(z == CMPLXL(-1, 3));
	EQUAL(best.index, 1);
}

CASE(neighbours_on_a_ring_exchange_blocks, 3) {
	MPI_Comm ring;
	int got[2];
	MPI_Cart_create(WORLD, 1, &size, (int[]){1}, 0, &ring);
	MPI_Neighbor_allgather(&rank, 1, MPI_INT, got, 1, MPI_INT, ring);
	SAME_INTS(got, (rank + 2) % 3, (rank + 1) % 3);
	MPI_Comm_free(&ring);
}

CASE(reductions_that_other_libraries_allow_work_too, 2) {
	MPI_Aint address = rank;
	char letter = 'a' + rank;
	MPI_Allreduce(MPI_IN_PLACE, &address, 1, MPI_AINT, MPI_LAND, WORLD);
	MPI_Allreduce(MPI_IN_PLACE, &letter, 1, MPI_CHAR, MPI_MAX, WORLD);
	CHECK(address == 0 && letter == 'b');
}

CASE(received_blocks_may_overlap_each_other_but_not_the_sent_one, 2) {
	int counts[] = {2, 2}, displs[] = {0, 1}, got[3];
	return_errors();
	EQUAL(MPI_Allgatherv((int[]){rank + 1, rank + 1}, 2, MPI_INT, got, counts, displs, MPI_INT, WORLD), MPI_SUCCESS);
	CHECK(got[0] == 1 && got[2] == 2);
	EQUAL(MPI_Allgatherv(got, 2, MPI_INT, got, counts, displs, MPI_INT, SELF), MPI_ERR_BUFFER);
}

// After some calls the ranks share flags, and a short call takes a way of its own from C.
CASE(short_calls_agree_with_the_general_way_in_results_and_errors, 2) {
	MPI_Datatype pair;
	MPI_Type_contiguous(2, MPI_INT, &pair);
	MPI_Datatype uncommitted = pair;
	MPI_Type_contiguous(2, MPI_INT, &pair);
	MPI_Type_commit(&pair);
	return_errors();
	for (int i = 0; i < 200; i++) {
		int root = i % 2, mine[4] = {i + rank, 10 * rank, 7, 8 + rank}, got[4] = {-1, -1, -1, -1};
		MPI_Request request;
		MPI_Gather(mine, 1, pair, rank == root ? got : NULL, 2, rank == root ? MPI_INT : MPI_DATATYPE_NULL, root, WORLD);
		CHECK(rank != root || (got[0] == i && got[2] == i + 1 && got[3] == 10));
		MPI_Scatter(rank == root ? mine : NULL, rank == root ? 2 : -1, MPI_INT, got, 1, pair, root, WORLD);
		EQUAL(got[1], rank == 0 ? 10 * root : 8 + root);
		MPI_Ialltoall(mine, 2, MPI_INT, got, 1, pair, WORLD, &request);
		MPI_Wait(&request, IGNORE);
		SAME_INTS(got, rank == 0 ? i : 7, 8 * rank, rank == 0 ? i + 1 : 7, 10 - rank);
		MPI_Reduce_scatter_block(mine, got, 2, MPI_INT, MPI_SUM, WORLD);
		EQUAL(got[1], rank == 0 ? 10 : 17);
		MPI_Allgather(mine, 1, MPI_INT, got, 1, MPI_INT, WORLD);
		SAME_INTS(got, i, i + 1);
		MPI_Reduce(rank == root ? MPI_IN_PLACE : mine, rank == root ? mine : NULL, 1, MPI_INT, MPI_SUM, root, WORLD);
		MPI_Bcast(mine, 1, MPI_INT, root, WORLD);
		MPI_Allreduce(MPI_IN_PLACE, mine, 2, MPI_INT, MPI_SUM, WORLD);
		SAME_INTS(mine, 4 * i + 2, 10);
	}
	int values[2] = {0}, one = 1;
	EQUAL(MPI_Allreduce(values, values, 1, MPI_INT, MPI_SUM, WORLD), MPI_ERR_BUFFER);
	EQUAL(MPI_Allgather(&values[rank], 1, MPI_INT, values, 1, MPI_INT, WORLD), MPI_ERR_BUFFER);
	EQUAL(MPI_Allreduce(&one, NULL, 1, MPI_INT, MPI_SUM, WORLD), MPI_ERR_BUFFER);
	EQUAL(MPI_Allreduce(&one, values, 1, MPI_INT, MPI_OP_NULL, WORLD), MPI_ERR_OP);
	EQUAL(MPI_Allreduce(&one, values, 1, MPI_INT, MPI_REPLACE, WORLD), MPI_ERR_OP);
	EQUAL(MPI_Bcast(values, 1, uncommitted, 0, WORLD), MPI_ERR_TYPE);
	EQUAL(MPI_Bcast(values, 1, MPI_INT, 2, WORLD), MPI_ERR_ROOT);
	EQUAL(MPI_Allgatherv(&one, 1, MPI_INT, values, (int[]){1, -1}, (int[]){0, 1}, MPI_INT, WORLD), MPI_ERR_COUNT);
}

CASE(logical_reductions_use_the_booleans_that_were_set_however_many_calls_came_before, 2) {
	int yes = -1, no = 0, got;
	MPI_Abi_set_fortran_booleans(sizeof yes, &yes, &no);
	for (int i = 0; i < 200; i++) {
		MPI_Allreduce(&yes, &got, 1, MPI_LOGICAL, MPI_LAND, WORLD);
		EQUAL(got, yes);
		MPI_Allreduce(rank == 0 ? &yes : &no, &got, 1, MPI_LOGICAL, MPI_LXOR, WORLD);
		EQUAL(got, yes);
	}
}

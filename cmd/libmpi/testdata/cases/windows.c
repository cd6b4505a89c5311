#include <stddef.h>

#include "case.h"

CASE(every_access_counts_displacements_in_the_targets_unit, 2) {
	int *memory, old[3], peer = 1 - rank;
	MPI_Win win;
	MPI_Request request;
	MPI_Win_allocate(4 * sizeof(int), rank == 0 ? 1 : sizeof(int), MPI_INFO_NULL, WORLD, &memory, &win);
	MPI_Aint step = peer == 0 ? sizeof(int) : 1;
	MPI_Win_lock(MPI_LOCK_EXCLUSIVE, peer, 0, win);
	MPI_Put((int[]){1, 2, 3, 4}, 4, MPI_INT, peer, 0, 4, MPI_INT, win);
	MPI_Win_flush(peer, win);
	MPI_Accumulate((int[]){10}, 1, MPI_INT, peer, step, 1, MPI_INT, MPI_PROD, win);
	MPI_Fetch_and_op((int[]){30}, &old[0], MPI_INT, peer, 2 * step, MPI_SUM, win);
	MPI_Compare_and_swap((int[]){40}, (int[]){4}, &old[1], MPI_INT, peer, 3 * step, win);
	MPI_Rget_accumulate(NULL, 0, MPI_DATATYPE_NULL, &old[2], 1, MPI_INT, peer, step, 1, MPI_INT, MPI_NO_OP, win, &request);
	MPI_Wait(&request, IGNORE);
	MPI_Win_unlock(peer, win);
	MPI_Barrier(WORLD);
	SAME_INTS(old, 3, 4, 20);
	SAME_INTS(memory, 1, 20, 33, 40);
	MPI_Win_free(&win);
}

CASE(dynamic_window_takes_addresses_and_its_errors_go_to_its_handler, 2) {
	int memory[2] = {0}, five = 5, peer = 1 - rank;
	MPI_Aint at;
	MPI_Win win;
	MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &win);
	MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
	MPI_Win_attach(win, memory, sizeof(int));
	EQUAL(MPI_Win_attach(win, memory, sizeof memory), MPI_ERR_RMA_ATTACH);
	MPI_Get_address(memory, &at);
	MPI_Sendrecv_replace(&at, 1, MPI_AINT, peer, 0, peer, 0, WORLD, IGNORE);
	EQUAL(MPI_Put(&five, 1, MPI_INT, peer, at, 1, MPI_INT, win), MPI_ERR_RMA_SYNC);
	MPI_Win_fence(0, win);
	MPI_Put(&five, 1, MPI_INT, peer, at, 1, MPI_INT, win);
	MPI_Put(&five, 1, MPI_INT, peer, at + sizeof(int), 1, MPI_INT, win);
	EQUAL(MPI_Win_fence(0, win), MPI_ERR_RMA_RANGE);
	SAME_INTS(memory, 5, 0);
	EQUAL(MPI_Win_free(&win), MPI_SUCCESS);
}

CASE(allocated_window_is_aligned_for_a_long_double, 2) {
	for (int bytes = 16; bytes <= 32; bytes++) {
		MPI_Win win;
		void *memory;
		MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, SELF, &memory, &win);
		EQUAL((size_t)memory % _Alignof(long double), 0);
	}
}

SCENARIO(finalize_with_a_lock) {
	MPI_Win win;
	start();
	MPI_Win_create(&size, sizeof size, 1, MPI_INFO_NULL, WORLD, &win);
	if (rank == 0) {
		MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win);
	}
	MPI_Finalize();
}

// A count of 2, or a type of its own, sends an update to the engine, which must exclude those of the front.
CASE(fast_updates_and_locks_exclude_those_of_the_engine, 3) {
	const int turns = getenv("MUSTER_TRANSPORT") == NULL ? 20000 : 100; // Over TCP the engine makes them all.
	struct cells { long sum[2]; double real[2], most; int guarded; } *mine, seen;
	MPI_Win window;
	MPI_Datatype engine_int;
	MPI_Type_dup(MPI_INT, &engine_int);
	MPI_Win_allocate(sizeof *mine, 1, MPI_INFO_NULL, WORLD, &mine, &window);
	MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
	memset(mine, 0, sizeof *mine);
	MPI_Barrier(WORLD);
	for (int i = 0; i < turns; i++) {
		int count = 1 + (i + rank) % 2, value;
		long before;
		EQUAL(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window), MPI_SUCCESS);
		MPI_Accumulate((long[]){1, 0}, count, MPI_LONG, 0, offsetof(struct cells, sum), count, MPI_LONG, MPI_SUM, window);
		MPI_Fetch_and_op(&(long){1}, &before, MPI_LONG, 0, offsetof(struct cells, sum), MPI_SUM, window);
		MPI_Accumulate((double[]){0.5, 0}, count, MPI_DOUBLE, 0, offsetof(struct cells, real), count, MPI_DOUBLE, MPI_SUM, window);
		MPI_Accumulate(&(double){i % 100 + rank}, 1, MPI_DOUBLE, 0, offsetof(struct cells, most), 1, MPI_DOUBLE, MPI_MAX, window);
		EQUAL(MPI_Win_unlock(0, window), MPI_SUCCESS);
		CHECK(before > 2 * i);
		if (i % 10 == 0) {
			MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
			MPI_Get(&value, 1, i % 20 ? MPI_INT : engine_int, 0, offsetof(struct cells, guarded), 1, MPI_INT, window);
			MPI_Win_flush(0, window);
			MPI_Put(&(int){value + 1}, 1, MPI_INT, 0, offsetof(struct cells, guarded), 1, MPI_INT, window);
			MPI_Win_unlock(0, window);
		}
	}
	MPI_Barrier(WORLD);
	EQUAL(MPI_Get(&seen, 1, MPI_BYTE, 0, 0, 1, MPI_BYTE, window), MPI_ERR_RMA_SYNC);
	EQUAL(MPI_Win_unlock(0, window), MPI_ERR_RMA_SYNC);
	EQUAL(MPI_Win_flush_all(window), MPI_ERR_RMA_SYNC);
	MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
	EQUAL(MPI_Win_flush_all(window), MPI_SUCCESS);
	EQUAL(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window), MPI_ERR_RMA_SYNC);
	EQUAL(MPI_Get(&seen, sizeof seen, MPI_BYTE, 0, 1, sizeof seen, MPI_BYTE, window), MPI_ERR_RMA_RANGE);
	MPI_Get(&seen, sizeof seen, MPI_BYTE, 0, 0, sizeof seen, MPI_BYTE, window);
	MPI_Win_unlock(0, window);
	EQUAL(seen.sum[0], 2 * size * turns);
	EQUAL(2 * seen.real[0], size * turns);
	EQUAL(seen.most, 98 + size);
	EQUAL(seen.guarded, size * turns / 10);
	MPI_Win_free(&window);
}

CASE(logical_accumulates_use_the_booleans_that_were_set, 2) {
	int yes = -1, no = 0, got[3], *memory;
	MPI_Abi_set_fortran_booleans(sizeof yes, &yes, &no);
	MPI_Win w;
	MPI_Win_allocate(sizeof got, sizeof yes, MPI_INFO_NULL, WORLD, &memory, &w);
	memory[0] = yes, memory[1] = no, memory[2] = yes;
	MPI_Win_fence(0, w);
	MPI_Accumulate(&yes, 1, MPI_LOGICAL, 1 - rank, 0, 1, MPI_LOGICAL, MPI_LAND, w);
	MPI_Fetch_and_op(&yes, &got[1], MPI_LOGICAL, 1 - rank, 1, MPI_LOR, w);
	MPI_Fetch_and_op(&yes, &got[2], MPI_LOGICAL, 1 - rank, 2, MPI_LXOR, w);
	MPI_Win_fence(0, w);
	EQUAL(memory[0], yes);
	EQUAL(memory[1], yes);
	EQUAL(memory[2], no);
	EQUAL(got[1], no);
	EQUAL(got[2], yes);
	MPI_Win_free(&w);
}

#define _GNU_SOURCE
#include <sys/mman.h>

#include "case.h"

#define PIECE (4L << 20)
#define BLOCK ((1L << 31) + 8)
#define INTS (BLOCK / 4)

// vast returns blocks of memory that is really there only near their ends. The pieces between are all one.
static char *vast(int blocks) {
	long length = blocks * BLOCK + PIECE;
	char *memory = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	int shared = memfd_create("piece", 0);
	CHECK(memory != MAP_FAILED && ftruncate(shared, PIECE) == 0);
	for (long at = 0; at + PIECE <= length; at += PIECE) {
		if (at % (BLOCK - 8) != 0) {
			CHECK(mmap(memory + at, PIECE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED | MAP_POPULATE, shared, 0) != MAP_FAILED);
		}
	}
	return memory;
}

static char *marked(void) {
	char *block = vast(1);
	block[0] = 1 + rank;
	block[BLOCK - 1] = 3 + rank;
	return block;
}

static void check_marks(const char *block, int from) {
	EQUAL(block[0], 1 + from);
	EQUAL(block[BLOCK - 1], 3 + from);
}

CASE(count_beyond_an_int_is_exact_only_in_the_large_form, 2) {
	if (rank == 0) {
		MPI_Send_c(marked(), BLOCK, MPI_BYTE, 1, 0, WORLD);
		return;
	}
	char *block = vast(1);
	MPI_Status status;
	MPI_Count count;
	MPI_Recv_c(block, BLOCK, MPI_BYTE, 0, 0, WORLD, &status);
	MPI_Get_count_c(&status, MPI_BYTE, &count);
	EQUAL(count, BLOCK);
	EQUAL(count_of(&status, MPI_BYTE), MPI_UNDEFINED);
	check_marks(block, 0);
}

CASE(gather_totals_may_pass_32_bits, 2) {
	char *all = rank == 0 ? vast(2) : NULL;
	MPI_Gather(marked(), INTS, MPI_INT, all, INTS, MPI_INT, 0, WORLD);
	for (int from = 0; all != NULL && from < 2; from++) {
		check_marks(all + from * BLOCK, from);
	}
}

CASE(alltoallv_totals_may_pass_32_bits, 2) {
	int sent[] = {INTS, 0}, received[] = {rank ? 0 : INTS, rank ? 0 : INTS};
	char *all = rank == 0 ? vast(2) : NULL;
	MPI_Request request;
	MPI_Ialltoallv(marked(), sent, (int[]){0, 0}, MPI_INT, all, received, (int[]){0, INTS}, MPI_INT, WORLD, &request);
	MPI_Wait(&request, IGNORE);
	for (int from = 0; all != NULL && from < 2; from++) {
		check_marks(all + from * BLOCK, from);
	}
}
